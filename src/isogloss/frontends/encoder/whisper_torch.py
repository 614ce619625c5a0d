"""Runs a Whisper encoder in plain PyTorch, in length-sorted batches: half precision on a GPU."""

import threading
from collections.abc import Iterator, Sequence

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


class WhisperTorch:
    def __init__(self, checkpoint: Checkpoint, layers: Layers, device: str) -> None:
        self._device = torch.device(torch_name(device))
        self._type = torch.float16 if self._device.type == "cuda" else torch.float32
        self._layers = layers
        with reading(checkpoint.source):
            self._heads = checkpoint.config["encoder_attention_heads"]
            self._weights = {
                name: torch.from_numpy(value).to(self._device, self._type)
                for name, value in checkpoint.weights("encoder").items()
            }
            self._bands = self._weights["conv1.weight"].shape[1]
        # One batch at a time bounds the device's memory, while other threads decode and score.
        self._turn = threading.Lock()

    def __call__(self, windows: Sequence[Window]) -> list[Arrays]:
        return self.encode([log_mel(w.samples, w.rate, self._bands) for w in windows])

    def encode(self, mels: Sequence[Array]) -> list[Arrays]:
        results: dict[int, Arrays] = {}
        for batch in _sorted_batches([len(mel) for mel in mels]):
            results.update(zip(batch, self._run([mels[i] for i in batch]), strict=True))
        return [results[i] for i in range(len(mels))]

    def _run(self, mels: list[Array]) -> list[Arrays]:
        on_gpu = self._device.type == "cuda"
        lengths = [len(mel) for mel in mels]
        padded = torch.empty(len(mels), -(-max(lengths) // 16) * 16, self._bands, pin_memory=on_gpu)
        for row, mel in zip(padded.numpy(), mels, strict=True):
            row[: len(mel)], row[len(mel) :] = mel, 0
        with self._turn, torch.inference_mode():
            counts = torch.tensor(lengths, pin_memory=on_gpu).to(self._device, non_blocking=True)
            outputs = self._forward(
                padded.to(self._device, non_blocking=True).to(self._type), counts
            )
            outputs = [output.to("cpu", non_blocking=True) for output in outputs]
            done = torch.cuda.current_stream(self._device).record_event() if on_gpu else None
        if done:
            done.synchronize()
        frames, lower, *rest = (output.numpy() for output in outputs)
        stride = 4 if self._layers.first_merged else 2
        return [
            features(frames[i, :steps], lower[i, :steps], *(x[i] for x in rest))
            for i, steps in enumerate(-(-length // stride) for length in lengths)
        ]

    def _forward(self, mel: torch.Tensor, lengths: torch.Tensor) -> list[torch.Tensor]:
        """Padding is masked wherever it could reach a real frame, so batches change nothing."""
        real = torch.arange(mel.shape[1], device=self._device) < lengths[:, None]
        hidden = self._convolve(self._convolve(mel, "conv1", 1) * real[..., None], "conv2", 2)
        real = real[:, None, ::2]
        positions = self._weights["embed_positions.weight"][: hidden.shape[1]]
        hidden += positions
        outputs, activations = {}, []
        for layer in range(1, self._layers.top + 1):
            if layer == self._layers.first_merged:
                hidden, positions = _merge_pairs(hidden, real), _merge_pairs(positions[None], real)
                real = real[..., ::2]
            mask, counts = real.to(self._type).log()[:, None], real.sum(dim=2, keepdim=True)
            hidden, units = self._block(hidden, mask, f"layers.{layer - 1}.")
            if layer in self._layers.pooled:
                outputs[layer] = functional.layer_norm(hidden.float(), hidden.shape[2:])
                activations.append(real.to(self._type) @ units.relu_().sqrt_() / counts)
        seen = views(outputs, positions.float(), real / counts, self._layers)
        stacked = (torch.cat(x, dim=1) for x in (seen["means"], seen["deviations"], activations))
        return [seen["frames"].to(torch.int8), seen["lower"].to(torch.int8), *stacked]

    def _convolve(self, x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
        """Convolve (windows, frames, channels) by a matrix product, which needs no tuning."""
        taps = functional.pad(x, (0, 0, 1, 1)).unfold(1, 3, stride).mT.flatten(2)
        weight, bias = self._pair(name)
        return functional.gelu(functional.linear(taps, weight.mT.flatten(1), bias))

    def _block(
        self, hidden: torch.Tensor, mask: torch.Tensor, prefix: str
    ) -> tuple[torch.Tensor, torch.Tensor]:
        def dense(x: torch.Tensor, name: str) -> torch.Tensor:
            return functional.linear(x, *self._pair(prefix + name))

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
        return self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")


def _merge_pairs(x: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    """The means of neighbouring steps of (windows, steps, width). An odd one out stays as it is."""
    even, odd = x[:, ::2], x[:, 1::2]
    return torch.where(real[..., 1::2].mT, (even + odd) / 2, even)


def _sorted_batches(lengths: list[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    for i in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch and (
            (len(batch) + 1) * lengths[batch[0]] > _BATCH_FRAMES
            or lengths[i] < _LEAST_FILL * lengths[batch[0]]
        ):
            yield batch
            batch = []
        batch.append(i)
    if batch:
        yield batch
