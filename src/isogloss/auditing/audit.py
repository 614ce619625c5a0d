"""Checking a corpus for what would make any figure from it misleading."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np

from isogloss.audio.sketch import Sketch
from isogloss.audio.survey import NARROW_RATE
from isogloss.audio.windows import Analysis
from isogloss.auditing import confounds
from isogloss.auditing.confounds import ENOUGH_SPEAKERS
from isogloss.auditing.voices import Voices
from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import ClipSet, Skipped
from isogloss.clips.copies import FINGERPRINTS, copied_pairs
from isogloss.clips.extraction import Extractor, map_clips
from isogloss.clips.speakers import VOICEPRINTS, with_groups
from isogloss.core.check import Check
from isogloss.core.errors import (
    AudioError,
    CorpusError,
    ModelError,
    if_weights_are_missing,
    listing,
)
from isogloss.core.keywords import VoiceKeywords
from isogloss.core.labels import label_key
from isogloss.core.options import TrainOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import CorpusLike, as_corpus
from isogloss.corpus.corpus import NO_LABELS, original_id, speaker_basis, speaker_of
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.frontends.sources import Sources
from isogloss.frontends.token_stream import TokenStream, TokenStreamOptions
from isogloss.runtime.run import Run, start_run
from isogloss.runtime.workers import Workers
from isogloss.voices.segmentation import WITHOUT_NETWORK, load_network

log = logging.getLogger("isogloss")

_MARKS = Sources(FINGERPRINTS.front_ends + VOICEPRINTS.front_ends)
_AUDIO_CHECKS = ("channel", "bandwidth", "codec", "level", "recurring_voice", "shared_voice")
_NO_AUDIO = Check("untestable", "The corpus has no audio.", "Audit the recordings themselves.")
_NO_SPEAKERS = Check(
    "untestable",
    "Some recordings have no speaker id, so each counts as a speaker, in every check.",
    "Add speaker ids. Without them, a voice that recurs makes every figure too good.",
)
_NO_DETECTOR = Check(
    "untestable",
    "Without the neural detector, the voices within a recording are not told apart.",
    "Audit with --detector neural.",
)


@dataclass(frozen=True)
class Audit:
    """The checks by name, as in `audit["channel"]`, and the rows that could not be audited."""

    checks: dict[str, Check]
    skipped: tuple[Skipped, ...]

    def __getitem__(self, name: str) -> Check:
        return self.checks[name]

    def to_dict(self) -> dict[str, Any]:
        return {name: asdict(check) for name, check in self.checks.items()}


def audit(
    corpus: CorpusLike,
    *,
    test: CorpusLike | None = None,
    detector: Literal["auto", "neural", "energy"] = "auto",
    **options: Unpack[VoiceKeywords],
) -> Audit:
    """Give a verdict on each way in which a corpus could mislead.

    Args:
        corpus: The labelled recordings.
        test: Another corpus, to check for speakers, voices and recordings that the two share.
        detector: The neural one finds interviewers. By default it is used if it can be had.

    Examples:
        >>> isogloss.audit("corpus.csv")["channel"].verdict
        'confounded'
    """
    whose, run = split_voice_options(options)
    corpus = choose_voices(as_corpus(corpus), whose)
    others = [] if test is None else list(choose_voices(as_corpus(test), whose))
    if not corpus.labels:
        raise CorpusError(NO_LABELS)
    streams = Sources.of(TokenStream(TokenStreamOptions(name)) for name in corpus.streams)
    sources = _MARKS if any(u.path for u in corpus) else streams
    sources.refuse_audio_options(
        detector=TrainOptions.parse({"detector": detector}).detector != "auto"
    )
    checks, shared_voices = dict.fromkeys(_AUDIO_CHECKS, _NO_AUDIO), []
    with start_run(Workers.of(**run), len(corpus), sources.files_per_process) as started:
        own = ClipSet.open(corpus, sources, started)
        tests = ClipSet.open(others, sources, started, need_labels=False)
        if sources.audio:
            analysis = _analysis(detector)
            (own, sketches), (tests, _) = _measured(own, analysis), _measured(tests, analysis)
            own, tests = with_groups(own), with_groups(tests)
            checks = {"channel": confounds.check_channel(own.clips, started)}
            checks |= confounds.check_recordings(own.utterances, sketches)
            voices = Voices(own.clips, tests.clips, started)
            is_neural = analysis.detector == "neural"
            checks["recurring_voice"] = voices.recurring() if is_neural else _NO_DETECTOR
            checks["shared_voice"], shared_voices = voices.under_two_ids(), voices.on_both_sides()
        else:
            own = with_groups(own)
        clips, skipped = own.clips + tests.clips, own.skipped + tests.skipped
        groups = _groups_of_copies(clips, started)
    if skipped:
        log.warning(f"These {len(skipped)} rows were not audited:{listing(map(str, skipped))}")

    utterances, count = own.utterances, len(own.clips)
    seconds = [clip.seconds or sources.token_seconds(clip.utterance) for clip in clips[:count]]
    checks["duration"] = confounds.check_values(
        "the duration",
        utterances,
        np.log(np.add(seconds, 0.01)).tolist(),
        "isogloss never decides by length, but the dialects may come from different sources, "
        "or differ in pace. Evaluate with --cut to compare like with like.",
    )
    checks["gender"] = _gender(utterances)
    inside = [[utterances[i] for i in group if i < count] for group in groups]
    checks |= _copies([group for group in inside if len(group) > 1], utterances)
    checks |= _speakers(utterances, seconds)
    if test is not None:
        across = [
            (clips[first].utterance, clips[i].utterance)
            for first, *rest in groups
            for i in rest
            if first < count <= i
        ]
        checks["overlap"] = _overlap(list(corpus), others, across, shared_voices)
    return Audit(checks, tuple(skipped))


def _analysis(detector: str) -> Analysis:
    if detector == "energy":
        return Analysis(NARROW_RATE)
    try:
        with if_weights_are_missing(WITHOUT_NETWORK):
            load_network()
    except ModelError as error:
        if detector == "neural":
            raise
        log.warning(str(error))
        return Analysis(NARROW_RATE)
    return Analysis(NARROW_RATE, detector="neural")


def _measured(clips: ClipSet, analysis: Analysis) -> tuple[ClipSet, list[Sketch]]:
    """The clips that can be read, with their marks; and a sketch of each."""
    results = map_clips("Measuring recordings", _measure, clips.clips, _MARKS, analysis, clips.run)
    pairs = [result for result in results if not isinstance(result, AudioError)]
    unreadable = [
        Skipped(clip.utterance, str(result), unreadable=True)
        for clip, result in zip(clips.clips, results, strict=True)
        if isinstance(result, AudioError)
    ]
    found = ClipSet([clip for clip, _ in pairs], clips.skipped + unreadable, clips.run)
    return found, [sketch for _, sketch in pairs]


def _measure(extractor: Extractor, clips: list[Clip]) -> list[tuple[Clip, Sketch] | AudioError]:
    """Each clip with its marks, and its sketch, from one reading."""
    results: list[tuple[Clip, Sketch] | AudioError] = []
    for clip in extractor.extract(_MARKS, clips):
        if isinstance(clip, AudioError):
            results.append(clip)
        else:
            sketch = confounds.cached_sketch(extractor, clip)
            results.append(sketch if isinstance(sketch, AudioError) else (clip, sketch))
    return results


def _groups_of_copies(clips: Sequence[Clip], run: Run) -> list[list[int]]:
    """The positions of clips with the same bytes, or with the same sound in other bytes."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_of: dict[object, int] = {}
    pairs = [(first_of.setdefault(clip.content, i), i) for i, clip in enumerate(clips)]
    pairs += copied_pairs(clips, run)
    links = coo_array((np.ones(len(pairs)), np.reshape(pairs, (-1, 2)).T), (len(clips), len(clips)))
    groups = defaultdict(list)
    for i, group in enumerate(connected_components(links, directed=False)[1].tolist()):
        groups[group].append(i)
    return [group for group in groups.values() if len(group) > 1]


