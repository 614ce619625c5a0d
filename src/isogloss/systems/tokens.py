"""What the systems that read tokens share: where the tokens come from, and learned units."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from isogloss.clips.clip import Features
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import CorpusError, OptionError
from isogloss.core.options import option
from isogloss.frontends import SOURCES
from isogloss.frontends.base import Source, row_count
from isogloss.frontends.recogniser import counted, runs
from isogloss.runtime.cache import Cache
from isogloss.runtime.spool import Spool, stash
from isogloss.stats.gmm import Gmm
from isogloss.stats.ngrams import (
    MAX_NGRAMS,
    MAX_ORDER,
    Bags,
    bags_of,
    count_ngrams,
    find,
    token_keys,
    vocabulary_of,
)
from isogloss.systems import background
from isogloss.systems.base import Attribution, Attributor, System, SystemOptions
from isogloss.systems.data import TrainingData, window_shards

UNITS, DEFAULT_UNIT_FRAMES = "units", "encoder"
MAX_UNITS = 4096
_UNIT_ORDER = 2  # there are far more kinds of unit than of phone
_UNIT_DIMS, _UNIT_ITERATIONS, _FRAMES_PER_UNIT = 48, 8, 200
_WINDOWS_PER_BLOCK = 256
_MOST_WEIGHTS = 16_000_000  # a model has one for each n-gram and dialect


@dataclass(frozen=True)
class TokenOptions(SystemOptions):
    tokens: str = option(
        UNITS,
        "A stream that the corpus brings, a BUT model folder, sphinx, a CTC model, or units: the "
        "best mixture for each frame. By default every stream, or units if there is none.",
    )
    order: int = option(
        3, "The longest n-grams. The default depends on the tokens.", ge=1, le=MAX_ORDER
    )
    units: int = option(
        1024, "How many units to learn; fewer if the corpus is small.", ge=2, le=MAX_UNITS
    )


def unit_names(count: int) -> list[str]:
    return [f"u{i}" for i in range(count)]


def fit_units(data: TrainingData, count: int) -> Arrays:
    projection, sample = background.fit_projection(data, _UNIT_DIMS)
    count = min(count, max(2, int(data.frame_counts.sum()) // _FRAMES_PER_UNIT))
    gmm = background.fit_background(data, sample, count, _UNIT_ITERATIONS)
    return projection | {f"unit_{k}": v for k, v in background.gmm_arrays(gmm).items()}


@cache
def unit_keys(count: int) -> Array:
    return token_keys(" ".join(unit_names(count)))


def single_rows(count: int) -> Array:
    """(count, 2): each row's number, and the next."""
    return np.arange(count)[:, None] + np.arange(2)


class Tokeniser:
    """Turns a window's features into tokens, through learned units if there are any."""

    def __init__(self, parameters: Arrays) -> None:
        self._parameters, self._gmm = parameters, None
        if "unit_means" in parameters:
            self._gmm = Gmm(*(parameters[f"unit_{k}"] for k in ("weights", "means", "variances")))
            self.names = unit_names(len(self._gmm.weights))

    def units(self, features: Arrays, hops: Array) -> tuple[Array, Array]:
        """The learned units of a window, and (units, 2) their hops, given each frame's `hops`."""
        return runs(self.best_units(features), hops)

    def best_units(self, features: Arrays) -> Array:
        """(frames,): the learned unit that each belongs to."""
        assert self._gmm is not None
        frames = background.project(self._parameters, features)
        return np.asarray(self._gmm.posteriors(frames).argmax(axis=0))

    def located(self, features: Arrays) -> tuple[Array, Array]:
        """The keys of the tokens that count, and (tokens, 2) the rows of each in `features`."""
        if self._gmm is None:
            tokens = features["tokens"].astype(np.uint64, copy=False)
            kept = counted(tokens)
            return tokens[kept], single_rows(len(tokens))[kept]
        units, rows = self.units(features, single_rows(len(features["frames"])))
        return unit_keys(len(self.names))[units], rows

    def __call__(self, features: Arrays) -> Array:
        return self.located(features)[0]

    def bags(self, order: int, windows: Iterable[Arrays]) -> Bags:
        strings, soft = [], []
        for window in windows:
            if "ngrams" in window:
                soft.append((window["ngrams"].astype(np.uint64), window["counts"]))
            else:
                strings.append(self(window))
        return bags_of(soft) if soft else count_ngrams(strings, order)


