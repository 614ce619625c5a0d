"""A corpus made ready for scoring: checked, perhaps cut into pieces, and extracted."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from isogloss.audio.windows import Analysis
from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import TestOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import speaker_of
from isogloss.corpus.ids import span_id
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.extraction import Clip, Extracted, extract
from isogloss.frontends.fingerprint import Fingerprinter
from isogloss.frontends.given import Needs
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.workflows.copies import with_fingerprinter
from isogloss.workflows.figures import Trials
from isogloss.workflows.material import Skipped, with_speech, without_copies
from isogloss.workflows.provenance import Provenance

log = logging.getLogger("isogloss")

Settings = TypeVar("Settings", bound=TestOptions)


def with_usable_cut(settings: Settings, front_ends: Sequence[FrontEnd]) -> Settings:
    if (cut := settings.cut) and Needs.of(front_ends).streams:
        log.warning(f"Tokens that the corpus brings are tested whole, not in pieces of {cut:g} s.")
        return replace(settings, cut=None)
    return settings


def extract_recordings(
    clips: Sequence[Clip],
    front_ends: Sequence[FrontEnd],
    analysis: Analysis,
    cache: Cache,
    workers: Workers,
) -> tuple[list[Extracted], list[Skipped]]:
    """The clips that can be scored, and those that cannot."""
    found, skipped = with_speech(clips, extract(clips, front_ends, analysis, cache, workers))
    if not found:
        raise CorpusError(f"No recording has enough speech to score.{listing(map(str, skipped))}")
    return found, skipped


def extract_tests(
    clips: Sequence[Clip],
    cut: float | None,
    front_ends: Sequence[FrontEnd],
    analysis: Analysis,
    training: Provenance,
    cache: Cache,
    workers: Workers,
) -> tuple[list[Extracted], list[Skipped], list[str]]:
    """The clips to test, or with `cut` their pieces; those left out; and notes for the user.

    Raises CorpusError if many are copies of `training` recordings.
    """
    # To cut them, their lengths must be decoded, since headers lie. Fingerprints will do for that.
    first = [Fingerprinter()] if cut else with_fingerprinter(front_ends)
    found, skipped = extract_recordings(clips, first, analysis, cache, workers)
    found, known, notes = training.without_copies(found, cache, workers)
    found, copied = without_copies(found, cache, workers)
    if cut:
        found = cut_into_pieces(found, cut, front_ends, analysis, cache, workers)
    if not found:
        raise CorpusError(f"No recording is left to score.{listing(map(str, copied))}")
    return found, skipped + known + copied, notes


def cut_into_pieces(
    recordings: Sequence[Extracted],
    seconds: float,
    front_ends: Sequence[FrontEnd],
    analysis: Analysis,
    cache: Cache,
    workers: Workers,
) -> list[Extracted]:
    """A piece that falls in a pause is no fault of the corpus, and is left out unreported."""
    pieces = [piece for recording in recordings for piece in _pieces(recording, seconds)]
    return with_speech(pieces, extract(pieces, front_ends, analysis, cache, workers, "Cutting"))[0]


def _pieces(recording: Extracted, seconds: float) -> list[Clip]:
    """Consecutive spans of exactly `seconds`. A recording shorter than that stays whole."""
    utterance, pieces = recording.clip.utterance, []
    for i in range(math.floor(recording.seconds / seconds + 1e-6)):
        start, end = utterance.start + i * seconds, utterance.start + (i + 1) * seconds
        piece = utterance._replace(id=span_id(utterance.id, start, end, None), start=start, end=end)
        pieces.append(recording.clip._replace(utterance=piece))
    return pieces or [recording.clip]


def make_trials(
    utterances: Sequence[Utterance],
    seconds: Sequence[float],  # of speech; 0 where that is not known
    labels: Sequence[str],
    likelihoods: Array,
    refused: Array,
    per_speaker: bool,
) -> Trials:
    keys = {label_key(label): k for k, label in enumerate(labels)}
    truth = np.array([keys[label_key(u.dialect or "")] for u in utterances])
    _, speakers, counts = np.unique(
        [speaker_of(u) for u in utterances], return_inverse=True, return_counts=True
    )
    weights = 1 / counts[speakers] if per_speaker else np.ones(len(truth))
    return Trials(likelihoods, truth, speakers, np.array(seconds), refused, weights)
