"""What a manifest's cells mean. A bad value raises ValueError with the reason."""

import re
from contextlib import suppress

from isogloss.core.labels import label_key

_GENDERS = {
    **dict.fromkeys(["f", "female", "female_feminine", "woman", "w"], "female"),
    **dict.fromkeys(["m", "male", "male_masculine", "man"], "male"),
}
_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}
_NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "-")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
MAX_SECONDS = 1e7


def gender(text: str) -> str | None:
    return _GENDERS.get(label_key(text).rstrip("."))


def channel(text: str) -> int | None:
    text = label_key(text)
    if text in _NO_VALUE:
        return None
    if match := re.fullmatch(r"(\d{1,4})([.,]0+)?", text):
        return int(match[1])
    if text in _SIDES:
        return _SIDES[text]
    raise ValueError("is not a channel: count from 0, or use A and B")


def seconds(text: str, decimal_comma: bool = False) -> float | None:
    """A number of seconds, or h:mm:ss. `decimal_comma` settles what 1,234 means."""
    try:
        value = float(text)
    except ValueError:
        value = _spelt_seconds(label_key(text), decimal_comma)
    if value != value:
        return None
    if not 0 <= value < MAX_SECONDS:
        raise ValueError("is not a time in seconds from the start of the file")
    return value


def required_seconds(text: str) -> float:
    """As `seconds`, where a missing value is a mistake."""
    with suppress(ValueError):
        if (value := seconds(text, decimal_comma=True)) is not None:
            return value
    raise ValueError(f"{text!r} is not a number of seconds")


def check_span(start: float, end: float | None) -> None:
    if end is not None and not 0 <= start < end < MAX_SECONDS:
        raise ValueError(f"the end ({end:g}) is not a time after the start ({start:g})")


def _spelt_seconds(text: str, decimal_comma: bool) -> float:
    if text in _NO_VALUE:
        return float("nan")
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, rest = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return hours * 3600 + minutes * 60 + rest
    if not decimal_comma and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError("could hold a decimal comma or a thousands mark: use a decimal point")
    # Thousands marks go; what remains has at most a decimal mark.
    plain = re.sub(r"[\s'’](?=\d{3})|[.,](?=\d{3}[.,])|\s*s$", "", text).replace(",", ".")
    try:
        return float(plain)
    except ValueError:
        raise ValueError("is not a number of seconds") from None