class Counted(NamedTuple):
    """A training set's windows, shuffled so that every block holds every dialect."""

    vocabulary: Array
    blocks: Spool[Bags]  # with positions in the vocabulary for keys
    clips: Array  # (windows,)
    speech: Array  # (windows,) seconds


class TokenSystem(System):
    """Reads a recogniser's or a corpus's tokens, or learns units from a front end's frames."""

    reads = explains = "tokens"
    takes_soft_counts: ClassVar[bool] = False
    options_type: ClassVar[type[TokenOptions]]
    options: TokenOptions

    @classmethod
    def default_source(cls, values: Mapping[str, Any]) -> str:
        tokens = str(values.get("tokens", UNITS))
        if tokens == UNITS:
            return DEFAULT_UNIT_FRAMES
        if name := next((name for name, source in SOURCES.items() if source.claims(tokens)), None):
            return name
        raise OptionError(
            f"tokens={tokens} is not a recogniser's folder. A BUT model's holds config, dicts and "
            "weights; a CTC model's holds config.json."
        )

    @classmethod
    def with_defaults(cls, values: Mapping[str, Any], source: type[Source]) -> Mapping[str, Any]:
        if source.gives == "tokens":
            return source.token_defaults(values, cls.takes_soft_counts)
        if values.get("tokens", UNITS) != UNITS:
            raise OptionError(
                f"frames={source.name} is for tokens=units, not tokens={values['tokens']}."
            )
        return {"order": _UNIT_ORDER, **values}

    def input_title(self, source: Source) -> str:
        return source.title if source.gives == "tokens" else f"units of {source.title}"

    @abstractmethod
    def token_scores(self, parameters: Arrays, tokens: Array) -> Array:
        """(tokens, labels): what each adds to a string's score."""

    def attributor(self, parameters: Arrays) -> Attributor:
        tokeniser = Tokeniser(parameters)

        def attribute(features: Arrays, gender: str | None) -> Attribution:
            tokens, rows = tokeniser.located(features)
            scores = self.token_scores(parameters, tokens)
            parts = np.zeros((row_count(features), scores.shape[1]))
            parts[rows.sum(axis=1) // 2] = scores
            return Attribution(parts)

        return attribute

    def fit_tokeniser(self, data: TrainingData) -> Arrays:
        return fit_units(data, self.options.units) if "frames" in data.first_window() else {}

    def count(self, data: TrainingData, bags: Callable[[Iterable[Arrays]], Bags]) -> Counted:
        order = np.random.default_rng(data.seed).permutation(len(data.entries))
        entries = [data.entries[i] for i in order]
        shards = [
            entries[span] for span in window_shards(data.window_counts[order], _WINDOWS_PER_BLOCK)
        ]
        paths = data.workers.stage("Counting n-grams", partial(_count, bags, data.cache), shards)
        with Spool(Bags, tuple(paths)) as raw:
            vocabulary = vocabulary_of(raw, min(MAX_NGRAMS, _MOST_WEIGHTS // len(data.labels)))
            if not len(vocabulary):
                raise CorpusError(f"There are no tokens in {self.options.tokens} to train on.")
            place = partial(_place, vocabulary, data.cache)
            blocks = Spool(Bags, tuple(data.workers.map(place, raw.paths)))
        speech = np.concatenate([entry.speech for entry in entries])
        return Counted(vocabulary, blocks, np.repeat(order, data.window_counts[order]), speech)


def _count(bags: Callable[[Iterable[Arrays]], Bags], cache: Cache, entries: list[Features]) -> Path:
    return stash(cache.scratch, bags(window for entry in entries for window in entry.read(cache)))


def _place(vocabulary: Array, cache: Cache, path: Path) -> Path:
    (bags,) = Spool(Bags, (path,))
    return stash(cache.scratch, bags.at(find(vocabulary, bags.keys)))
