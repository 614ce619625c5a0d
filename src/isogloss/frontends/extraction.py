"""Runs front ends over a corpus, through the cache."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby
from typing import NamedTuple, TypeVar

import av
import numpy as np

from isogloss.audio.decode import AudioFile, Header
from isogloss.audio.degrade import degrade
from isogloss.audio.sources import open_binary, source_signature
from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.steps import End, Reader, Step
from isogloss.audio.windows import Analysis
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import AudioError
from isogloss.core.options import MIN_WINDOW
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import original_id
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.batches import Heard, batch_size, batches, distinct, hear
from isogloss.frontends.fingerprint import Fingerprinter
from isogloss.frontends.given import Given, Needs
from isogloss.frontends.mfcc import Mfcc
from isogloss.runtime.cache import Cache, MissingEntry
from isogloss.runtime.files import digest, make_key
from isogloss.runtime.workers import Workers

T = TypeVar("T")

# Raise it with any change to what decoding, windowing, degrading or a front end gives.
REVISION = 1
_ROUNDING = 0.06  # seconds
_FILES_PER_SHARD, _SPANS_PER_SHARD = 4, 64


class Fingerprint(NamedTuple):
    digest: str  # SHA-256 of the file
    signature: tuple[int, ...]  # to notice a change after hashing
    header: Header


class Clip(NamedTuple):
    """An utterance as recorded, or a degraded copy of it."""

    utterance: Utterance
    fingerprint: Fingerprint
    degradation: tuple[int, ...] = ()  # the seed of the simulated channel; empty for none

    @classmethod
    def of(cls, utterance: Utterance, fingerprint: Fingerprint) -> "Clip":
        """Toolkits spell out "all of it" as a rounded duration and channel 0. That is undone."""
        seconds, channels = fingerprint.header
        if seconds and utterance.end is not None and abs(utterance.end - seconds) < _ROUNDING:
            utterance = utterance._replace(end=None)
        if channels == 1 and utterance.channel == 0:
            utterance = utterance._replace(channel=None)
        return cls(utterance, fingerprint)

    @classmethod
    def of_tokens(cls, utterance: Utterance, streams: Sequence[str]) -> "Clip":
        """Two people may say the same short thing, so the id is part of what it is known by."""
        texts = [stream.text for name in streams if (stream := utterance.stream(name))]
        key = make_key(original_id(utterance), texts)
        return cls(utterance, Fingerprint(key, (), Header(0, 0)))

    @property
    def content(self) -> tuple[str, float, float, int]:
        """What is heard, whatever the file is called."""
        start, end, channel = self.utterance.start, self.utterance.end, self.utterance.channel
        return (
            self.fingerprint.digest,
            float(start),
            float(end or -1),
            -1 if channel is None else channel,
        )


class Entry(NamedTuple):
    """One front end's features of one clip: in the cache, or else `held` here."""

    key: str
    speech: Array  # (windows,) seconds of speech
    frames: Array  # (windows,) counts of frames or tokens
    held: Arrays | None = None

    @classmethod
    def holding(cls, features: Arrays, seconds: float) -> "Entry":
        return cls("", np.array([seconds]), np.array([row_count(features)]), features)

    def read(self, cache: Cache) -> Iterator[Arrays]:
        if self.held is not None:
            return iter([self.held])
        return (record for record in cache.read(self.key) if "summary" not in record)


def row_count(features: Arrays) -> int:
    return len(features["frames" if "frames" in features else "tokens"])


@dataclass(frozen=True)
class Extracted:
    clip: Clip
    entries: dict[tuple[object, ...], Entry]  # by the front end's identity
    seconds: float
    spans: Array  # (windows, 2) seconds from the utterance's start
    notes: tuple[str, ...]

    @property
    def speech(self) -> Array:
        """(windows,) seconds"""
        return next(iter(self.entries.values())).speech

    @cached_property
    def speech_seconds(self) -> float:
        return round(float(self.speech.sum()), 2)


def shards_by_file(items: Sequence[T], paths: Sequence[str], most_files: int) -> list[list[T]]:
    """Runs of `items` that keep the spans of a file together, so that they share a decoder."""
    shards: list[list[T]] = []
    files = 0
    for _, run in groupby(zip(paths, items, strict=True), lambda pair: pair[0]):
        files += 1
        for _, item in run:
            if not shards or files > most_files or len(shards[-1]) >= _SPANS_PER_SHARD:
                shards.append([])
                files = 1
            shards[-1].append(item)
    return shards


def fingerprints(paths: Sequence[str], workers: Workers) -> dict[str, Fingerprint | AudioError]:
    """Hash each file, and open it as audio, so that bad files are known before the long work."""
    unique = list(dict.fromkeys(paths))
    shards = list(batches(unique, 32))
    found = workers.stage("Checking files", _fingerprint_shard, shards)
    return dict(zip(unique, (result for shard in found for result in shard), strict=True))


def _fingerprint_shard(paths: list[str]) -> list[Fingerprint | AudioError]:
    results: list[Fingerprint | AudioError] = []
    for path in paths:
        try:
            before = source_signature(path)
            with AudioFile(path) as audio, open_binary(path) as file:
                results.append(Fingerprint(digest(file), before, audio.header()))
        except AudioError as error:
            results.append(AudioError(str(error)))
    return results


