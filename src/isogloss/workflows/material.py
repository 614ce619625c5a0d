"""From a corpus to everything that training reads: checked, extracted and labelled."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from isogloss.audio.survey import NARROW_RATE, WIDE_RATE, survey
from isogloss.audio.windows import Analysis
from isogloss.core.arrays import Array
from isogloss.core.errors import (
    AudioError,
    CorpusError,
    OptionError,
    if_weights_are_missing,
    listing,
)
from isogloss.core.options import MIN_WINDOW, TrainOptions
from isogloss.core.result import MIN_SPEECH_SECONDS
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import speaker_of
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.extraction import Clip, Extracted, extract, fingerprints
from isogloss.frontends.given import AUDIO, Needs
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.systems.spec import Spec
from isogloss.workflows.copies import copied_pairs, with_fingerprinter
from isogloss.workflows.short_cuts import excerpts_of_audio, excerpts_of_tokens

log = logging.getLogger("isogloss")

_MAX_UNREADABLE = 0.2  # beyond this share, the corpus is more likely misplaced than damaged
_SURVEYED, _NARROW_SHARE = 60, 0.25
_WINDOWS = (MIN_WINDOW, 5, 10)  # seconds; few, so that similar corpora share cached features
MAX_LABELS = 500

_UNLABELLED, _EMPTY = "no dialect label", "no tokens"
NO_LABELS = (
    "The corpus has no dialect labels. A manifest needs a `dialect` column (or name yours with "
    "--dialect-column); a folder needs a subfolder for each dialect."
)
_WITHOUT_DOWNLOAD = (
    "These systems need no download: gmm-svm, gmm, kld-gmm and gmm-ubm. "
    "Or copy the checkpoint to a folder and pass --system encoder:model=FOLDER."
)
NO_SPEAKERS = (
    "{count} recordings have no speaker id, so each counts as a speaker of its own. If anyone "
    "speaks in several, the figures are too good: they reward recognising the voice."
)


class Skipped(NamedTuple):
    utterance: Utterance
    reason: str
    unreadable: bool = False

    def __str__(self) -> str:
        where = self.utterance.path or self.utterance.dialect
        return f"{self.utterance.id}{f' ({where})' * bool(where)}: {self.reason}"

    def to_dict(self) -> dict[str, str]:
        return {"id": self.utterance.id, "path": self.utterance.path, "reason": self.reason}


class Row(NamedTuple):
    extracted: Extracted
    copy: int = 0  # from 1 for degraded copies
    excerpt: bool = False  # a short cut, used only to learn how duration matters

    @property
    def utterance(self) -> Utterance:
        return self.extracted.clip.utterance


@dataclass(frozen=True)
class Material:
    """Rows in an order set by their content, so that the corpus's layout changes nothing."""

    rows: list[Row]
    labels: tuple[str, ...]
    analysis: Analysis
    front_ends: dict[Spec, FrontEnd]  # prepared; by the spec with its swept option unset
    skipped: tuple[Skipped, ...]

    def column(self, field: str) -> Array:
        return np.array([getattr(row, field) for row in self.rows])

    @cached_property
    def whole(self) -> Array:
        """A mask of the recordings as they are."""
        return np.asarray((self.column("copy") == 0) & ~self.column("excerpt"))

    @cached_property
    def truth(self) -> Array:
        position = {label: i for i, label in enumerate(self.labels)}
        return np.array([position[row.utterance.dialect or ""] for row in self.rows])

    @cached_property
    def speakers(self) -> Array:
        numbers: dict[str, int] = {}
        names = (speaker_of(row.utterance) for row in self.rows)
        return np.array([numbers.setdefault(name, len(numbers)) for name in names])

    @cached_property
    def seconds(self) -> Array:
        """Of speech."""
        return np.array([row.extracted.speech_seconds for row in self.rows])

    def subset(self, mask: Array) -> "Material":
        return replace(self, rows=[row for row, keep in zip(self.rows, mask, strict=True) if keep])


