"""Errors that a user can act on. Each message names the cause and, where there is one, the cure."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class IsoglossError(Exception):
    """Root of every error that isogloss raises on purpose."""


class OptionError(IsoglossError):
    """An option, system name or recipe is wrong."""


class CorpusError(IsoglossError):
    """A corpus cannot be read, or cannot support what was asked of it."""


class AudioError(IsoglossError):
    """One recording cannot be decoded."""


class ModelError(IsoglossError):
    """A model file or a pretrained encoder cannot be used."""


class WeightsError(ModelError):
    """Pretrained weights cannot be found. Whoever asked for them adds the way out."""


@contextmanager
def if_weights_are_missing(remedy: str) -> Iterator[None]:
    """Add `remedy` to a WeightsError. Each command has its own flags for pointing at weights."""
    try:
        yield
    except WeightsError as error:
        raise ModelError(f"{error}\n{remedy}") from error


class OutputError(IsoglossError):
    """An output may not be written where it was asked for, or writing it failed."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """The message for a misspelt name: the nearest match, then every valid one."""
    names = list(valid)
    close = get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}."


def listing(items: Iterable[str], most: int = 10) -> str:
    """Indented lines for a message, cut short after `most`."""
    lines = list(items)
    rest = [f"... and {len(lines) - most} more"] if len(lines) > most else []
    return "".join(f"\n  {line}" for line in lines[:most] + rest)
