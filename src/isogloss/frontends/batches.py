"""Runs front ends over a stream of steps. A batch may span utterances, to keep a GPU full."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from isogloss.audio.steps import End, Step
from isogloss.audio.windows import Window
from isogloss.core.arrays import Arrays
from isogloss.frontends.base import FrontEnd

T = TypeVar("T")


class Heard(NamedTuple):
    window: Window
    features: tuple[Arrays, ...]  # from each front end


def distinct(front_ends: Iterable[FrontEnd]) -> list[FrontEnd]:
    """So that a front end which several systems need runs once."""
    return list({front_end.identity: front_end for front_end in front_ends}.values())


def files_per_process(front_ends: Iterable[FrontEnd]) -> float:
    return max((front_end.files_per_process for front_end in front_ends), default=math.inf)


def batch_size(front_ends: Iterable[FrontEnd]) -> int:
    return max(front_end.batch for front_end in front_ends)


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    source = iter(items)
    return iter(lambda: list(islice(source, size)), [])


def hear(front_ends: Sequence[FrontEnd], steps: Sequence[Step]) -> list[Heard | End]:
    windows = [step for step in steps if isinstance(step, Window)]
    features = zip(*(front_end.extract_many(windows) for front_end in front_ends), strict=True)
    return [step if isinstance(step, End) else Heard(step, next(features)) for step in steps]
