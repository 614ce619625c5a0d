"""The phone recognisers of Brno University of Technology, from a folder that the user supplies."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import Options, option
from isogloss.core.utterance import Interval
from isogloss.frontends.base import mismatch, moved_weights
from isogloss.frontends.but import networks
from isogloss.frontends.but.features import contexts, log_mel
from isogloss.frontends.but.folder import Folder, is_folder, read_folder
from isogloss.frontends.recogniser import Read, Recogniser, roles_of
from isogloss.stats.ngrams import MAX_ORDER, token_keys
from isogloss.stats.phone_loop import best_path, expected_counts

_LEAST_FLOW, _LEAST_COUNT = 1e-4, 0.01
_SOFT_ORDER = 3  # soft counts hold the n-grams of many paths


@dataclass(frozen=True)
class ButOptions(Options):
    tokens: str = option("", "The model's folder.")
    precision: Literal["int8", "exact"] = option(
        "int8", "exact is the original program's arithmetic, and gives its phones."
    )
    soft: bool = option(
        True, "Count n-grams over all paths, not only the best. prlm takes the best."
    )
    acoustic_scale: float = option(
        0.3, "For soft counts, the power to which path likelihoods are raised.", gt=0.05, le=10
    )
    order: int = option(3, "The longest n-grams.", ge=1, le=MAX_ORDER)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tokens", os.path.abspath(os.path.expanduser(self.tokens)))


class But(Recogniser):
    """A BUT phone recogniser, chosen by `tokens=FOLDER`."""

    name = "but"
    options_type = ButOptions
    options: ButOptions
    transcription_defaults = MappingProxyType({"precision": "exact"})  # the original's phones

    @classmethod
    def claims(cls, tokens: str) -> bool:
        return is_folder(Path(os.path.expanduser(tokens)))

    @classmethod
    def token_defaults(cls, values: Mapping[str, Any], soft_counts: bool) -> dict[str, Any]:
        if soft_counts and ButOptions.parse({"soft": values.get("soft", True)}).soft:
            return {"order": _SOFT_ORDER, **values}
        return super().token_defaults({**values, "soft": False}, soft_counts)

    @classmethod
    def relocated(cls, values: Mapping[str, Any], place: Path) -> dict[str, str]:
        return moved_weights("tokens", values, place, is_folder(place))

    @property
    def title(self) -> str:
        return Path(self.options.tokens).name

    def prepare(self, device: str) -> None:
        self.adopt(read_folder(Path(self.options.tokens)).checksum, self.options.tokens)
        self._loaded()

    @property
    def identity(self) -> tuple[object, ...]:
        options = self.options
        soft = (options.order, options.acoustic_scale) if options.soft else ()
        return (self.name, self.weights, options.precision, *soft)

    @property
    def units(self) -> Sequence[str]:
        return self._loaded()[0].units

    def recognise(self, window: Window) -> tuple[Array, Array]:
        return self._best(self._of_window(window))

    def extract(self, window: Window) -> Arrays:
        if not self.options.soft:
            return super().extract(window)
        folder, scale = self._loaded()[0], self.options.acoustic_scale
        blocks = list(self._of_window(window))
        logs = np.concatenate(blocks or [np.empty((0, 0), np.float32)]) * scale
        units = token_keys(" ".join(folder.units))
        keys, counts = expected_counts(
            logs, folder.penalty * scale, units, roles_of(units), self.options.order, _LEAST_FLOW
        )
        kept = counts >= _LEAST_COUNT
        soft = {"ngrams": keys[kept], "counts": counts[kept]}
        return self.features(window, *self._best(blocks)) | soft

    def transcribe(self, read: Read) -> Iterator[Interval]:
        """Recognise a whole recording at once and at its own level, as the original does."""
        units, frames = self._best(self.log_posteriors(read(self._loaded()[0].rate)))
        for unit, (start, end) in zip(units, (frames / HOPS_PER_SECOND).tolist(), strict=True):
            yield Interval(start, end, self.units[unit])

    def log_posteriors(self, samples: Iterable[Array], rate: int | None = None) -> Iterator[Array]:
        """Blocks of (frames, states), from samples at the model's rate. See `contexts`."""
        folder, run = self._loaded()
        return (run(*pair) for pair in contexts(folder, log_mel(folder, samples), rate))

    def _of_window(self, window: Window) -> Iterator[Array]:
        return self.log_posteriors(window.at(self._loaded()[0].rate), window.rate)

    def _best(self, blocks: Iterable[Array]) -> tuple[Array, Array]:
        return best_path(blocks, len(self.units), self._loaded()[0].penalty)

    def _loaded(self) -> tuple[Folder, networks.Posteriors]:
        return _load(self.options.tokens, self.weights, self.options.precision)


@lru_cache(maxsize=32)
def _load(path: str, checksum: str | None, precision: str) -> tuple[Folder, networks.Posteriors]:
    folder = read_folder(Path(path))
    if folder.checksum != checksum:
        raise mismatch(path)
    return folder, (networks.int8 if precision == "int8" else networks.exact)(folder)
