"""From a corpus to everything that training reads: checked, extracted and labelled."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from isogloss.audio.survey import WIDE_RATE
from isogloss.audio.windows import Analysis
from isogloss.auditing.confounds import cached_sketch, channel_sample
from isogloss.clips.analysis import choose_analysis
from isogloss.clips.clip import TRANSPLANTED, Clip
from isogloss.clips.clip_set import ClipSet, Skipped
from isogloss.clips.copies import with_fingerprints
from isogloss.clips.extraction import Extractor, extract, map_clips
from isogloss.clips.speakers import with_groups, with_voiceprints
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError, CorpusError, if_weights_are_missing, listing
from isogloss.core.options import TrainOptions
from isogloss.core.result import MIN_SPEECH_SECONDS
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import NO_LABELS, speaker_of
from isogloss.frontends.base import Source
from isogloss.frontends.encoder import Encoder
from isogloss.frontends.sources import Sources
from isogloss.model.provenance import Provenance
from isogloss.systems.data import CopyPair
from isogloss.systems.spec import Spec
from isogloss.training.excerpts import excerpt_of
from isogloss.training.heard import heard_by, heard_speakers, require_unheard
from isogloss.training.sites import telling_sites, transplanted

MAX_LABELS = 500
_MAX_EXCERPTS = 1000
_WITHOUT_DOWNLOAD = (
    "These systems need no download: gmm-svm, gmm, kld-gmm and gmm-ubm. "
    "Or copy the checkpoint to a folder and pass --system encoder:model=FOLDER."
)

_Extracted = tuple[Clip | AudioError, list[Clip]]
"""A clip with its features, and its copies and excerpt."""


@dataclass(frozen=True)
class Dataset:
    """The recordings, degraded copies, excerpts and transplants. Arrays have a value for each.

    After them, in the same order, come any that were set aside as examples of other dialects.
    """

    clips: list[Clip]
    labels: tuple[str, ...]
    analysis: Analysis
    sources: dict[Spec, Source]  # prepared; by the spec with its swept option unset
    skipped: tuple[Skipped, ...]
    finetuned_on: Provenance | None = None  # what a fine-tuned encoder among the sources heard
    heard_speakers: frozenset[str] = frozenset()  # by that encoder

    @cached_property
    def copies(self) -> Array:
        """Which degraded copy each clip is, or 0."""
        return np.array([clip.copy for clip in self.clips])

    @cached_property
    def transplants(self) -> Array:
        """A mask of the copies that were moved to a dialect's site."""
        return np.asarray(self.copies == TRANSPLANTED)

    @cached_property
    def excerpts(self) -> Array:
        """A mask of the short excerpts."""
        return np.array([clip.excerpt for clip in self.clips])

    @cached_property
    def whole(self) -> Array:
        """A mask of the recordings as they are."""
        return np.asarray((self.copies == 0) & ~self.excerpts)

    @cached_property
    def truth(self) -> Array:
        """Each clip's position in `labels`, or their number if it was set aside."""
        position = {label: i for i, label in enumerate(self.labels)}
        return np.array(
            [position.get(x.utterance.dialect or "", len(position)) for x in self.clips]
        )

    @cached_property
    def known(self) -> Array:
        """A mask of the clips in one of the `labels`."""
        return np.asarray(self.truth < len(self.labels))

    @cached_property
    def heard(self) -> Array:
        """A mask of the clips that are never held out, since the encoder heard their speakers."""
        return np.array([speaker_of(x.utterance) in self.heard_speakers for x in self.clips])

    def copy_pairs(self) -> list[CopyPair]:
        """Each degraded copy, with the recording that it was made of."""
        names = [clip.utterance.id for clip in self.clips]
        originals = {names[i]: i for i in np.flatnonzero(self.whole).tolist()}
        return [
            CopyPair(originals[names[i]], i, [x.is_restyled(k) for k in range(len(x.speech))])
            for i, x in enumerate(self.clips)
            if x.copy
        ]

    @cached_property
    def speakers(self) -> Array:
        """Each clip's speaker, numbered in order of appearance."""
        numbers: dict[str, int] = {}
        names = (speaker_of(clip.utterance) for clip in self.clips)
        return np.array([numbers.setdefault(name, len(numbers)) for name in names])

    @property
    def recordings(self) -> list[Clip]:
        return list(compress(self.clips, self.whole))

    def subset(self, mask: Array) -> Dataset:
        return replace(self, clips=list(compress(self.clips, mask)))


