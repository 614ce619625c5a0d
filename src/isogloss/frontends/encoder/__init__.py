"""The frames of a frozen, pretrained speech encoder."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from isogloss.audio.windows import Window
from isogloss.core.arrays import Arrays
from isogloss.core.errors import ModelError, OptionError
from isogloss.core.extras import require_extra
from isogloss.core.options import Options, option
from isogloss.frontends.encoder.checkpoint import Checkpoint, anchored
from isogloss.frontends.encoder.pretrained import CheckpointFrontEnd
from isogloss.frontends.encoder.views import Layers
from isogloss.runtime.devices import CPU

Network = Callable[[Sequence[Window]], list[Arrays]]

# The options that `train --effort` stands for.
EFFORTS: dict[str, dict[str, Any]] = {
    "fast": {"model": "openai/whisper-base"},
    "best": {"model": "openai/whisper-large-v3-turbo"},
}
_DEVICE_BATCH = 128
_loading = threading.Lock()


@dataclass(frozen=True)
class EncoderOptions(Options):
    model: str = option(
        "openai/whisper-small",
        "OWNER/NAME or OWNER/NAME@REVISION on the Hugging Face hub, or a folder. "
        "openai/whisper-base and openai/whisper-tiny are faster. "
        "Encoders other than Whisper need the torch extra.",
    )
    layer: int | None = option(
        None,
        "The highest layer that is run, and whose frames are kept: from 1, or -1 for the last. "
        "By default three quarters of the way up.",
        ge=-1,
    )
    precision: Literal["int8", "float32"] = option(
        "int8", "Whisper's arithmetic on the CPU. Other encoders always run in float32 there."
    )
    merge_frames: bool = option(
        False,
        "Average Whisper's frames in pairs, from about a quarter of the way up. That saves two "
        "fifths of its time, for a little accuracy. It needs seven layers or more to be run.",
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", anchored(self.model))


class Encoder(CheckpointFrontEnd):
    """One pass of a pretrained encoder: two layers' frames, and several layers' statistics.

    "speech" (frames,) marks the frames that are not in a pause.
    """

    name = "encoder"
    options_type = EncoderOptions
    options: EncoderOptions

    @property
    def top_layer(self) -> int:
        """The highest layer that is run, from 1. It must be prepared."""
        return self._layers.top

    def prepare(self, device: str) -> None:
        checkpoint = self.find_weights()
        if checkpoint.depth < 1:
            raise ModelError(f"{checkpoint.source} does not say how many layers it has.")
        depth, layer = checkpoint.depth, self.options.layer
        top = default_top_layer(depth) if layer is None else depth if layer == -1 else layer
        if not 1 <= top <= depth:
            raise OptionError(f"layer={layer}, but {checkpoint.source} has {depth}, from 1.")
        self._layers = Layers.up_to(top, self.options.merge_frames and checkpoint.is_whisper)
        if self.options.merge_frames and not self._layers.first_merged:
            raise OptionError("merge_frames needs a Whisper that is run to layer 7 or higher.")
        self._device = device
        self.batch = 1 if device == CPU else _DEVICE_BATCH
        self._network()

    def extract(self, window: Window) -> Arrays:
        return self.extract_many([window])[0]

    def extract_many(self, windows: Sequence[Window]) -> list[Arrays]:
        extracted = self._network()(windows)
        for window, features in zip(windows, extracted, strict=True):
            if self._layers.first_merged:  # so that what counts frames sees no difference
                count = (len(window.speech) + 1) // 2
                features |= {x: features[x].repeat(2, axis=0)[:count] for x in ("frames", "lower")}
            firsts = self.frame_hops(window, len(features["frames"]))[:, 0]
            features["speech"] = np.logical_or.reduceat(window.speech, firsts)
        return extracted

    @property
    def identity(self) -> tuple[object, ...]:
        checkpoint = self.checkpoint
        # Whisper runs on our own code, which reads nothing else of its settings.
        heads = checkpoint.config.get("encoder_attention_heads")
        settings = heads if checkpoint.is_whisper else checkpoint.settings
        # Each kind of device has its own arithmetic.
        precision = (
            self.options.precision if self._device == CPU else self._device.partition(":")[0]
        )
        return (self.name, self.weights, settings, self._layers, precision)

    def _network(self) -> Network:
        with _loading:
            return _load(self.checkpoint, self._layers, self.options.precision, self._device)


def default_top_layer(depth: int) -> int:
    """The highest layer that is run, from 1, unless the options name one."""
    return math.ceil(0.75 * depth)


@lru_cache(maxsize=4)
def _load(checkpoint: Checkpoint, layers: Layers, precision: str, device: str) -> Network:
    if checkpoint.is_whisper and device != CPU:
        from isogloss.frontends.encoder.whisper_torch import WhisperTorch

        return WhisperTorch(checkpoint, layers, device)
    if checkpoint.is_whisper:
        from isogloss.frontends.encoder.whisper_onnx import WhisperOnnx

        return WhisperOnnx(checkpoint, layers, precision == "int8")
    require_extra("torch", f"The encoder {checkpoint.source}", "torch", "transformers")
    from isogloss.frontends.encoder.torch_model import TorchEncoder

    return TorchEncoder(checkpoint, layers, device)
