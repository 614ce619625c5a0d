"""Tokens that the corpus brings. No audio is read for them, and nothing is cached."""

import os
import unicodedata
from dataclasses import dataclass

from isogloss.core.arrays import Arrays
from isogloss.core.options import Options, option
from isogloss.core.utterance import Spans, Utterance
from isogloss.frontends.base import Source
from isogloss.stats.ngrams import token_keys

WORD_EDGE = "␣"


@dataclass(frozen=True)
class TokenStreamOptions(Options):
    tokens: str = option("", "The stream's name, such as phones or words.")
    chars: bool = option(
        False,
        "Take the characters of the tokens, with a mark between words. Unless this is set, a "
        "stream of words is used both ways, and the two are fused.",
    )


class TokenStream(Source):
    """A stream of tokens that the corpus brings, chosen by `tokens=NAME`."""

    name = "given"
    options_type = TokenStreamOptions
    options: TokenStreamOptions
    gives = "tokens"

    @classmethod
    def claims(cls, tokens: str) -> bool:
        return "/" not in tokens and os.sep not in tokens

    @property
    def title(self) -> str:
        name = self.options.tokens
        return f"the characters of {name}" if self.options.chars else name

    def read(self, utterance: Utterance) -> Arrays:
        """The features of a whole utterance: its "tokens" (n,) as keys."""
        return {"tokens": token_keys(self._text(utterance))}

    def token_names(self, utterance: Utterance) -> list[str]:
        """The utterance's tokens, in order."""
        return self._text(utterance).split()

    def times(self, utterance: Utterance) -> Spans | None:
        """Each token's start and end in seconds into the file, if the corpus gives them."""
        stream = utterance.stream(self.options.tokens)
        return stream.times if stream and not self.options.chars else None

    def _text(self, utterance: Utterance) -> str:
        stream = utterance.stream(self.options.tokens)
        text = stream.text if stream else ""
        if self.options.chars and (words := unicodedata.normalize("NFC", text).split()):
            return " ".join(WORD_EDGE.join(["", *words, ""]))
        return text
