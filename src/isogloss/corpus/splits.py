"""Corpora that come already divided into training, development and test parts."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from isogloss.core.errors import CorpusError

log = logging.getLogger("isogloss")

SPLIT_NAMES = frozenset(
    "train training dev val valid validation eval evaluation test testing".split()
)


def files_of_split(
    path: Path, files_in: Callable[[Path], list[Path]], split: str | None
) -> list[Path]:
    """A folder's files of that split, or a single file once its name shows that it is of it."""
    if path.is_dir():
        return choose_split(path, files_in(path), split)
    return choose_split(path.parent.parent, [path], split)


def choose_split(folder: Path, parts: Sequence[Path], split: str | None) -> list[Path]:
    """The files or folders whose names hold the word `split`, or without one all of them."""
    words = {part: re.split(r"[\W_]+", str(part.relative_to(folder)).lower()) for part in parts}
    present = ", ".join(sorted(SPLIT_NAMES & {word for own in words.values() for word in own}))
    if split is None:
        if "," in present:
            log.warning(f"Reading every split of {folder} ({present}). --split chooses one.")
        return list(parts)
    wanted = "/".join(["", *re.split(r"[\W_]+", split.lower()), ""])
    chosen = [part for part in parts if wanted in "/".join(["", *words[part], ""])]
    if not chosen:
        raise CorpusError(f"{folder} has no split {split!r}. It has: {present or 'none'}.")
    return chosen
