"""The description of one stretch of speech. It holds no samples."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from isogloss.core.errors import OptionError

Channel = int | Literal["each", "mix"] | None
"""A channel from 0, each apart, or their mix. None mixes unless the file is a two-sided call."""

Voices = Literal["main", "each", "mix"]
"""Whom to answer for where several people speak: the one who speaks most, each, or all blended."""

Encoding = Literal["pcm16", "mulaw", "alaw"]
"""How bare bytes hold samples: as 16-bit little-endian PCM, or by either law of G.711."""

SpeakerBasis = Literal["ids", "voices", "programmes", "recordings"]
"""What figures count as a speaker: an id, an inferred voice or programme, or each recording."""

Spans = tuple[tuple[float, float], ...]
"""Starts and ends in seconds into a file, in order and without overlap."""
THROUGHOUT: Spans = ((0.0, math.inf),)

# The file extensions and column headings that mark a stream, such as phones or phones_hu.
STREAM_NAME = re.compile(r"(phones|phonemes|words|tokens|units|chars)([-_ ]\w+)?")


class Interval(NamedTuple):
    """An annotated stretch, in seconds into a file."""

    start: float
    end: float
    text: str


class Stream(NamedTuple):
    """One kind of token in one utterance."""

    name: str
    text: str  # tokens with spaces between
    times: tuple[tuple[float, float], ...] | None = None  # each token's, in seconds into the file


def check_channel(channel: object) -> None:
    if channel not in (None, "each", "mix") and not (isinstance(channel, int) and channel >= 0):
        raise OptionError(f"A channel is a number from 0, each or mix, not {channel!r}.")


def parse_channel(text: str | None) -> Channel:
    channel = int(text) if text and text.isdecimal() else text
    check_channel(channel)
    return cast(Channel, channel)


class Utterance(NamedTuple):
    """A recording, or a span of one, with whatever labels the corpus gives it."""

    id: str
    path: str  # empty if there are only tokens
    dialect: str | None = None
    speaker: str | None = None
    gender: str | None = None  # "female", "male" or unknown
    start: float = 0.0  # seconds
    end: float | None = None  # seconds; None is the end of the file
    channel: int | None = None  # from 0; None mixes all channels
    fold: str | None = None
    streams: tuple[Stream, ...] = ()
    turns: Spans | None = None  # when its speaker talks. None leaves that to the detector.
    group: str | None = None  # without a speaker id: the voice or programme that was inferred
    columns: tuple[tuple[str, str], ...] = ()  # the corpus's other columns: headings and cells

    def details(self) -> dict[str, str]:
        """All that the corpus says of it, beside where it is: by role, or by column."""
        roles = {name: getattr(self, name) for name in ("speaker", "dialect", "gender", "fold")}
        details = {name: value for name, value in roles.items() if value}
        for name, value in self.columns:
            while name in details or name in roles:
                name += "_"
            details[name] = value
        return details

    def spans(self) -> Spans:
        """What is to be heard: the turns between its start and its end, or all of that."""
        end = self.end or math.inf
        turns = THROUGHOUT if self.turns is None else self.turns
        inside = ((max(first, self.start), min(last, end)) for first, last in turns)
        return tuple((first, last) for first, last in inside if first < last)

    def stream(self, name: str) -> Stream | None:
        return next((stream for stream in self.streams if stream.name == name), None)


def common_details(utterances: Sequence[Utterance]) -> dict[str, str]:
    """The `details` in which some utterances all agree."""
    first, *rest = (utterance.details() for utterance in utterances)
    return {name: value for name, value in first.items() if all(x.get(name) == value for x in rest)}
