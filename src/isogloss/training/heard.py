"""Whom a fine-tuned encoder heard. It flatters them, so no figure may come from them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import safetensors.numpy

from isogloss.clips.clip import Clip
from isogloss.core.errors import CorpusError, OptionError, listing
from isogloss.corpus.corpus import speaker_of
from isogloss.frontends.encoder.checkpoint import Checkpoint, reading
from isogloss.model.provenance import Provenance
from isogloss.runtime.account import read_secret
from isogloss.runtime.run import Run

log = logging.getLogger("isogloss")

_FILE = "heard.safetensors"
LEAST_UNHEARD = 2  # speakers of each dialect, so that they can lie in two folds


def write_heard(record: Provenance, folder: Path) -> None:
    (folder / _FILE).write_bytes(safetensors.numpy.save(asdict(record)))


def heard_by(checkpoints: Iterable[Checkpoint]) -> Provenance | None:
    """The record of those among the `checkpoints` that are fine-tuned, if any is."""
    tuned = {x.source: x for x in checkpoints if x.is_finetuned}
    records = {(x.folder_with([_FILE]) / _FILE).read_bytes() for x in tuned.values()}
    if len(records) > 1:
        raise OptionError(
            "These encoders were fine-tuned on different speakers, so they cannot be used in one "
            f"run. Train a model on each:{listing(tuned)}"
        )
    if not records:
        return None
    with reading(next(iter(tuned))):
        return Provenance(**safetensors.numpy.load(records.pop()))


def heard_speakers(record: Provenance, clips: Sequence[Clip], run: Run) -> frozenset[str]:
    """Those who are in the record: by their id, a recording, or a copy of one."""
    secret = read_secret()
    if record.needs_other_secret(secret):
        log.warning(
            "The encoder was fine-tuned under another account, and only that can check its speaker "
            "ids. Here its speakers are known only by the recordings that it heard."
        )
    return frozenset(record.speakers_among(clips, secret, run))


def require_unheard(clips: Sequence[Clip], heard: frozenset[str], labels: Sequence[str]) -> None:
    """Raise CorpusError unless each of the `labels` has speakers to calibrate on."""
    left = {(clip.utterance.dialect, speaker_of(clip.utterance)) for clip in clips}
    counts = {x: sum(own == x and name not in heard for own, name in left) for x in labels}
    if few := [f"{label}: {count}" for label, count in counts.items() if count < LEAST_UNHEARD]:
        raise CorpusError(
            f"Each dialect needs {LEAST_UNHEARD} speakers that the encoder was not fine-tuned on, "
            "to calibrate on. Train on the whole corpus that `finetune` was given, or add "
            f"speakers to these:{listing(few)}"
        )
