"""The arguments that every workflow takes in the same way."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from isogloss.core.utterance import Utterance
from isogloss.corpus import Corpus, load_corpus
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.batches import files_per_process
from isogloss.runtime.cache import Cache, open_cache
from isogloss.runtime.workers import Workers

CorpusLike = Corpus | Iterable[Utterance] | str | os.PathLike[str]


def as_corpus(corpus: CorpusLike) -> Corpus:
    if isinstance(corpus, str | os.PathLike):
        return load_corpus(corpus)
    return corpus if isinstance(corpus, Corpus) else Corpus(corpus)


def several(value: Any) -> list[Any]:
    """One name or path, several, or None."""
    return [value] if isinstance(value, str | os.PathLike) else list(value or [])


def take_workers(keywords: dict[str, Any]) -> Workers:
    """Remove `jobs`, `executor` and the like from a workflow's keywords."""
    return Workers.of(
        **{f.name: keywords.pop(f.name) for f in fields(Workers) if f.name in keywords}
    )


@contextmanager
def running(
    workers: Workers, files: int = 0, front_ends: Iterable[FrontEnd] = ()
) -> Iterator[tuple[Cache, Workers]]:
    """The cache, and the workers that suit hearing so many files with these front ends."""
    suited = workers.suited_to(files, files_per_process(front_ends))
    with suited.started() as started, open_cache() as cache:
        yield cache, started
