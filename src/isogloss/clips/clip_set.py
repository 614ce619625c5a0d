"""The clips of a corpus that can be used, with an account of the rows that cannot."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import batched, chain, groupby
from operator import attrgetter
from typing import NamedTuple, Self

from isogloss.audio.decode import AudioFile
from isogloss.audio.sources import open_binary, source_signature
from isogloss.audio.windows import Analysis
from isogloss.clips.clip import Clip
from isogloss.clips.copies import copied_pairs
from isogloss.clips.extraction import extract
from isogloss.core.errors import AudioError, CorpusError, listing
from isogloss.core.result import MIN_SPEECH_SECONDS
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import original_id, speaker_basis, speaker_of
from isogloss.frontends.sources import Sources
from isogloss.runtime.files import digest, make_key
from isogloss.runtime.run import Run, start_run
from isogloss.runtime.workers import Workers
from isogloss.voices.left_out import LeftOut

log = logging.getLogger("isogloss")

_MAX_UNREADABLE = 0.2  # beyond this share, the corpus is more likely misplaced than damaged
_ROUNDING = 0.06  # seconds
_UNLABELLED, _EMPTY = "no dialect label", "no tokens"
_WITHOUT_IDS = {
    "voices": "{count} recordings have no speaker id. They hold about {groups} voices, inferred, "
    "which stand in for the speakers.",
    "programmes": "{count} lines have no speaker id. Their ids show {groups} programmes, which "
    "stand in for the speakers. Anyone who speaks in several still flatters the figures.",
    "recordings": "{count} recordings have no speaker id, so each counts as a speaker of its own. "
    "If anyone speaks in several, the figures are too good: they reward recognising the voice.",
}


class Skipped(NamedTuple):
    """A row of a corpus that was left out, and why."""

    utterance: Utterance
    reason: str
    unreadable: bool = False

    def __str__(self) -> str:
        name, where = self.utterance.id, self.utterance.path or self.utterance.dialect
        return f"{name} ({where}): {self.reason}" if where else f"{name}: {self.reason}"

    def to_dict(self) -> dict[str, object]:
        utterance = self.utterance
        columns = {"columns": utterance.details()} if utterance.columns else {}
        return {"id": utterance.id, "path": utterance.path, "reason": self.reason, **columns}


@dataclass(frozen=True)
class ClipSet:
    """Clips in the order of their content, so that a corpus's layout changes nothing.

    That order is as good as random: the first few of any group are a fair sample of it.
    """

    clips: list[Clip]
    skipped: list[Skipped]
    run: Run

    @classmethod
    def open(
        cls, utterances: Iterable[Utterance], sources: Sources, run: Run, need_labels: bool = True
    ) -> Self:
        """Hash each file and read its header, so that bad files are known before the long work."""
        utterances = list(utterances)
        skipped = [Skipped(u, _UNLABELLED) for u in utterances if need_labels and not u.dialect]
        wanted = [u for u in utterances if u.dialect or not need_labels]
        sources.check(wanted)
        paths = list(dict.fromkeys(u.path for u in wanted if u.path)) if sources.audio else []
        opened = run.workers.stage("Checking files", _open_files, list(batched(paths, 32)))
        files = dict(zip(paths, chain.from_iterable(opened), strict=True))
        clips = []
        for utterance in wanted:
            file = files.get(utterance.path)
            if lacking := sources.lacking(utterance):
                skipped.append(Skipped(utterance, lacking))
            elif isinstance(file, AudioError):
                skipped.append(Skipped(utterance, str(file), unreadable=True))
            else:
                clips.append(_in_file(utterance, file) if file else _of_tokens(utterance, sources))
        found = cls(sorted(clips, key=attrgetter("content")), skipped, run)
        found._refuse_if_misplaced()
        return found

    @property
    def utterances(self) -> list[Utterance]:
        return [clip.utterance for clip in self.clips]

    @property
    def left_out(self) -> LeftOut:
        """What extraction found to be other than the clips' main voices."""
        return LeftOut.total(clip.left_out for clip in self.clips)

    def without(self, reasons: Mapping[int, str]) -> Self:
        """The set without the clips at some positions, each skipped for its reason."""
        clips = [clip for i, clip in enumerate(self.clips) if i not in reasons]
        skipped = [Skipped(self.clips[i].utterance, reasons[i]) for i in sorted(reasons)]
        return replace(self, clips=clips, skipped=self.skipped + skipped)

    def without_repeats(self) -> Self:
        """The set with the same bytes only once, lest they stand on both sides of a split."""
        reasons: dict[int, str] = {}
        for _, group in groupby(range(len(self.clips)), lambda i: self.clips[i].content):
            rows = list(group)
            first = self.clips[rows[0]]
            what, stand = ("audio", "stands") if first.header else ("id and tokens", "stand")
            if len({self.clips[i].utterance.dialect for i in rows}) > 1:
                reasons |= dict.fromkeys(
                    rows, f"the same {what} also {stand} under another dialect"
                )
            else:
                reasons |= dict.fromkeys(rows[1:], f"the same {what} as {first.utterance.id}")
        return self.without(reasons)

    def without_copies(self) -> Self:
        """The set without copies that have another speaker's id. The clips need fingerprints."""
        utterances, reasons = self.utterances, {}
        for i, j in copied_pairs(self.clips, self.run):
            first, second = utterances[i], utterances[j]
            if first.dialect != second.dialect:
                reasons[i] = f"a copy of {second.id}, which stands under another dialect"
                reasons[j] = f"a copy of {first.id}, which stands under another dialect"
            elif speaker_of(first) != speaker_of(second):
                reasons.setdefault(j, f"a copy of {first.id}")
        return self.without(reasons)

    def extracted(self, sources: Sources, analysis: Analysis) -> Self:
        """The clips that have enough speech, with their features. Raises if none has."""
        results = extract("Extracting features", self.clips, sources, analysis, self.run)
        found = self.with_results(results)
        if not found.clips:
            reasons = listing(map(str, found.skipped))
            raise CorpusError(f"No recording has enough speech to score.{reasons}")
        return found

    def with_results(self, results: Sequence[Clip | AudioError]) -> Self:
        """Each clip's result of extraction in its place, if that has enough speech."""
        clips, skipped = [], []
        for clip, result in zip(self.clips, results, strict=True):
            if isinstance(result, AudioError):
                skipped.append(Skipped(clip.utterance, str(result), unreadable=True))
            elif result.speech_seconds >= MIN_SPEECH_SECONDS:
                clips.append(result)
            else:
                reason = "too little speech" if result.speech_seconds else "no speech"
                skipped.append(Skipped(clip.utterance, reason if clip.header else _EMPTY))
        return replace(self, clips=clips, skipped=self.skipped + skipped)

    def report(self, measuring: bool = True) -> None:
        """Tell the user what was left out and, if `measuring`, what the figures will mean."""
        self._refuse_if_misplaced()
        if skipped := self.skipped:
            total = len(self.clips) + len(skipped)
            text = listing(
                (str(x) for x in skipped if x.reason not in (_UNLABELLED, _EMPTY)), total
            )
            for reason in (_UNLABELLED, _EMPTY):  # published corpora have these without end
                text += listing(str(row) for row in skipped if row.reason == reason)
            log.warning(f"Skipped {len(skipped)} of {total} rows:{text}")
        if notes := [f"{clip.utterance.path}: {x}" for clip in self.clips for x in clip.notes]:
            log.warning(f"Used what could be read of these:{listing(notes)}")
        if measuring and (nameless := [u for u in self.utterances if not u.speaker]):
            sizes = {"count": len(nameless), "groups": len(set(map(speaker_of, nameless)))}
            log.warning(_WITHOUT_IDS[speaker_basis(nameless)].format(**sizes))

    def _refuse_if_misplaced(self) -> None:
        failed = [str(row) for row in self.skipped if row.unreadable]
        total = len(self.clips) + sum(row.reason != _UNLABELLED for row in self.skipped)
        if len(failed) > _MAX_UNREADABLE * total:
            raise CorpusError(
                f"{len(failed)} of {total} recordings cannot be read. Is the corpus where its "
                "manifest says? Relative paths start from the manifest's folder, and "
                "--audio-folder names another." + listing(failed, 5)
            )


