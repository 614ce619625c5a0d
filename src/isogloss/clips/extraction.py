"""Runs front ends over clips, through the cache."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain, groupby

import av
import numpy as np

from isogloss.audio.degrade import degrade, restyle
from isogloss.audio.sources import source_signature
from isogloss.audio.windows import Analysis, End, Step
from isogloss.clips.clip import Clip, Features
from isogloss.clips.summary import Summary, WindowLog
from isogloss.core.errors import AudioError
from isogloss.core.utterance import Utterance
from isogloss.frontends.base import Identity
from isogloss.frontends.sources import Sources, WindowFeatures
from isogloss.runtime.cache import Cache, MissingEntry
from isogloss.runtime.files import make_key
from isogloss.runtime.run import Run
from isogloss.runtime.workers import shards_by_file
from isogloss.voices.reader import Reader

# Raise it with any change to what decoding, windowing, degrading or a front end gives.
REVISION = 4
_FILES_AT_A_TIME = 4
_NEXT_TO_NOTHING = 0.5  # seconds left out of a clip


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
            steps = ((clips[i].utterance, step) for i in rows for step in self.steps(clips[i]))
            extracted = chain.from_iterable(map(users.extract, batched(steps, users.batch)))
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
                features[identity] = summary.features(key)
                seconds = round(float(features[identity].speech.sum()), 2)
                clip = summary.describe(clip)
            for stream in sources.streams:
                features[stream.identity] = Features.holding(stream.read(clip.utterance), seconds)
            return replace(clip, features=features, transplant=None)

        return [errors.get(i) or with_features(clip, keys[i]) for i, clip in enumerate(clips)]

    def _analysis_of(self, clip: Clip) -> Analysis:
        """The network need not hear a copy or an excerpt if it left nothing out of the whole."""
        if (clip.degradation or clip.excerpt) and clip.left_out.seconds < _NEXT_TO_NOTHING:
            return self.analysis._replace(detector="energy")
        return self.analysis

    def _key(self, clip: Clip, source: Identity) -> str:
        analysis = self._analysis_of(clip)
        return make_key(REVISION, av.__version__, clip.content, clip.degradation, analysis, source)

    def _look_up(self, key: str) -> Summary | None:
        try:
            (last,) = deque(self.cache.read(key), maxlen=1)  # all of it, to find any damage now
        except MissingEntry:
            return None
        return Summary.of_record(last)

    def steps(self, clip: Clip) -> Iterator[Step]:
        """The clip's windows, through its channel if it is a copy, and its end."""
        steps = self.reader.steps(clip.utterance, self._analysis_of(clip))
        if not clip.degradation:
            return steps
        random = np.random.default_rng(int(make_key(clip.content[:4], clip.degradation), 16))
        channel = clip.transplant or degrade
        return (
            step
            if isinstance(step, End)
            else (restyle if clip.is_restyled(i) else channel)(step, random)
            for i, step in enumerate(steps)
        )

    def _store(
        self,
        clip: Clip,
        keys: dict[Identity, str],
        extracted: Iterator[tuple[Utterance, WindowFeatures | End]],
    ) -> dict[str, Summary]:
        """Write one clip's entries, taking from `extracted` up to and including its end."""
        log = WindowLog()
        with ExitStack() as stack:
            writers = {own: stack.enter_context(self.cache.write(key)) for own, key in keys.items()}
            while not isinstance(item := next(extracted)[1], End):
                log.add(item)
                for identity, features in item.features.items():
                    writers[identity](features)
            if item.error:
                raise AudioError(item.error)
            if source_signature(clip.utterance.path) != clip.signature:
                raise AudioError("the file changed while it was being read")
            summaries = log.summaries(item, keys)
            for identity, summary in summaries.items():
                writers[identity](summary.record())
        return {keys[identity]: summary for identity, summary in summaries.items()}


type Work[T] = Callable[[Extractor, list[Clip]], Sequence[T]]
"""A picklable function that gives one result for each of a few clips."""


def map_clips[T](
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


def _work_on_shard[T](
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
