"""Runs front ends over clips, through the cache."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple, TypeVar

import av
import numpy as np

from isogloss.audio.degrade import degrade
from isogloss.audio.sources import source_signature
from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.steps import End, Reader, Step
from isogloss.audio.windows import Analysis
from isogloss.clips.clip import Clip, Features
from isogloss.core.errors import AudioError
from isogloss.core.options import MIN_WINDOW
from isogloss.core.utterance import Utterance
from isogloss.frontends.base import Identity, row_count
from isogloss.frontends.sources import Sources, WindowFeatures
from isogloss.runtime.cache import Cache, MissingEntry
from isogloss.runtime.files import make_key
from isogloss.runtime.run import Run
from isogloss.runtime.workers import batches, shards_by_file

T = TypeVar("T")

# Raise it with any change to what decoding, windowing, degrading or a front end gives.
REVISION = 1
_FILES_AT_A_TIME = 4


class _Summary(NamedTuple):
    """The last record of a cache entry."""

    seconds: float
    notes: Sequence[str]
    spans: list[list[float]]
    speech: list[float]
    frames: list[int]


@dataclass(frozen=True)
class Extractor:
    """Works on a few files, which stay open. So one decoding serves a clip and its copies."""

    analysis: Analysis
    cache: Cache
    reader: Reader

    def extract(self, sources: Sources, clips: Sequence[Clip]) -> list[Clip | AudioError]:
        """The clips with their features, from the cache where it has them."""
        front_ends = sources.distinct_front_ends
        keys = [{own: self._key(clip, own) for own in front_ends} for clip in clips]
        summaries = {key: self._look_up(key) for own in keys for key in own.values()}
        missing = [[own for own, key in each.items() if summaries[key] is None] for each in keys]
        errors = {}
        for needed, run in groupby(range(len(clips)), missing.__getitem__):
            if not needed:
                continue
            rows, users = list(run), Sources(tuple(front_ends[own] for own in needed))
            steps = ((clips[i].utterance, step) for i in rows for step in self._steps(clips[i]))
            extracted = chain.from_iterable(map(users.extract, batches(steps, users.batch)))
            for i in rows:
                try:
                    summaries |= self._store(clips[i], {x: keys[i][x] for x in needed}, extracted)
                except AudioError as error:
                    errors[i] = AudioError(str(error))

        def with_features(clip: Clip, own_keys: dict[Identity, str]) -> Clip:
            features, seconds = {}, sources.token_seconds(clip.utterance)
            for identity, key in own_keys.items():
                summary = summaries[key]
                assert summary is not None
                features[identity] = Features(
                    key, np.array(summary.speech), np.array(summary.frames, int)
                )
                seconds = round(sum(summary.speech), 2)
                spans = tuple((start, end) for start, end in summary.spans)
                clip = replace(
                    clip, seconds=summary.seconds, spans=spans, notes=tuple(summary.notes)
                )
            for stream in sources.streams:
                features[stream.identity] = Features.holding(stream.read(clip.utterance), seconds)
            return replace(clip, features=features)

        return [errors.get(i) or with_features(clip, keys[i]) for i, clip in enumerate(clips)]

    def _key(self, clip: Clip, source: Identity) -> str:
        return make_key(
            REVISION, av.__version__, clip.content, clip.degradation, self.analysis, source
        )

    def _look_up(self, key: str) -> _Summary | None:
        try:
            (last,) = deque(self.cache.read(key), maxlen=1)  # all of it, to find any damage now
        except MissingEntry:
            return None
        return _Summary(*json.loads(last["summary"].tobytes()))

    def _steps(self, clip: Clip) -> Iterator[Step]:
        if not clip.degradation:
            return self.reader.steps(clip.utterance, self.analysis)
        random = np.random.default_rng(int(make_key(clip.content, clip.degradation), 16))
        # Shorter windows too, so that short recordings are nothing new to a model.
        seconds = int(random.integers(MIN_WINDOW, self.analysis.window + 1))
        steps = self.reader.steps(clip.utterance, self.analysis._replace(window=seconds))
        return (step if isinstance(step, End) else degrade(step, random) for step in steps)

    def _store(
        self,
        clip: Clip,
        keys: dict[Identity, str],
        extracted: Iterator[tuple[Utterance, WindowFeatures | End]],
    ) -> dict[str, _Summary]:
        """Write one clip's entries, taking from `extracted` up to and including its end."""
        spans, speech = [], []
        frames: dict[Identity, list[int]] = {identity: [] for identity in keys}
        with ExitStack() as stack:
            writers = {own: stack.enter_context(self.cache.write(key)) for own, key in keys.items()}
            while not isinstance(item := next(extracted)[1], End):
                assert item.window is not None
                spans.append((item.window.positions[[0, -1]] / HOPS_PER_SECOND).tolist())
                speech.append(item.speech_seconds)
                for identity, features in item.features.items():
                    frames[identity].append(row_count(features))
                    writers[identity](features)
            if item.error:
                raise AudioError(item.error)
            if source_signature(clip.utterance.path) != clip.signature:
                raise AudioError("the file changed while it was being read")
            summaries = {}
            for identity, key in keys.items():
                summaries[key] = _Summary(
                    item.seconds or 0, item.notes, spans, speech, frames[identity]
                )
                text = json.dumps(summaries[key]).encode()
                writers[identity]({"summary": np.frombuffer(text, np.uint8)})
        return summaries


Work = Callable[[Extractor, list[Clip]], Sequence[T]]
"""A picklable function that gives one result for each of a few clips."""


def map_clips(
    stage: str, work: Work[T], clips: Sequence[Clip], sources: Sources, analysis: Analysis, run: Run
) -> list[T]:
    """Run `work` on the workers, file by file. The results are in the order of `clips`."""
    order = sorted(range(len(clips)), key=lambda i: (clips[i].utterance.path, clips[i].content))
    size = max(_FILES_AT_A_TIME, sources.batch // 2)
    # Handing a shard to another process costs about as much as the cepstra of a short clip.
    cheap = run.workers.remote and 100 < sources.files_per_process < math.inf
    ordered = [clips[i] for i in order]
    shards = shards_by_file(
        ordered, [c.utterance.path for c in ordered], 8 * size if cheap else size
    )
    done = run.workers.stage(
        stage, partial(_work_on_shard, work, analysis, run.cache, size), shards
    )
    results = dict(zip(order, chain.from_iterable(done), strict=True))
    return [results[i] for i in range(len(clips))]


def _work_on_shard(
    work: Work[T], analysis: Analysis, cache: Cache, size: int, clips: list[Clip]
) -> list[T]:
    with Reader(open_files=_FILES_AT_A_TIME) as reader:
        extractor = Extractor(analysis, cache, reader)
        groups = shards_by_file(clips, [clip.utterance.path for clip in clips], size)
        return [result for group in groups for result in work(extractor, group)]


def extract(
    stage: str, clips: Sequence[Clip], sources: Sources, analysis: Analysis, run: Run
) -> list[Clip | AudioError]:
    """The clips with their features from `sources`, in their order."""
    return map_clips(stage, partial(_extract, sources), clips, sources, analysis, run)


def _extract(sources: Sources, extractor: Extractor, clips: list[Clip]) -> list[Clip | AudioError]:
    return extractor.extract(sources, clips)
