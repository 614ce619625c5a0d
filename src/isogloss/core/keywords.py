"""The keywords of the public functions, for editors and type checkers.

Each is a field of a record in `options.py`, which has its meaning, default and bounds.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Literal, TypedDict

from isogloss.core.progress import Progress

StrPath = str | os.PathLike[str]


class RunKeywords(TypedDict, total=False):
    """Where work runs, and how it reports its progress."""

    jobs: int | None
    device: str
    processes: bool | None
    scheduler: str | None
    executor: Executor | None
    progress: Progress


class VoiceKeywords(RunKeywords, total=False):
    """Whose speech counts, where several people speak in a labelled recording."""

    voices: Literal["main", "mix"] | None
    turns: StrPath | None


class TrainKeywords(VoiceKeywords, total=False):
    """What holds for a whole model, whatever its systems."""

    seed: int
    folds: int
    calibrate: bool
    band: Literal["auto", "narrow", "wide"]
    audit: bool
    other: bool
    effort: Literal["fast", "default", "best"]
    window: int | None
    detector: Literal["auto", "neural", "energy"]


class FinetuneKeywords(VoiceKeywords, total=False):
    """How an encoder is fine-tuned."""

    base: str
    epochs: float
    learning_rate: float
    rank: int
    batch: int
    unheard: float
    seed: int
    band: Literal["auto", "narrow", "wide"]
    detector: Literal["auto", "neural", "energy"]


class ExplainKeywords(VoiceKeywords, total=False):
    """Where an explanation gets its words and phones."""

    annotations: StrPath | None
    word_tier: str | None
    phone_tier: str | None
    transcriber: str
    language: str | None
    phones: str | None


class TestKeywords(VoiceKeywords, total=False):
    """How a test is scored."""

    cut: float | None
    per_speaker: bool
    by: Sequence[str]
    speakers_differ: bool
    score_scale: Literal["auto", "log", "probability"]


class CompareKeywords(TrainKeywords, TestKeywords, total=False):
    """A comparison both trains and tests."""

    raw_eer: bool


class CorpusKeywords(TypedDict, total=False):
    """How to read a corpus whose layout leaves a doubt, and which of its labels to use."""

    path_column: str | None
    dialect_column: str | None
    speaker_column: str | None
    start_column: str | None
    end_column: str | None
    audio_folder: StrPath | None
    pattern: str | None
    speakers: StrPath | None
    speaker_ids: Literal["auto", "shared", "per-dialect", "per-file"]
    token_column: Sequence[str]
    transcripts: Mapping[str, StrPath] | Sequence[str]
    encoding: str | None
    split: str | None
    sheet: str | None
    tier: str | None
    merge: Mapping[str, str] | Sequence[str]
    keep: Sequence[str]
    min_speakers: int | None
