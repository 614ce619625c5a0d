"""Finding the moment in a recording that a frame or token came from, and a clip of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from isogloss.audio.decode import AudioFile
from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Analysis, Window
from isogloss.core.arrays import Array
from isogloss.core.utterance import Utterance
from isogloss.frontends.token_stream import TokenStream
from isogloss.voices.reader import Reader

CLIP_RATE = 16_000
EXAMPLES = 3  # of each finding, by different speakers
_AROUND, _LONGEST, _FADE = 0.25, 3.0, 0.01  # seconds
_CONTEXT = 6  # tokens


class Spot(NamedTuple):
    """Some consecutive frames, or tokens, of one window."""

    utterance: Utterance
    window: int
    first: int
    after: int


class Place(NamedTuple):
    start: float | None  # seconds into the file
    end: float | None
    context: tuple[str, str, str] | None = None  # a stream's tokens: before, within and after


@dataclass(frozen=True)
class Example:
    """A place where a finding occurs, to read or to play."""

    id: str
    speaker: str | None
    start: float | None  # seconds into the file
    end: float | None
    context: tuple[str, str, str] | None  # given tokens: before, the stretch itself, and after
    samples: Array | None  # at CLIP_RATE, with a quarter of a second on each side


def windows_of(
    utterance: Utterance, analysis: Analysis, voices: Sequence[int], count: int
) -> list[Window]:
    """The main voice's first `count` windows, given the rank of every window's voice."""
    with Reader() as reader:
        main = compress(reader.steps(utterance, analysis), (voice == 0 for voice in voices))
        steps = islice(main, count)
        return [step for step in steps if isinstance(step, Window)]


def audio_example(spot: Spot, window: Window, hops: Array, clips: bool) -> Example:
    ends = np.clip([hops[spot.first, 0], hops[spot.after - 1, 1] - 1], 0, len(window.speech) - 1)
    times = (
        spot.utterance.start + (window.positions[np.sort(ends)] + np.arange(2)) / HOPS_PER_SECOND
    )
    start, end = times.round(2).tolist()
    return example(spot.utterance, Place(start, end), clips)


def token_example(spot: Spot, stream: TokenStream, clips: bool) -> Example:
    tokens = stream.token_names(spot.utterance)
    reach = _CONTEXT * (4 if stream.options.chars else 1)
    parts = (
        tokens[max(0, spot.first - reach) : spot.first],
        tokens[spot.first : spot.after],
        tokens[spot.after :][:reach],
    )
    before, own, after = (stream.spelt(part) for part in parts)
    times = stream.times(spot.utterance)
    start, end = (times[spot.first][0], times[spot.after - 1][1]) if times else (None, None)
    return example(spot.utterance, Place(start, end, (before, own, after)), clips)


def example(utterance: Utterance, place: Place, clips: bool) -> Example:
    """An example of a place in an utterance, which has its audio if `clips`."""
    (start, end, context), samples = place, None
    if clips and utterance.path and start is not None and end is not None:
        # Never beyond the utterance, where someone else may be speaking.
        first = max(utterance.start, start - _AROUND)
        last = min(utterance.end or np.inf, end + _AROUND, first + _LONGEST)
        with AudioFile(utterance.path) as file:
            samples = _playable(file.read(CLIP_RATE, first, last, utterance.channel))
    return Example(utterance.id, utterance.speaker, start, end, context, samples)


def _playable(blocks: Iterable[Array]) -> Array | None:
    samples = np.concatenate([np.empty(0, np.float32), *blocks])
    if not samples.any():
        return None
    edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    faded = (samples - samples.mean()) * np.minimum(1, edge / (_FADE * CLIP_RATE))
    return np.asarray(faded * (0.7 / (np.abs(faded).max() + 1e-12)), np.float32)


def spread_over(candidates: Sequence[tuple[float, Spot]]) -> list[Spot]:
    """The best few spots, given each speaker's best with its merit."""
    return [spot for _, spot in sorted(candidates, key=lambda pair: -pair[0])[:EXAMPLES]]
