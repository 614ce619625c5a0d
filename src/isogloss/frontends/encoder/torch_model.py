"""Runs any speech encoder that transformers knows, such as wav2vec 2.0, HuBERT or WavLM."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

from isogloss.audio.windows import Window
from isogloss.core.arrays import Arrays
from isogloss.core.errors import ModelError
from isogloss.frontends.encoder.checkpoint import CONFIG, Checkpoint, reading
from isogloss.frontends.encoder.views import Layers, single_window
from isogloss.runtime.devices import torch_name

# Even without remote code, these settings make transformers fetch kernels, which are programs, or
# read files that were not checked.
_INDIRECT = ("quantization_config", "transformers_weights", "configuration_files")
_BUILT_IN = (None, "eager", "sdpa")  # implementations of attention
_FOR_TRAINING = "masked_spec_embed"


class Pretrained:
    """A speech model of transformers, with its own preparation of the samples."""

    _what = "a speech encoder"

    def __init__(self, checkpoint: Checkpoint, kind: str, device: str) -> None:
        folder = checkpoint.folder()
        with reading(checkpoint.source):
            refuse = partial(_refuse_other_code, checkpoint.source)
            json.loads((folder / CONFIG).read_bytes(), object_hook=refuse)
        safely = {"trust_remote_code": False, "local_files_only": True}
        transformers.logging.set_verbosity_error()  # or it lists the unused recognition head
        transformers.logging.disable_progress_bar()
        try:
            self._inputs = transformers.AutoFeatureExtractor.from_pretrained(folder, **safely)
            model, loading = getattr(transformers, kind).from_pretrained(
                folder,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **safely,
            )
        except Exception as error:  # what a model's constructor raises has no common base
            raise ModelError(f"{checkpoint.source} is not {self._what}: {error}") from error
        self._device = torch.device(torch_name(device))
        self.model = self._to_run(model).eval().to(self._device)
        # transformers fills these with random numbers.
        self._missing = sorted(x for x in loading["missing_keys"] if not x.endswith(_FOR_TRAINING))

    def _to_run(self, model: Any) -> Any:
        return model.get_encoder() if model.config.is_encoder_decoder else model

    @contextmanager
    def running(self, window: Window) -> Iterator[Any]:
        """Gives the model's inputs, and sets PyTorch up for inference."""
        rate = self._inputs.sampling_rate
        samples = np.concatenate(list(window.at(rate)))
        samples = np.pad(samples, (0, max(0, rate // 4 - len(samples))))
        torch.set_num_threads(1)  # windows run side by side instead
        on_gpu = self._device.type == "cuda"
        with torch.inference_mode(), torch.autocast(self._device.type, enabled=on_gpu):
            yield self._inputs(samples, sampling_rate=rate, return_tensors="pt").to(self._device)


def _refuse_other_code(source: str, settings: dict[str, Any]) -> dict[str, Any]:
    for key, value in settings.items():
        if (value and key in _INDIRECT) or ("_implementation" in key and value not in _BUILT_IN):
            raise ModelError(
                f"{source} sets {key} in its {CONFIG}, which could make transformers fetch code or "
                "load other files. Use a copy of it without that setting."
            )
    return settings


class TorchClassifier(Pretrained):
    """An audio classifier, whose `model` gives logits."""

    _what = "an audio classifier that transformers can run without the repository's code"

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(checkpoint, "AutoModelForAudioClassification", device)
        if self._missing:
            raise ModelError(
                f"{checkpoint.source} lacks the weights {self._missing[0]} of a "
                f"{type(self.model).__name__}. It may have been made with code of its own, which "
                "is never run."
            )

    def _to_run(self, model: Any) -> Any:
        return model


class TorchEncoder(Pretrained):
    def __init__(self, checkpoint: Checkpoint, layers: Layers, device: str) -> None:
        super().__init__(checkpoint, "AutoModel", device)
        self._layers = layers
        # Each layer's feed-forward units are the output of its first widening projection.
        units = getattr(self.model.config, "intermediate_size", None)
        widening = [m for m in self.model.modules() if getattr(m, "out_features", 0) == units]
        self._heard = threading.local()
        if widening and len(widening) % checkpoint.depth == 0:
            for layer in layers.pooled:
                module = widening[(layer - 1) * len(widening) // checkpoint.depth]
                module.register_forward_hook(lambda _, __, out: self._heard.units.append(out))

    def __call__(self, windows: Sequence[Window]) -> list[Arrays]:
        # One at a time: many of these models normalise over time, and padding would leak in.
        return [self._run(window) for window in windows]

    def _run(self, window: Window) -> Arrays:
        self._heard.units = []
        with self.running(window) as inputs:
            states = self.model(**inputs, output_hidden_states=True).hidden_states
            outputs = {
                i: torch.layer_norm(states[i], states[i].shape[2:]) for i in self._layers.pooled
            }
            units = self._heard.units or outputs.values()
            activations = [x.relu().sqrt().float().mean(dim=1).cpu().numpy() for x in units]
        arrays = {layer: output.float().cpu().numpy() for layer, output in outputs.items()}
        return single_window(arrays, activations, None, self._layers)
