"""A corpus made ready for testing: free of training's recordings, and perhaps cut into pieces."""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from isogloss.audio.windows import Analysis
from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import ClipSet
from isogloss.clips.copies import FINGERPRINTS, with_fingerprints
from isogloss.clips.speakers import with_groups, with_voiceprints
from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import NO_LABELS, speaker_of
from isogloss.corpus.ids import span_id
from isogloss.frontends.sources import Sources
from isogloss.model.provenance import Provenance
from isogloss.stats.trials import Trials

log = logging.getLogger("isogloss")


def usable_cut(cut: float | None, sources: Sources) -> float | None:
    """The seconds to cut recordings to, unless the sources include tokens, which cannot be cut."""
    if cut and sources.streams:
        log.warning(f"Tokens that the corpus brings are tested whole, not in pieces of {cut:g} s.")
        return None
    return cut


def extract_tests(
    tests: ClipSet, cut: float | None, sources: Sources, analysis: Analysis, training: Provenance
) -> tuple[ClipSet, list[str]]:
    """The clips to test with their features, or with `cut` their pieces; and notes for the user.

    Raises CorpusError if many are copies of `training` recordings.
    """
    # To cut them, their lengths must be decoded, since headers lie. Fingerprints will do for that.
    first = FINGERPRINTS if cut else with_fingerprints(sources)
    tests = tests.extracted(with_voiceprints(first, tests), analysis)
    tests, notes = training.without_copies(tests)
    tests = with_groups(tests.without_copies())
    if not tests.clips:
        raise CorpusError(f"No recording is left to score.{listing(map(str, tests.skipped))}")
    tests.report()
    notes += filter(None, [tests.left_out.describe()])
    return (cut_into_pieces(tests, cut, sources, analysis) if cut else tests), notes


def cut_into_pieces(
    tests: ClipSet, seconds: float, sources: Sources, analysis: Analysis
) -> ClipSet:
    """Pieces in place of the clips. One that falls in a pause is no fault, and goes unreported."""
    pieces = [piece for clip in tests.clips for piece in _pieces(clip, seconds)]
    return replace(tests, clips=replace(tests, clips=pieces).extracted(sources, analysis).clips)


def _pieces(clip: Clip, seconds: float) -> list[Clip]:
    """Consecutive `seconds` of the main voice's turns. A recording with less stays whole."""
    utterance, pieces = clip.main_voice, []
    spans = np.array(utterance.spans())
    lengths = np.diff(spans)[:, 0]
    if math.isinf(spans[-1, 1]):
        lengths[-1] = clip.seconds - lengths[:-1].sum()
    total = lengths.sum() if clip.turns else min(lengths.sum(), clip.seconds)
    joints = np.cumsum(lengths) - lengths  # where each turn starts, once they are joined

    def in_file(joined: float) -> float:
        turn = joints.searchsorted(joined, "right") - 1
        return float(spans[turn, 0] + joined - joints[turn])

    for i in range(math.floor(total / seconds + 1e-6)):
        start, end = in_file(i * seconds), in_file((i + 1) * seconds)
        piece = utterance._replace(id=span_id(utterance.id, start, end, None), start=start, end=end)
        pieces.append(replace(clip, utterance=piece))
    return pieces or [clip]


def require_common_labels(tested: Collection[str], candidates: Iterable[str]) -> set[str]:
    """The candidates' label keys. Raises CorpusError unless some tested label is among them."""
    keys = {label_key(label) for label in candidates}
    if not tested:
        raise CorpusError(NO_LABELS)
    if keys.isdisjoint(map(label_key, tested)):
        raise CorpusError(
            f"None of the test's dialects ({', '.join(tested)[:300]}) is one of the model's "
            f"({', '.join(candidates)})."
        )
    return keys


def make_trials(
    utterances: Sequence[Utterance],
    labels: Sequence[str],
    likelihoods: Array,
    seconds: Array,
    refused: Array,
    per_speaker: bool,
) -> Trials:
    """Join scores (utterances, labels) to the truth. `seconds` of speech are 0 where unknown.

    The truth of a dialect that is not among `labels` is their number.
    """
    keys = {label_key(label): k for k, label in enumerate(labels)}
    truth = np.array([keys.get(label_key(u.dialect or ""), len(keys)) for u in utterances])
    speakers, weights = speakers_and_weights(utterances, per_speaker)
    return Trials(likelihoods, truth, speakers, seconds, refused, weights)


def speakers_and_weights(utterances: Sequence[Utterance], per_speaker: bool) -> tuple[Array, Array]:
    """(utterances,) each: its speaker's number, and how much it counts."""
    _, speakers, counts = np.unique(
        [speaker_of(u) for u in utterances], return_inverse=True, return_counts=True
    )
    return speakers, 1 / counts[speakers] if per_speaker else np.ones(len(utterances))
