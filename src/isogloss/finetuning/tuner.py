"""A Whisper encoder with low-rank updates and a linear head, in PyTorch."""

import re
from collections.abc import Iterator, Sequence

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


class Tuner(WhisperLayers):
    """Learns W + up @ down for each matrix W of the layers that the `encoder` front end runs.

    The head sees the mean frame of the two layers that the supervector is made of. It only serves
    to train them, and is not kept.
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
        self._learned = {k: self._tensor(v).requires_grad_() for k, v in start.items()}
        self._optimiser = torch.optim.AdamW(self._learned.values())

    def dense(self, x: torch.Tensor, name: str) -> torch.Tensor:
        down, up = (self._learned[f"{name}.weight.{half}"] for half in ("down", "up"))
        return super().dense(x, name) + functional.linear(functional.linear(x, down), up)

    def embed(self, mels: Sequence[Array]) -> Array:
        """(windows, values): what the head sees."""
        vectors = np.empty((len(mels), self._learned["head.weight"].shape[1]), np.float32)
        with torch.no_grad():
            for rows, own in self._vectors(mels):
                vectors[rows] = own.cpu().numpy()
        return vectors

    def scores(self, mels: Sequence[Array]) -> Array:
        """(windows, labels), from the head."""
        with torch.no_grad():
            return np.asarray(self._head(self._tensor(self.embed(mels))).cpu().numpy())

    def step(self, mels: Sequence[Array], truth: Array, learning_rate: float) -> None:
        """Learn from one batch, whose windows have the labels `truth` (windows,)."""
        self._optimiser.zero_grad(set_to_none=False)
        for rows, vectors in self._vectors(mels):
            wanted = torch.from_numpy(truth[rows]).to(self.device)
            loss = functional.cross_entropy(
                self._head(vectors), wanted, label_smoothing=_LABEL_SMOOTHING
            )
            (loss * len(rows) / len(mels)).backward()
        torch.nn.utils.clip_grad_norm_(self._learned.values(), _MOST_NORM)
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.step()

    def learned(self) -> Arrays:
        """A copy of the head and the updates."""
        return {name: x.detach().cpu().numpy().copy() for name, x in self._learned.items()}

    def state(self) -> Arrays:
        """All that is `learned`, and the optimiser's moments."""
        moments = self._optimiser.state_dict()["state"]
        return self.learned() | {
            f"{number}/{kind}": x.cpu().numpy()
            for number, own in moments.items()
            for kind, x in own.items()
        }

    def restore(self, state: Arrays) -> None:
        """Take up whatever part of a `state` is given."""
        saved = self._optimiser.state_dict()
        for name, array in state.items():
            if name in self._learned:
                self._learned[name].data.copy_(self._tensor(array))
            else:
                number, kind = name.split("/")
                saved["state"].setdefault(int(number), {})[kind] = torch.tensor(array)
        self._optimiser.load_state_dict(saved)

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
        return functional.linear(vectors, self._learned["head.weight"], self._learned["head.bias"])

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def updates(learned: Arrays) -> Arrays:
    """What to add to the encoder's matrices, by their names."""
    names = (name.removesuffix(".up") for name in learned if name.endswith(".up"))
    return {name: learned[f"{name}.up"] @ learned[f"{name}.down"] for name in names}