def gather(
    utterances: Iterable[Utterance],
    specs: Sequence[Spec],
    options: TrainOptions,
    least_speakers: int,
    cache: Cache,
    workers: Workers,
) -> Material:
    """Whatever can be known to be wrong without the long work is raised before it."""
    utterances = list(utterances)
    labels = check_classes(utterances, least_speakers)
    front_ends = {spec.with_swept(None): spec.front_end() for spec in specs}
    needs = Needs.of(front_ends.values())
    clips, skipped = usable_clips(utterances, workers, needs)
    check_classes([clip.utterance for clip in clips], least_speakers, labels, skipped)
    with if_weights_are_missing(_WITHOUT_DOWNLOAD):
        for front_end in front_ends.values():
            front_end.prepare(workers.device)
    if not needs.audio and (options.window or options.band != "auto"):
        raise OptionError("band and window are for audio, and these systems read only tokens.")
    analysis = choose_analysis(clips, options, workers) if needs.audio else Analysis(WIDE_RATE)

    first = with_fingerprinter(list(front_ends.values()))
    recordings, lost = with_speech(clips, extract(clips, first, analysis, cache, workers))
    recordings, copied = without_copies(recordings, cache, workers)
    skipped += lost + copied
    check_classes([r.clip.utterance for r in recordings], least_speakers, labels, skipped)
    report(recordings, skipped, len(utterances))

    rows = [Row(recording) for recording in recordings]

    def derive(stage: str, clips: list[Clip], users: list[FrontEnd], copy: int) -> None:
        kept, _ = with_speech(clips, extract(clips, users, analysis, cache, workers, stage))
        rows.extend(Row(result, copy, excerpt=not copy) for result in kept)

    for copy in range(1, max(spec.options.augment for spec in specs) + 1):
        copies = [r.clip._replace(degradation=(options.seed, copy)) for r in recordings]
        users = [front for spec, front in front_ends.items() if spec.options.augment >= copy]
        derive("Simulating channels", copies, users, copy)
    if not (needs.audio and needs.streams):  # an excerpt of audio would keep all its tokens
        excerpts = (excerpts_of_audio if needs.audio else excerpts_of_tokens)(
            recordings, options.seed
        )
        derive("Short excerpts", excerpts, list(front_ends.values()), 0)
    return Material(rows, labels, analysis, front_ends, tuple(skipped))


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


def open_clips(
    utterances: Sequence[Utterance], workers: Workers, needs: Needs, need_labels: bool = True
) -> tuple[list[Clip], list[Skipped]]:
    """The utterances that have what is needed, in the order of their content."""
    skipped = [Skipped(u, _UNLABELLED) for u in utterances if need_labels and not u.dialect]
    wanted = [u for u in utterances if u.dialect or not need_labels]
    needs.check(wanted)
    found = fingerprints([u.path for u in wanted if u.path and needs.audio], workers)
    clips = []
    for utterance in wanted:
        fingerprint = found.get(utterance.path)
        if lacking := needs.lacking(utterance):
            skipped.append(Skipped(utterance, lacking))
        elif isinstance(fingerprint, AudioError):
            skipped.append(Skipped(utterance, str(fingerprint), unreadable=True))
        elif fingerprint:
            clips.append(Clip.of(utterance, fingerprint))
        else:
            clips.append(Clip.of_tokens(utterance, needs.streams))
    _refuse_if_misplaced(skipped, len(wanted))
    return sorted(clips, key=attrgetter("content")), skipped


def usable_clips(
    utterances: Sequence[Utterance],
    workers: Workers,
    needs: Needs = AUDIO,
    need_labels: bool = True,
) -> tuple[list[Clip], list[Skipped]]:
    """The same, with each only once."""
    opened, skipped = open_clips(utterances, workers, needs, need_labels)
    what = "audio" if needs.audio else "id and tokens"
    clips = []
    # A copy on each side of a split would be tested on what it was trained on.
    for _, (first, *rest) in groupby(opened, attrgetter("content")):
        if all(clip.utterance.dialect == first.utterance.dialect for clip in rest):
            clips.append(first)
            skipped += [
                Skipped(c.utterance, f"the same {what} as {first.utterance.id}") for c in rest
            ]
        else:
            reason = (
                f"the same {what} also {'stands' if needs.audio else 'stand'} under another dialect"
            )
            skipped += [Skipped(clip.utterance, reason) for clip in (first, *rest)]
    return clips, skipped


