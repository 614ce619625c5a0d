"""Runs a Whisper encoder in plain PyTorch, in length-sorted batches: half precision on a GPU."""

import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch.nn import functional

from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.frontends.encoder.checkpoint import Checkpoint, reading
from isogloss.frontends.encoder.views import Layers, features, views
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.runtime.devices import torch_name

_BATCH_FRAMES = 64_000  # of 10 ms, padding included
_LEAST_FILL = 0.75  # a window shorter than this share of a batch's longest starts another batch


class Layer(NamedTuple):
    """What one layer gave for a batch."""

    number: int  # from 1
    hidden: torch.Tensor  # (windows, steps, width)
    units: torch.Tensor  # (windows, steps, units) of its feed-forward part
    real: torch.Tensor  # (windows, 1, steps) bool; the rest is padding
    positions: torch.Tensor  # the signal that marks each step's time

    def normalised(self) -> torch.Tensor:
        return functional.layer_norm(self.hidden.float(), self.hidden.shape[2:])


class WhisperLayers:
    """The network itself. With `half`, a GPU holds it in half precision."""

    def __init__(self, checkpoint: Checkpoint, layers: Layers, device: str, half: bool) -> None:
        self.device, self.layers = torch.device(torch_name(device)), layers
        self.type = torch.float16 if half and self.device.type == "cuda" else torch.float32
        with reading(checkpoint.source):
            self._heads = checkpoint.config["encoder_attention_heads"]
            self.weights = {
                name: torch.from_numpy(value).to(self.device, self.type)
                for name, value in checkpoint.weights("encoder").items()
            }
            self.bands: int = self.weights["conv1.weight"].shape[1]

    def padded(self, mels: Sequence[Array]) -> tuple[torch.Tensor, torch.Tensor]:
        """The spectrograms (windows, hops, bands) and their lengths, ready to go to the device."""
        on_gpu, lengths = self.device.type == "cuda", [len(mel) for mel in mels]
        padded = torch.empty(len(mels), -(-max(lengths) // 16) * 16, self.bands, pin_memory=on_gpu)
        for row, mel in zip(padded.numpy(), mels, strict=True):
            row[: len(mel)], row[len(mel) :] = mel, 0
        return padded, torch.tensor(lengths, pin_memory=on_gpu)

    def run(self, mel: torch.Tensor, lengths: torch.Tensor) -> Iterator[Layer]:
        """Padding is masked wherever it could reach a real frame, so batches change nothing."""
        mel, lengths = (x.to(self.device, non_blocking=True) for x in (mel, lengths))
        real = torch.arange(mel.shape[1], device=self.device) < lengths[:, None]
        hidden = self._convolve(mel.to(self.type), "conv1", 1) * real[..., None]
        hidden, real = self._convolve(hidden, "conv2", 2), real[:, None, ::2]
        positions = self.weights["embed_positions.weight"][: hidden.shape[1]]
        hidden = hidden + positions
        for number in range(1, self.layers.top + 1):
            if number == self.layers.first_merged:
                hidden, positions = _merge_pairs(hidden, real), _merge_pairs(positions[None], real)
                real = real[..., ::2]
            mask = real.to(self.type).log()[:, None]
            hidden, units = self._block(hidden, mask, f"layers.{number - 1}.")
            yield Layer(number, hidden, units, real, positions)

    def dense(self, x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(x, *self._pair(name))

    def _convolve(self, x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
        """Convolve (windows, frames, channels) by a matrix product, which needs no tuning."""
        taps = functional.pad(x, (0, 0, 1, 1)).unfold(1, 3, stride).mT.flatten(2)
        weight, bias = self._pair(name)
        return functional.gelu(functional.linear(taps, weight.mT.flatten(1), bias))

    def _block(
        self, hidden: torch.Tensor, mask: torch.Tensor, prefix: str
    ) -> tuple[torch.Tensor, torch.Tensor]:
        def dense(x: torch.Tensor, name: str) -> torch.Tensor:
            return self.dense(x, prefix + name)

        def normalise(x: torch.Tensor, name: str) -> torch.Tensor:
            return functional.layer_norm(x, x.shape[2:], *self._pair(prefix + name))

        x = normalise(hidden, "self_attn_layer_norm")
        query, key, value = (
            dense(x, f"self_attn.{part}_proj").unflatten(2, (self._heads, -1)).transpose(1, 2)
            for part in "qkv"
        )
        x = functional.scaled_dot_product_attention(query, key, value, mask)
        hidden = hidden + dense(x.transpose(1, 2).flatten(2), "self_attn.out_proj")
        units = functional.gelu(dense(normalise(hidden, "final_layer_norm"), "fc1"))
        return hidden + dense(units, "fc2"), units

    def _pair(self, name: str) -> tuple[torch.Tensor, torch.Tensor | None]:
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")


class WhisperTorch(WhisperLayers):
    """Gives the features of the `encoder` front end."""

    def __init__(self, checkpoint: Checkpoint, layers: Layers, device: str) -> None:
        super().__init__(checkpoint, layers, device, half=True)
        # One batch at a time bounds the device's memory, while other threads decode and score.
        self._turn = threading.Lock()

    def __call__(self, windows: Sequence[Window]) -> list[Arrays]:
        return self.encode([log_mel(w.samples, w.rate, self.bands) for w in windows])

    def encode(self, mels: Sequence[Array]) -> list[Arrays]:
        results: dict[int, Arrays] = {}
        for batch in sorted_batches([len(mel) for mel in mels], _BATCH_FRAMES):
            results.update(zip(batch, self._encode([mels[i] for i in batch]), strict=True))
        return [results[i] for i in range(len(mels))]

    def _encode(self, mels: list[Array]) -> list[Arrays]:
        on_gpu, padded = self.device.type == "cuda", self.padded(mels)
        with self._turn, torch.inference_mode():
            outputs = [x.to("cpu", non_blocking=True) for x in self._views(*padded)]
            done = torch.cuda.current_stream(self.device).record_event() if on_gpu else None
        if done:
            done.synchronize()
        frames, lower, *rest = (output.numpy() for output in outputs)
        stride = 4 if self.layers.first_merged else 2
        return [
            features(frames[i, :steps], lower[i, :steps], *(x[i] for x in rest))
            for i, steps in enumerate(-(-len(mel) // stride) for mel in mels)
        ]

    def _views(self, mel: torch.Tensor, lengths: torch.Tensor) -> list[torch.Tensor]:
        outputs, activations = {}, []
        for layer in self.run(mel, lengths):
            real, counts = layer.real, layer.real.sum(dim=2, keepdim=True)
            if layer.number in self.layers.pooled:
                outputs[layer.number] = layer.normalised()
                activations.append(real.to(self.type) @ layer.units.relu_().sqrt_() / counts)
        seen = views(outputs, layer.positions.float(), real / counts, self.layers)
        stacked = (torch.cat(x, dim=1) for x in (seen["means"], seen["deviations"], activations))
        return [seen["frames"].to(torch.int8), seen["lower"].to(torch.int8), *stacked]


def _merge_pairs(x: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    """The means of neighbouring steps of (windows, steps, width). An odd one out stays as it is."""
    even, odd = x[:, ::2], x[:, 1::2]
    return torch.where(real[..., 1::2].mT, (even + odd) / 2, even)


def sorted_batches(lengths: list[int], most: int) -> Iterator[list[int]]:
    """The positions of like `lengths`, in batches that hold at `most` so much once padded."""
    batch: list[int] = []
    for i in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch and (
            (len(batch) + 1) * lengths[batch[0]] > most
            or lengths[i] < _LEAST_FILL * lengths[batch[0]]
        ):
            yield batch
            batch = []
        batch.append(i)
    if batch:
        yield batch
