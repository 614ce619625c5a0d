"""Tokens that a corpus brings with it."""

import re
from typing import NamedTuple

# The file extensions and column headings that mark a stream, such as phones or phones_hu.
STREAM_NAME = re.compile(r"(phones|phonemes|words|tokens|units|chars)([-_ ]\w+)?")


class Stream(NamedTuple):
    """One kind of token in one utterance."""

    name: str
    text: str  # tokens with spaces between
    times: tuple[tuple[float, float], ...] | None = None  # each token's, in seconds into the file