def extract(
    clips: Sequence[Clip],
    front_ends: Sequence[FrontEnd],
    analysis: Analysis,
    cache: Cache,
    workers: Workers,
    stage: str = "Extracting features",
) -> list[Extracted | AudioError]:
    """In the order of `clips`. Front ends with equal identities run once."""
    heard = distinct(f for f in front_ends if not isinstance(f, Given))
    found: list[Extracted | AudioError] = (
        _extract_audio(clips, heard, analysis, cache, workers, stage)
        if heard
        else [Extracted(clip, {}, 0.0, np.empty((0, 2)), ()) for clip in clips]
    )
    needs = Needs.of(front_ends)
    given = {f.identity: f for f in front_ends if isinstance(f, Given)}
    for result in found if given else []:
        if isinstance(result, Extracted):
            utterance = result.clip.utterance
            seconds = result.speech_seconds if heard else needs.seconds(utterance)
            for identity, front_end in given.items():
                result.entries[identity] = Entry.holding(front_end.read(utterance), seconds)
    return found


def _extract_audio(
    clips: Sequence[Clip],
    front_ends: list[FrontEnd],
    analysis: Analysis,
    cache: Cache,
    workers: Workers,
    stage: str,
) -> list[Extracted | AudioError]:
    order = sorted(range(len(clips)), key=lambda i: (clips[i].utterance.path, clips[i].content))
    # Handing a shard to another process costs about as much as the cepstra of a short clip.
    cheap = workers.remote and all(
        isinstance(front_end, Mfcc | Fingerprinter) for front_end in front_ends
    )
    size = max(_FILES_PER_SHARD * (8 if cheap else 1), batch_size(front_ends) // 2)
    shards = shards_by_file(
        [clips[i] for i in order], [clips[i].utterance.path for i in order], size
    )
    done = workers.stage(stage, partial(_extract_shard, front_ends, analysis, cache), shards)
    results = dict(zip(order, (result for shard in done for result in shard), strict=True))
    return [results[i] for i in range(len(clips))]


class _Summary(NamedTuple):
    """The last record of an entry."""

    seconds: float
    notes: Sequence[str]
    spans: list[list[float]]
    speech: list[float]
    frames: list[int]


def _extract_shard(
    front_ends: list[FrontEnd], analysis: Analysis, cache: Cache, clips: list[Clip]
) -> list[Extracted | AudioError]:
    keys = [
        [
            make_key(REVISION, av.__version__, c.content, c.degradation, analysis, f.identity)
            for f in front_ends
        ]
        for c in clips
    ]
    summaries = {key: _look_up(key, cache) for key in chain(*keys)}
    errors = {}
    missing = [[j for j, key in enumerate(own) if summaries[key] is None] for own in keys]
    for needed, run in groupby(range(len(clips)), missing.__getitem__):
        if not needed:
            continue
        rows, users = list(run), [front_ends[j] for j in needed]
        with Reader() as reader:
            steps = (step for i in rows for step in _steps(clips[i], reader, analysis))
            heard = (
                item for batch in batches(steps, batch_size(users)) for item in hear(users, batch)
            )
            for i in rows:
                try:
                    summaries |= _store(clips[i], [keys[i][j] for j in needed], heard, cache)
                except AudioError as error:
                    errors[i] = AudioError(str(error))

    def extracted(clip: Clip, own: list[str]) -> Extracted:
        found = [summary for key in own if (summary := summaries[key])]
        entries = {
            front_end.identity: Entry(key, np.array(summary.speech), np.array(summary.frames, int))
            for front_end, key, summary in zip(front_ends, own, found, strict=True)
        }
        seconds, notes, spans, *_ = found[0]
        return Extracted(clip, entries, seconds, np.reshape(spans, (-1, 2)), tuple(notes))

    return [errors.get(i) or extracted(clip, keys[i]) for i, clip in enumerate(clips)]


def _look_up(key: str, cache: Cache) -> _Summary | None:
    try:
        (last,) = deque(cache.read(key), maxlen=1)  # all of it, so that damage is found now
    except MissingEntry:
        return None
    return _Summary(*json.loads(last["summary"].tobytes()))


def _steps(clip: Clip, reader: Reader, analysis: Analysis) -> Iterator[Step]:
    if not clip.degradation:
        return reader.steps(clip.utterance, analysis)
    random = np.random.default_rng(int(make_key(clip.content, clip.degradation), 16))
    # Shorter windows too, so that short recordings are nothing new to a model.
    analysis = analysis._replace(window=int(random.integers(MIN_WINDOW, analysis.window + 1)))
    steps = reader.steps(clip.utterance, analysis)
    return (step if isinstance(step, End) else degrade(step, random) for step in steps)


def _store(
    clip: Clip, keys: list[str], heard: Iterator[Heard | End], cache: Cache
) -> dict[str, _Summary]:
    """Write one clip's entries, taking from `heard` up to and including its end."""
    spans, speech = [], []
    frames: list[list[int]] = [[] for _ in keys]
    with ExitStack() as stack:
        writers = [stack.enter_context(cache.write(key)) for key in keys]
        while isinstance(item := next(heard), Heard):
            spans.append([int(hop) / HOPS_PER_SECOND for hop in item.window.positions[[0, -1]]])
            speech.append(item.window.speech_seconds)
            for append, counts, features in zip(writers, frames, item.features, strict=True):
                counts.append(row_count(features))
                append(features)
        if item.error:
            raise AudioError(item.error)
        if source_signature(clip.utterance.path) != clip.fingerprint.signature:
            raise AudioError("the file changed while it was being read")
        summaries = [_Summary(item.seconds, item.notes, spans, speech, counts) for counts in frames]
        for append, summary in zip(writers, summaries, strict=True):
            append({"summary": np.frombuffer(json.dumps(summary).encode(), np.uint8)})
    return dict(zip(keys, summaries, strict=True))
