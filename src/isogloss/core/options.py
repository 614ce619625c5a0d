"""Options are frozen dataclasses, declared once. Flags and the reference come from them."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args, get_origin

from isogloss.core.errors import OptionError, unknown

MIN_WINDOW, MAX_WINDOW = 3, 18  # seconds; Whisper takes 30, and a window may run 60% over
TURNS_OR_MIX = "Turns keep the voices apart, and `mix` blends them. Choose one."


def option[T](default: T, description: str, **bounds: float) -> T:
    """A field with its help text and its bounds (`ge`, `gt`, `le`, `lt`)."""
    return dataclasses.field(default=default, metadata={"description": description, **bounds})


class OptionHelp(NamedTuple):
    name: str
    default: Any
    choices: tuple[Any, ...]
    description: str


@dataclasses.dataclass(frozen=True)
class Options:
    """Base of every options record."""

    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check and convert values from a command line, a recipe or a model file."""
        from pydantic import ValidationError  # only once there is something to check

        for key in values:
            if key not in cls.describe():
                raise OptionError(unknown("option", key, cls.describe()))
        try:
            parsed: Self = _adapter(cls).validate_python(dict(values))  # type: ignore[arg-type]
        except ValidationError as error:
            problem = error.errors()[0]
            key = str(problem["loc"][0])
            reason = problem["msg"].replace("Input", "it")
            raise OptionError(f"{key}={values[key]} is not valid: {reason}.") from None
        return parsed

    @classmethod
    def describe(cls) -> dict[str, OptionHelp]:
        return {
            field.name: OptionHelp(
                field.name,
                field.default,
                get_args(field.type) if get_origin(field.type) is Literal else (),
                field.metadata["description"],
            )
            for field in dataclasses.fields(cls)
        }

    def values(self) -> dict[str, Any]:
        return dict(vars(self))


