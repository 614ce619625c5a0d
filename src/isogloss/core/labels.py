"""Labels as users type them."""

import unicodedata

from isogloss.core.errors import OptionError


def label_key(label: str) -> str:
    """Case, stray spaces, full-width letters and the encoding of accents make no difference."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def split_labels(texts: list[str] | None, labels: tuple[str, ...]) -> list[str] | None:
    """Commas separate labels, except in a label that is given alone."""
    if not texts:
        return None
    return [part for text in texts for part in ([text] if text in labels else text.split(","))]


def parse_priors(texts: list[str] | None, labels: tuple[str, ...]) -> dict[str, float]:
    priors = {}
    for text in texts or []:
        for setting in [text] if text.rpartition("=")[0] in labels else text.split(","):
            label, _, share = setting.rpartition("=")
            try:
                priors[label] = float(share)
            except ValueError:
                raise OptionError(f"Write a prior as DIALECT=0.7, not {text!r}.") from None
    return priors
