"""A Whisper encoder with low-rank updates and a linear head, in PyTorch."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch.nn import functional

from isogloss.core.arrays import Array, Arrays
from isogloss.frontends.encoder.checkpoint import Checkpoint
from isogloss.frontends.encoder.views import Layers
from isogloss.frontends.encoder.whisper_torch import WhisperLayers, sorted_batches

_UPDATED = re.compile(r"layers\.(\d+)\.(self_attn\.\w+_proj|fc[12])\.weight")
_FRAMES = {"cpu": 4_000, "cuda": 32_000}  # of 10 ms, whose activations are held at a time
_LABEL_SMOOTHING, _MOST_NORM = 0.1, 1.0
_AVERAGED = "averaged:"  # starts such a name in a saved state


class Tuner(WhisperLayers):
    """Learns W + up @ down for each matrix W of the layers that the `encoder` front end runs.

    The head sees the mean frame of the two layers that the supervector is made of. It only serves
    to train them, and is not kept. Steps move one set of weights, and all else uses their running
    average, which has less of the batches' noise.
    """

    def __init__(
        self, checkpoint: Checkpoint, layers: Layers, device: str, labels: int, rank: int, seed: int
    ) -> None:
        super().__init__(checkpoint, layers, device, half=False)
        random, size = np.random.default_rng(seed), 2 * len(self.weights["conv1.bias"])
        start = {"head.weight": np.zeros((labels, size)), "head.bias": np.zeros(labels)}
        for name, weight in self.weights.items():
            if (match := _UPDATED.fullmatch(name)) and int(match[1]) < layers.top:
                outputs, inputs = weight.shape
                start[f"{name}.down"] = random.normal(0, inputs**-0.5, (rank, inputs))
                start[f"{name}.up"] = np.zeros((outputs, rank))
        start["head.centre"] = np.zeros(size)
        self._stepped = {k: self._tensor(v) for k, v in start.items()}
        self._in_use = self._averaged = {k: x.clone() for k, x in self._stepped.items()}
        self._free = [x.requires_grad_() for k, x in self._stepped.items() if k != "head.centre"]
        self._optimiser = torch.optim.AdamW(self._free)

    def dense(self, x: torch.Tensor, name: str) -> torch.Tensor:
        down, up = (self._in_use[f"{name}.weight.{half}"] for half in ("down", "up"))
        return super().dense(x, name) + functional.linear(functional.linear(x, down), up)

    def embed(self, mels: Sequence[Array]) -> Array:
        """(windows, values): what the head sees."""
        vectors = np.empty((len(mels), len(self._averaged["head.centre"])), np.float32)
        with torch.no_grad():
            for rows, own in self._vectors(mels):
                vectors[rows] = own.cpu().numpy()
        return vectors

    def scores(self, mels: Sequence[Array]) -> Array:
        """(windows, labels), from the head."""
        with torch.no_grad():
            return np.asarray(self._head(self._tensor(self.embed(mels))).cpu().numpy())

    def step(self, mels: Sequence[Array], truth: Array, learning_rate: float, share: float) -> None:
        """Learn from one batch, whose windows have the labels `truth` (windows,).

        The new weights get that `share` of the running average.
        """
        self._optimiser.zero_grad(set_to_none=False)
        self._in_use = self._stepped
        for rows, vectors in self._vectors(mels):
            wanted = torch.from_numpy(truth[rows]).to(self.device)
            loss = functional.cross_entropy(
                self._head(vectors), wanted, label_smoothing=_LABEL_SMOOTHING
            )
            (loss * len(rows) / len(mels)).backward()
        self._in_use = self._averaged
        torch.nn.utils.clip_grad_norm_(self._free, _MOST_NORM)
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.step()
        for name, x in self._stepped.items():
            self._averaged[name].lerp_(x.detach(), share)

    def start_head(self, weight: Array, bias: Array, centre: Array) -> None:
        """Make the head `weight @ (vector - centre) + bias`. The centre is not trained."""
        head = {"head.weight": weight, "head.bias": bias, "head.centre": centre}
        self.restore(head | {_AVERAGED + name: x for name, x in head.items()})

    def learned(self) -> Arrays:
        """A copy of the head and the updates, as averaged."""
        return {name: x.cpu().numpy().copy() for name, x in self._averaged.items()}

    def state(self) -> Arrays:
        """Both sets of weights, and the optimiser's moments."""
        moments = {
            f"{number}/{kind}": x
            for number, own in self._optimiser.state_dict()["state"].items()
            for kind, x in own.items()
        }
        return {name: x.detach().cpu().numpy() for name, x in (self._named() | moments).items()}

    def restore(self, state: Arrays) -> None:
        """Take up whatever part of a `state` is given."""
        saved, named = self._optimiser.state_dict(), self._named()
        for name, array in state.items():
            if name in named:
                named[name].detach().copy_(self._tensor(array))
            else:
                number, kind = name.split("/")
                saved["state"].setdefault(int(number), {})[kind] = torch.tensor(array)
        self._optimiser.load_state_dict(saved)

    def _named(self) -> dict[str, torch.Tensor]:
        return self._stepped | {_AVERAGED + name: x for name, x in self._averaged.items()}

    def _vectors(self, mels: Sequence[Array]) -> Iterator[tuple[list[int], torch.Tensor]]:
        """For windows of like length in turn: their positions, and their mean frames."""
        on_gpu = self.device.type == "cuda"
        for rows in sorted_batches([len(mel) for mel in mels], _FRAMES[self.device.type]):
            means = {}
            with torch.autocast(self.device.type, torch.bfloat16, enabled=on_gpu):
                for layer in self.run(*self.padded([mels[i] for i in rows])):
                    if layer.number in (self.layers.lower, self.layers.top):
                        frames = layer.normalised() * layer.real.mT
                        means[layer.number] = frames.sum(dim=1) / layer.real.sum(dim=2)
            yield rows, torch.cat([means[self.layers.lower], means[self.layers.top]], dim=1)

    def _head(self, vectors: torch.Tensor) -> torch.Tensor:
        weight, bias, centre = (self._in_use[f"head.{x}"] for x in ("weight", "bias", "centre"))
        return functional.linear(vectors - centre, weight, bias)

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


@contextmanager
def threads(most: int | None) -> Iterator[None]:
    """PyTorch computes on no more threads than that, until the block ends."""
    usual = torch.get_num_threads()
    torch.set_num_threads(min(usual, most or usual))
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def updates(learned: Arrays, share: float) -> Arrays:
    """What to add to the encoder's matrices, by their names, for that `share` of the way."""
    names = (name.removesuffix(".up") for name in learned if name.endswith(".up"))
    return {name: share * learned[f"{name}.up"] @ learned[f"{name}.down"] for name in names}