@contextmanager
def open_clips(
    utterances: Iterable[Utterance], sources: Sources, workers: Workers, need_labels: bool = True
) -> Iterator[ClipSet]:
    """Begin work on a corpus: start a run that suits it, and give its clips without repeats."""
    utterances = list(utterances)
    with start_run(workers, len(utterances), sources.files_per_process) as run:
        yield ClipSet.open(utterances, sources, run, need_labels).without_repeats()


def _open_files(paths: Sequence[str]) -> list[Clip | AudioError]:
    clips: list[Clip | AudioError] = []
    for path in paths:
        try:
            signature = source_signature(path)
            with open_binary(path) as file, AudioFile(path, file) as audio:
                clips.append(Clip(Utterance("", path), digest(file), signature, audio.header()))
        except AudioError as error:
            clips.append(AudioError(str(error)))
    return clips


def _in_file(utterance: Utterance, file: Clip) -> Clip:
    """Toolkits spell out "all of it" as a rounded duration and channel 0. That is undone."""
    seconds, channels = file.header or (0, 0)
    if seconds and utterance.end is not None and abs(utterance.end - seconds) < _ROUNDING:
        utterance = utterance._replace(end=None)
    if channels == 1 and utterance.channel == 0:
        utterance = utterance._replace(channel=None)
    return Clip(utterance, file.digest, file.signature, file.header)


def _of_tokens(utterance: Utterance, sources: Sources) -> Clip:
    """Two people may say the same short thing, so the id is part of what it is known by."""
    texts = [stream.text for name in sources.stream_names if (stream := utterance.stream(name))]
    return Clip(utterance, make_key(original_id(utterance), texts))