def _listed(items: Iterable[str], clear: str, problem: str, remedy: str) -> Check:
    found = tuple(sorted(items))
    if not found:
        return Check("clear", clear)
    return Check("problem", problem.format(len(found)), remedy, items=found)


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
    names = {speaker_of(u): u.speaker or f"the speaker of {u.path or u.id}" for u in utterances}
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
    if (basis := speaker_basis(utterances)) == "ids":
        return checks
    if basis != "recordings":
        # Several people may lie in one group, so a fault that the groups show is not certain.
        aside = f" Without speaker ids, {len(names)} inferred {basis} stand in, in every check."
        doubt = {"verdict": "untestable", "remedy": "Add speaker ids to be sure."}
        return {
            name: replace(x, finding=x.finding + aside, **(doubt if x.items else {}))  # type: ignore[arg-type]
            for name, x in checks.items()
        }
    return {name: check if check.items else _NO_SPEAKERS for name, check in checks.items()}


def _overlap(
    training: Sequence[Utterance],
    test: Sequence[Utterance],
    copies: list[tuple[Utterance, Utterance]],
    voices: list[str],
) -> Check:
    known = {speaker_of(u) for u in training if u.speaker or u.path}
    recurring = [u for u in test if speaker_of(u) in known]
    shared = {f"speaker {u.speaker}" if u.speaker else f"file {u.path}" for u in recurring}
    return _listed(
        [
            *shared,
            *(f"{tested.id} in the test is {trained.id}" for trained, tested in copies),
            *voices,
        ],
        "The two corpora share no recording, speaker id or voice.",
        "Speakers and recordings that the two corpora share: {}.",
        "Remove them from one side. A known voice flatters a model.",
    )