@cache
def _adapter(record: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(record)


@dataclasses.dataclass(frozen=True)
class TrainOptions(Options):
    """What holds for a whole model, whatever its systems."""

    seed: int = option(0, "Seed of every random choice.", ge=0, lt=2**32)
    folds: int = option(5, "Number of speaker-disjoint folds for held-out scores.", ge=2, le=20)
    calibrate: bool = option(
        True, "Calibrate and fuse on held-out speakers. If off, raw scores are added up."
    )
    band: Literal["auto", "narrow", "wide"] = option(
        "auto", "Analyse at 8 kHz (narrow) or 16 kHz (wide); auto measures the recordings."
    )
    audit: bool = option(
        True, "In training, check whether the dialect can be told from the pauses alone."
    )
    other: bool = option(
        True,
        "Learn how likely it is that speech is in none of the dialects: by leaving each out in "
        "turn, and from rows that --keep or --min-speakers set aside.",
    )
    effort: Literal["fast", "default", "best"] = option(
        "default", "The pretrained encoder: a quick one, the usual one, or a large one."
    )
    window: int | None = option(
        None,
        "Seconds in a window. By default 10, or 5 or 3 for a corpus of short clips.",
        ge=MIN_WINDOW,
        le=MAX_WINDOW,
    )
    detector: Literal["auto", "neural", "energy"] = option(
        "auto",
        "How speech is found. neural leaves out music and overlap and tells voices apart, with a "
        "6 MB download. auto takes it if a system comes from the hub anyway, and else energy.",
    )


@dataclasses.dataclass(frozen=True)
class FinetuneOptions(Options):
    """How an encoder is fine-tuned."""

    base: str = option(
        "openai/whisper-small", "The Whisper to start from: OWNER/NAME[@REVISION], or a folder."
    )
    epochs: float = option(
        10.0,
        "The most passes over the speech. Held-out speakers may stop it sooner.",
        gt=0,
        le=1000,
    )
    learning_rate: float = option(1e-3, "Of AdamW, after a short warm-up.", gt=0, le=1)
    rank: int = option(16, "Of the update to each of the encoder's matrices.", ge=1, le=256)
    batch: int = option(16, "Windows in each step.", ge=1, le=1024)
    unheard: float = option(
        0.25,
        "The share of each dialect's speakers that is left for `train` to calibrate on.",
        ge=0,
        le=0.8,
    )
    seed: int = option(0, "Seed of every random choice.", ge=0, lt=2**32)
    band: Literal["auto", "narrow", "wide"] = option("auto", "As for `train`.")
    detector: Literal["auto", "neural", "energy"] = option(
        "auto", "How speech is found. auto is neural."
    )


@dataclasses.dataclass(frozen=True)
class VoiceOptions(Options):
    """Whose speech counts, where several people speak in a recording."""

    voices: Literal["main", "each", "mix"] | None = option(
        None,
        "The voice that speaks most (the default), all of them blended, or for identify a result "
        "for each.",
    )
    turns: Path | None = option(
        None,
        "Who speaks when, in place of what is detected: an RTTM, a TextGrid or ELAN file with a "
        "tier for each speaker, or a folder of them.",
    )


@dataclasses.dataclass(frozen=True)
class CorpusOptions(Options):
    """How to read a corpus whose layout leaves a doubt, and which of its labels to use."""

    path_column: str | None = option(None, "The manifest column that names the audio file.")
    dialect_column: str | None = option(None, "The manifest column that holds the dialect.")
    speaker_column: str | None = option(None, "The manifest column that names the speaker.")
    start_column: str | None = option(
        None, "The manifest column in which a span starts, in seconds."
    )
    end_column: str | None = option(None, "The manifest column in which it ends.")
    audio_folder: Path | None = option(
        None, "Look for the manifest's files anywhere under this folder, with or without extension."
    )
    pattern: str | None = option(
        None,
        "Roles from the end of each path, such as '{dialect}/*_{speaker}_*'. Names other than "
        "dialect, speaker, gender and fold become columns.",
    )
    speakers: Path | None = option(
        None, "A table with a row for each speaker: their dialect, gender and other columns."
    )
    speaker_ids: Literal["auto", "shared", "per-dialect", "per-file"] = option(
        "auto",
        "Whether one id is one person throughout, or only within a dialect or a file. auto takes "
        "each dialect's folders apart, and asks if many of a manifest's ids have several dialects.",
    )
    token_column: tuple[str, ...] = option(
        (), "A manifest column of tokens, other than phones, words or tokens. May be repeated."
    )
    transcripts: tuple[str, ...] = option(
        (),
        "STREAM=FILE adds tokens from an MLF, a CTM or lines of an id and tokens. May be repeated.",
    )
    encoding: str | None = option(
        None,
        "The text encoding, such as gbk or cp1256. By default UTF-8, UTF-16 or Western Windows.",
    )
    split: str | None = option(
        None, "Read only this split, such as train, of a corpus that has several."
    )
    sheet: str | None = option(None, "The sheet of a workbook.")
    tier: str | None = option(
        None,
        "The TextGrid or ELAN tier that marks the speaker's intervals; none uses whole recordings.",
    )
    merge: tuple[str, ...] = option(
        (), "OLD=NEW renames a label, or joins it to another. May be repeated."
    )
    keep: tuple[str, ...] = option((), "Use only these labels, after merging: A,B or repeated.")
    min_speakers: int | None = option(None, "Leave out labels with fewer speakers.", ge=1)


@dataclasses.dataclass(frozen=True)
class ExplainOptions(Options):
    """Where an explanation gets its words and phones."""

    annotations: Path | None = option(
        None,
        "A folder of TextGrid, ELAN, CTM or WhisperX files that are named as the recordings are. "
        "By default they are looked for beside each recording.",
    )
    word_tier: str | None = option(None, "The tier of words, if its name does not say so.")
    phone_tier: str | None = option(None, "The tier of phones, if its name does not say so.")
    transcriber: str = option(
        "auto",
        "A Whisper checkpoint to get the words from, or none. auto takes the corpus's timed words, "
        "or else whisper-base for English, and for other languages the model's own if larger.",
    )
    language: str | None = option(
        None, "Whisper's code for the language, such as en or vi. By default it is detected."
    )
    phones: str | None = option(
        None, "A recogniser to get the phones from: sphinx, a BUT model's folder, or a CTC model."
    )


@dataclasses.dataclass(frozen=True)
class TestOptions(Options):
    """How a test is scored."""

    cut: float | None = option(
        None, "Test on consecutive pieces of this many seconds, not on whole recordings.", ge=1
    )
    per_speaker: bool = option(False, "Let each speaker count once, however much they say.")
    by: tuple[str, ...] = option(
        (), "Break the figures down by this column of the corpus, such as age. May be repeated."
    )
    speakers_differ: bool = option(
        False, "Speaker ids that the test shares with training belong to different people."
    )
    score_scale: Literal["auto", "log", "probability"] = option(
        "auto",
        "What another system's file holds: natural-log likelihoods, or probabilities on any scale. "
        "auto tells by the values, and refuses where they leave a doubt.",
    )


@dataclasses.dataclass(frozen=True)
class CompareOptions(TestOptions, TrainOptions):
    """A comparison both trains and tests."""

    raw_eer: bool = option(
        False, "Tabulate and plot the EER of each dialect's raw score, as the PRSVM paper does."
    )


@dataclasses.dataclass(frozen=True)
class LocalOptions(Options):
    """Where work runs. A model records none of it."""

    jobs: int | None = option(
        None, "Threads to work on. By default, one for each usable core.", ge=1, le=4096
    )
    device: str = option(
        "cpu", "Where encoders and GMM training run: cpu, or cuda with the torch extra."
    )


@dataclasses.dataclass(frozen=True)
class RunOptions(LocalOptions):
    # A process starts by importing the main script, which only our own command is known to survive.
    may_spawn: ClassVar[bool] = False

    processes: bool | None = option(
        None,
        "Work in processes, not threads: faster for light systems or a GPU, but each takes its own "
        "memory. By default commands do so for sphinx or cepstra, or to identify on a GPU, if "
        "there are enough files.",
    )
    scheduler: str | None = option(
        None, "The address of a Dask scheduler, whose workers do the work. Needs the dask extra."
    )


@dataclasses.dataclass(frozen=True)
class ServerOptions(Options):
    host: str = option("127.0.0.1", "The address to listen on. Any but loopback needs a token.")
    port: int = option(8000, "The port; 0 takes any that is free.", ge=0, le=65535)
    max_megabytes: float = option(200, "The largest upload.", gt=0)
    max_minutes: float = option(180, "The longest recording or stream.", gt=0, le=2880)
    idle_seconds: float = option(30, "How long a client may stall.", gt=0)
    max_queue: int = option(64, "Uploads in hand at a time; more are refused with 503.", ge=1)
    max_streams: int | None = option(
        None,
        "Live streams at a time; more are refused with 503. By default 8 for each job.",
        ge=1,
        le=4096,
    )
    twilio_url: str | None = option(
        None,
        "The wss:// address of /stream in your TwiML, which is what Twilio signs. It goes with "
        "ISOGLOSS_TWILIO_TOKEN.",
    )
    keep_seconds: float = option(
        600, "How long /calls has a Twilio stream's answer after its end.", ge=0, le=86_400
    )
