"""Checking a corpus for what would make any figure from it misleading."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from isogloss.audio.sketch import Sketch
from isogloss.audio.survey import NARROW_RATE
from isogloss.audio.windows import Analysis
from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import original_id, speaker_of
from isogloss.frontends.extraction import Clip, Extracted, extract
from isogloss.frontends.fingerprint import Fingerprinter
from isogloss.frontends.given import AUDIO, Needs
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.workflows import confounds
from isogloss.workflows.arguments import CorpusLike, as_corpus, running
from isogloss.workflows.confounds import ENOUGH_SPEAKERS
from isogloss.workflows.copies import copied_pairs
from isogloss.workflows.material import NO_LABELS, Skipped, open_clips
from isogloss.workflows.record import Check

log = logging.getLogger("isogloss")

_NO_AUDIO = Check("untestable", "The corpus has no audio.", "Audit the recordings themselves.")
_NO_SPEAKERS = Check(
    "untestable",
    "Some recordings have no speaker id, so each counts as a speaker, in every check.",
    "Add speaker ids. Without them, a voice that recurs makes every figure too good.",
)


@dataclass(frozen=True)
class Audit:
    checks: dict[str, Check]
    skipped: tuple[Skipped, ...]

    def __getitem__(self, name: str) -> Check:
        return self.checks[name]

    def to_dict(self) -> dict[str, Any]:
        return {name: asdict(check) for name, check in self.checks.items()}


def audit(corpus: CorpusLike, *, test: CorpusLike | None = None, **run: Any) -> Audit:
    """A verdict on each way in which `corpus` could mislead, and on its overlap with `test`."""
    corpus, others = as_corpus(corpus), [] if test is None else list(as_corpus(test))
    if not corpus.labels:
        raise CorpusError(NO_LABELS)
    needs = AUDIO if any(u.path for u in corpus) else Needs(False, corpus.streams)
    files = len(corpus) if needs.audio else 0
    with running(Workers.of(**run), files, [Fingerprinter()]) as (cache, workers):
        clips, skipped = open_clips(list(corpus), workers, needs)
        tests, lost = open_clips(others, workers, needs, need_labels=False)
        skipped += lost
        pairs = _copied([*clips, *tests], needs, cache, workers)
        utterances = [clip.utterance for clip in clips]
        checks = dict.fromkeys(("channel", "bandwidth", "codec", "level"), _NO_AUDIO)
        seconds = [_seconds(clip, needs) for clip in clips]
        if needs.audio:
            found = confounds.sketches([*clips, *tests], cache, workers)
            heard = {i: x for i, x in enumerate(found) if isinstance(x, Sketch)}
            skipped += [
                Skipped(clip.utterance, str(x), unreadable=True)
                for clip, x in zip([*clips, *tests], found, strict=True)
                if not isinstance(x, Sketch)
            ]
            own = [i for i in heard if i < len(clips)]
            checks = {"channel": confounds.check_channel(clips, cache, workers)}
            checks |= confounds.check_recordings(
                [utterances[i] for i in own], [heard[i] for i in own]
            )
        checks["duration"] = confounds.check_values(
            "the duration",
            utterances,
            np.log(np.add(seconds, 0.01)).tolist(),
            "isogloss never decides by length, but the dialects may come from different sources, "
            "or differ in pace. Evaluate with --cut to compare like with like.",
        )
        checks["gender"] = _gender(utterances)
    if skipped:
        log.warning(f"These {len(skipped)} rows were not audited:{listing(map(str, skipped))}")
    everyone = [clip.utterance for clip in (*clips, *tests)]
    groups = _groups(pairs, len(everyone))
    inside = [[everyone[i] for i in group if i < len(clips)] for group in groups]
    checks |= _copies([group for group in inside if len(group) > 1], utterances)
    checks |= _speakers(utterances, seconds)
    if test is not None:
        across = [
            (everyone[g[0]], everyone[i])
            for g in groups
            if g[0] < len(clips)
            for i in g
            if i >= len(clips)
        ]
        checks["overlap"] = _overlap(utterances, others, across)
    return Audit(checks, tuple(skipped))


def _seconds(clip: Clip, needs: Needs) -> float:
    utterance = clip.utterance
    if not needs.audio:
        return needs.seconds(utterance)
    return max(0.0, (utterance.end or clip.fingerprint.header.seconds) - utterance.start)


def _copied(
    clips: Sequence[Clip], needs: Needs, cache: Cache, workers: Workers
) -> list[tuple[int, int]]:
    """Pairs of clips with the same bytes, or with the same sound in other bytes."""
    alike = defaultdict(list)
    for i, clip in enumerate(clips):
        alike[clip.content].append(i)
    front_ends = [Fingerprinter()] if needs.audio else []
    found = extract(clips, front_ends, Analysis(NARROW_RATE), cache, workers, "Fingerprints")
    readable = {i: own for i, own in enumerate(found) if isinstance(own, Extracted)}
    rows = list(readable)
    pairs = [(rows[i], rows[j]) for i, j in copied_pairs(list(readable.values()), cache, workers)]
    return pairs + [pair for same in alike.values() for pair in pairwise(same)]


def _groups(pairs: Sequence[tuple[int, int]], size: int) -> list[list[int]]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), (size, size))
    groups = defaultdict(list)
    for i, group in enumerate(connected_components(links, directed=False)[1].tolist()):
        groups[group].append(i)
    return [group for group in groups.values() if len(group) > 1]


def _listed(items: Iterable[str], clear: str, problem: str, remedy: str) -> Check:
    found = tuple(sorted(items))
    return (
        Check("problem", problem.format(len(found)), remedy, items=found)
        if found
        else Check("clear", clear)
    )


def _copies(groups: list[list[Utterance]], utterances: Sequence[Utterance]) -> dict[str, Check]:
    def named(group: Iterable[Utterance]) -> str:
        return " = ".join(sorted(f"{u.id} ({u.dialect})" for u in group))

    dialects = defaultdict(set)
    for u in utterances:
        if u.speaker or not u.path:
            name = f"speaker {u.speaker}" if u.speaker else f"id {original_id(u)}"
            dialects[label_key(name)].add(str(u.dialect))
    conflicts = [named(group) for group in groups if len({u.dialect for u in group}) > 1]
    conflicts += [
        f"{name}: {', '.join(sorted(own))}" for name, own in dialects.items() if len(own) > 1
    ]
    return {
        "duplicates": _listed(
            map(named, groups),
            "No recording is a copy of another, re-encoded or not.",
            "Recordings that stand more than once: {}.",
            "Keep one of each. Training and testing skip those that stand under another speaker or "
            "dialect, but the same person may have other recordings under both ids.",
        ),
        "conflicting_labels": _listed(
            conflicts,
            "No recording or speaker stands under two dialects.",
            "Recordings or speakers that stand under several dialects: {}.",
            "Correct the labels. If different people share an id, give each their own.",
        ),
    }


def _gender(utterances: Sequence[Utterance]) -> Check:
    known = [u for u in utterances if u.gender]
    if not known:
        return Check("untestable", "The corpus gives no genders.", "Add a gender column.")
    remedy = "Balance the genders within each dialect, and read the report's accuracy by gender."
    return confounds.check_values("gender", known, [u.gender == "female" for u in known], remedy)


def _speakers(utterances: Sequence[Utterance], seconds: Sequence[float]) -> dict[str, Check]:
    amounts: dict[str, Counter[str]] = defaultdict(Counter)
    for utterance, amount in zip(utterances, seconds, strict=True):
        amounts[str(utterance.dialect)][speaker_of(utterance)] += round(100 * amount) + 1
    names = {speaker_of(u): u.speaker or u.path or u.id for u in utterances}
    shares = {d: (own.most_common(1)[0], own.total(), len(own)) for d, own in amounts.items()}
    checks = {
        "dominant_speaker": _listed(
            (
                f"{dialect}: {names[name]} has {100 * amount / total:.0f}% of it"
                for dialect, ((name, amount), total, count) in shares.items()
                if amount / total > min(0.7, max(0.25, 2.5 / count))
            ),
            "No speaker dominates a dialect.",
            "Dialects that one speaker dominates: {}.",
            "Keep fewer of their recordings, and test with --per-speaker.",
        ),
        "too_few_speakers": _listed(
            (f"{d}: {len(own)}" for d, own in amounts.items() if len(own) < ENOUGH_SPEAKERS),
            f"Every dialect has {ENOUGH_SPEAKERS} speakers or more.",
            f"Dialects with fewer than {ENOUGH_SPEAKERS} speakers: {{}}.",
            "Add speakers, or drop these with --min-speakers. A model of so few learns the voices.",
        ),
    }
    if all(u.speaker for u in utterances):
        return checks
    return {name: check if check.items else _NO_SPEAKERS for name, check in checks.items()}


def _overlap(
    training: Sequence[Utterance],
    test: Sequence[Utterance],
    copies: list[tuple[Utterance, Utterance]],
) -> Check:
    known = {speaker_of(u) for u in training if u.speaker or u.path}
    shared = {
        f"speaker {u.speaker}" if u.speaker else f"file {u.path}"
        for u in test
        if speaker_of(u) in known
    }
    return _listed(
        [*shared, *(f"{tested.id} in the test is {trained.id}" for trained, tested in copies)],
        "The two corpora share no recording and no speaker id.",
        "Speakers and recordings that the two corpora share: {}.",
        "Remove them from one side. A known voice flatters a model.",
    )