def build_dataset(
    clips: ClipSet,
    labels: tuple[str, ...],
    specs: Sequence[Spec],
    options: TrainOptions,
    least_speakers: int,
    set_aside: Sequence[Utterance] = (),
) -> Dataset:
    """Extract all that `specs` train on. What can be found wrong without that is raised first."""
    check_classes(clips.utterances, least_speakers, labels, clips.skipped)
    by_spec = {spec.with_swept(None): spec.source() for spec in specs}
    sources = Sources.of(by_spec.values())
    sources.refuse_audio_options(
        band=options.band != "auto", window=options.window, detector=options.detector != "auto"
    )
    with if_weights_are_missing(_WITHOUT_DOWNLOAD):
        for source in by_spec.values():
            source.prepare(clips.run.workers.device)
    record = heard_by(x.checkpoint for x in by_spec.values() if isinstance(x, Encoder))
    from_hub = record is not None or any(source.commit for source in by_spec.values())
    analysis = choose_analysis(clips, options, from_hub) if sources.audio else Analysis(WIDE_RATE)

    copy_sources = [
        Sources.of(source for spec, source in by_spec.items() if spec.options.augment >= copy)
        for copy in range(1, 1 + max(spec.options.augment for spec in specs))
    ]
    # An excerpt of audio would keep all the tokens of its streams.
    excerpted = [] if sources.audio and sources.streams else clips.clips[:_MAX_EXCERPTS]
    sketched = channel_sample(clips.clips) if options.audit and sources.audio else []
    marked = with_voiceprints(with_fingerprints(sources), clips)
    work = _Variants(
        sources, marked, copy_sources, _contents(excerpted), _contents(sketched), options.seed
    )
    results = map_clips("Extracting features", work, clips.clips, sources, analysis, clips.run)
    clips = clips.with_results([original for original, _ in results]).without_copies()
    clips = with_groups(clips, least_speakers)
    check_classes(clips.utterances, least_speakers, labels, clips.skipped)
    clips.report()
    everything = _with_variants(clips, results)
    if any(spec.system().ignores_channel for spec in specs):
        copies = transplanted(
            clips.clips, telling_sites(clips.clips, analysis, clips.run), options.seed
        )
        copied = extract("Trading channels", copies, sources, analysis, clips.run)
        everything += [x for x in copied if isinstance(x, Clip) and _has_speech(x)]

    # Nobody asked for these rows to be read, so whatever is wrong with them goes unreported.
    others = _open_others(set_aside, clips, sources)
    if others.clips:
        marked = with_voiceprints(with_fingerprints(sources), others)
        excerpts = _contents(others.clips[: len(excerpted)])
        work = _Variants(sources, marked, copy_sources, excerpts, frozenset(), options.seed)
        results = map_clips("Other dialects", work, others.clips, sources, analysis, clips.run)
        others = others.with_results([original for original, _ in results])
        everything += _with_variants(with_groups(others), results)
    data = Dataset(everything, labels, analysis, by_spec, tuple(clips.skipped), record)
    if record is None:
        return data
    heard = heard_speakers(record, data.recordings, clips.run)
    require_unheard(clips.clips, heard, labels)
    return replace(data, heard_speakers=heard)


