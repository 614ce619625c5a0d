"""The description of one stretch of speech. It holds no samples."""

import re
from typing import Literal, NamedTuple, cast

from isogloss.core.errors import OptionError

Channel = int | Literal["each", "mix"] | None
"""A channel from 0, each apart, or their mix. None mixes unless the file is a two-sided call."""

# The file extensions and column headings that mark a stream, such as phones or phones_hu.
STREAM_NAME = re.compile(r"(phones|phonemes|words|tokens|units|chars)([-_ ]\w+)?")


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

    def stream(self, name: str) -> Stream | None:
        return next((stream for stream in self.streams if stream.name == name), None)