def without_copies(
    recordings: Sequence[Extracted], cache: Cache, workers: Workers
) -> tuple[list[Extracted], list[Skipped]]:
    """Leave out copies under another speaker's id, which would end up on both sides of a split."""
    utterances, reasons = [recording.clip.utterance for recording in recordings], {}
    for i, j in copied_pairs(recordings, cache, workers):
        first, second = utterances[i], utterances[j]
        if first.dialect != second.dialect:
            reasons[i] = f"a copy of {second.id}, which stands under another dialect"
            reasons[j] = f"a copy of {first.id}, which stands under another dialect"
        elif speaker_of(first) != speaker_of(second):
            reasons.setdefault(j, f"a copy of {first.id}")
    kept = [recording for i, recording in enumerate(recordings) if i not in reasons]
    return kept, [Skipped(utterances[i], reasons[i]) for i in sorted(reasons)]


def _refuse_if_misplaced(skipped: Sequence[Skipped], total: int) -> None:
    failed = [str(row) for row in skipped if row.unreadable]
    if len(failed) > _MAX_UNREADABLE * total:
        raise CorpusError(
            f"{len(failed)} of {total} recordings cannot be read. Is the corpus where its "
            f"manifest says? Relative paths start from the manifest's folder.{listing(failed, 5)}"
        )


def with_speech(
    clips: Sequence[Clip], results: Sequence[Extracted | AudioError]
) -> tuple[list[Extracted], list[Skipped]]:
    kept, skipped = [], []
    for clip, result in zip(clips, results, strict=True):
        if isinstance(result, AudioError):
            skipped.append(Skipped(clip.utterance, str(result), unreadable=True))
        elif result.speech_seconds < MIN_SPEECH_SECONDS:
            reason = "too little speech" if result.speech_seconds else "no speech"
            skipped.append(
                Skipped(clip.utterance, reason if result.clip.fingerprint.signature else _EMPTY)
            )
        else:
            kept.append(result)
    return kept, skipped


def report(
    recordings: list[Extracted], skipped: list[Skipped], total: int, measuring: bool = True
) -> None:
    """Tell the user what was left out, and what the figures will mean."""
    _refuse_if_misplaced(skipped, total - sum(row.reason == _UNLABELLED for row in skipped))
    if skipped:
        # Published corpora have unlabelled and empty rows without end: those lists are cut short.
        common = [listing(str(r) for r in skipped if r.reason == x) for x in (_UNLABELLED, _EMPTY)]
        others = [str(row) for row in skipped if row.reason not in (_UNLABELLED, _EMPTY)]
        log.warning(
            f"Skipped {len(skipped)} of {total} rows:{listing(others, total)}{''.join(common)}"
        )
    if notes := [f"{r.clip.utterance.path}: {note}" for r in recordings for note in r.notes]:
        log.warning(f"Used what could be read of these:{listing(notes)}")
    if measuring and (count := sum(not r.clip.utterance.speaker for r in recordings)):
        log.warning(NO_SPEAKERS.format(count=count))


def choose_analysis(clips: list[Clip], options: TrainOptions, workers: Workers) -> Analysis:
    """From a sample of each dialect's recordings."""
    taken: Counter[str | None] = Counter()
    each = max(8, _SURVEYED // max(1, len({clip.utterance.dialect for clip in clips})))
    sample = []
    for utterance in (clip.utterance for clip in clips):  # in order of checksum, so at random
        taken[utterance.dialect] += 1
        if taken[utterance.dialect] <= each:
            sample.append(utterance)
    surveys = list(workers.map(survey, sample))

    # Narrow if many recordings are, or most of one dialect's: bandwidth is no sign of dialect.
    narrow = np.array([bool(found and found.narrowband) for found in surveys])
    dialects = np.array([utterance.dialect for utterance in sample])
    worst = max(narrow[dialects == dialect].mean() for dialect in taken)
    measured = narrow.mean() >= _NARROW_SHARE or worst > 0.5
    is_narrow = measured if options.band == "auto" else options.band == "narrow"

    # An encoder hears a long window differently from a short one. So a model that was trained on
    # short clips cuts long recordings into windows like those clips.
    usual = np.quantile([found.seconds for found in surveys if found] or [0], 0.75)
    window = options.window or next((w for w in _WINDOWS if usual <= 1.3 * w), _WINDOWS[-1])
    return Analysis(NARROW_RATE if is_narrow else WIDE_RATE, window)