def _open_others(rows: Sequence[Utterance], known: ClipSet, sources: Sources) -> ClipSet:
    """The rows that can be read, and that do not repeat a `known` clip."""
    try:
        others = ClipSet.open(rows, sources, known.run).without_repeats()
    except CorpusError:
        return ClipSet([], [], known.run)
    taken = _contents(known.clips)
    return replace(others, clips=[clip for clip in others.clips if clip.content not in taken])


def _with_variants(clips: ClipSet, results: Sequence[_Extracted]) -> list[Clip]:
    """The clips, then their copies and their excerpts among `results`."""
    groups = {clip.content: clip.utterance.group for clip in clips.clips}
    derived = [
        replace(x, utterance=x.utterance._replace(group=groups[clip.content]))
        for clip, own in results
        if isinstance(clip, Clip) and clip.content in groups
        for x in own
    ]
    derived.sort(key=lambda clip: (clip.excerpt, clip.copy))
    return clips.clips + derived


def _contents(clips: Sequence[Clip]) -> frozenset[object]:
    return frozenset(clip.content for clip in clips)


@dataclass(frozen=True)
class _Variants:
    """Makes all that training wants of a few recordings while their files are open."""

    sources: Sources
    marked: Sources  # the same, with those that tell copies and voices
    copy_sources: list[Sources]  # those that train on each degraded copy
    excerpted: frozenset[object]  # the contents of the clips that get an excerpt
    sketched: frozenset[object]  # and of those that the channel check will ask for
    seed: int

    def __call__(self, extractor: Extractor, clips: list[Clip]) -> list[_Extracted]:
        originals = extractor.extract(self.marked, clips)
        usable = {i: x for i, x in enumerate(originals) if isinstance(x, Clip) and _has_speech(x)}
        derived = defaultdict(list)
        voices = {i: replace(x, utterance=x.main_voice) for i, x in usable.items()}

        def derive(sources: Sources, variants: dict[int, Clip]) -> None:
            for i, x in zip(
                variants, extractor.extract(sources, list(variants.values())), strict=True
            ):
                if isinstance(x, Clip) and _has_speech(x):
                    derived[i].append(x)

        for number, sources in enumerate(self.copy_sources, 1):
            derive(
                sources, {i: replace(x, degradation=(self.seed, number)) for i, x in voices.items()}
            )
        for clip in usable.values():
            if clip.content in self.sketched:
                cached_sketch(extractor, clip)
        excerpts = {
            i: excerpt_of(x, self.seed)
            for i, x in voices.items()
            if usable[i].content in self.excerpted
        }
        derive(self.sources, {i: excerpt for i, excerpt in excerpts.items() if excerpt})
        return [(original, derived[i]) for i, original in enumerate(originals)]


def _has_speech(clip: Clip) -> bool:
    return clip.speech_seconds >= MIN_SPEECH_SECONDS


def check_classes(
    utterances: Sequence[Utterance],
    least_speakers: int,
    labels: tuple[str, ...] | None = None,
    skipped: Sequence[Skipped] = (),
) -> tuple[str, ...]:
    """The labels, if there are at least two and each has enough speakers."""
    speakers = defaultdict(set)
    for utterance in utterances:
        if utterance.dialect:
            speakers[utterance.dialect].add(speaker_of(utterance))
    labels = labels or tuple(sorted(speakers))
    if not labels:
        raise CorpusError(NO_LABELS)
    if len(labels) == 1:
        raise CorpusError(f"The corpus has only one dialect, {labels[0]!r}. It needs two or more.")
    few = [f"{x}: {len(speakers[x])}" for x in labels if len(speakers[x]) < least_speakers]
    if few:
        lost = f"\nThese rows were skipped:{listing(map(str, skipped))}" if skipped else ""
        raise CorpusError(
            f"Each dialect needs at least {least_speakers} speakers, so that some can be held "
            f"out. Add speakers to these, or drop them with --min-speakers:{listing(few)}{lost}"
        )
    if len(labels) > MAX_LABELS:
        raise CorpusError(f"The corpus has {len(labels)} dialects; the limit is {MAX_LABELS}.")
    return labels
