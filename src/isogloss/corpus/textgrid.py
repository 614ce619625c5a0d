"""Praat TextGrids beside recordings: one tier says when the speaker of interest is talking."""

import logging
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from isogloss.core.errors import CorpusError, OptionError, listing, unknown
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.cells import MAX_SECONDS
from isogloss.corpus.columns import role_of
from isogloss.corpus.ids import span_id
from isogloss.corpus.text import read_text

log = logging.getLogger("isogloss")

NO_TIER = "none"
_PAUSES = frozenset({"", "sil", "sp", "silent", "silence", "pause", "<p:>", "<sil>", "#", "_"})
_JOINED_GAP = 0.3  # seconds; a tier of words becomes stretches of speech
# Long and short files hold the same quoted texts and free-standing numbers. All else is comment.
_TOKEN = re.compile(
    r'"((?:[^"]|"")*+)"|![^\n]*|\[[^\]\n]{0,20}\]|(?<![^\s=])([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?!\S)'
)


_TIER_KINDS = {
    "words": re.compile(r"(?<![^\W_])(words?|wrd|ORT-MAU)(?![^\W_])", re.IGNORECASE),
    "phones": re.compile(r"(?<![^\W_])(phones?|phonemes?|phn)(?![^\W_])|^MAU$", re.IGNORECASE),
}


def kind_of_tier(name: str) -> str | None:
    """ "words" or "phones", if an aligner would give that name to a tier of them."""
    return next((kind for kind, names in _TIER_KINDS.items() if names.search(name)), None)


class Interval(NamedTuple):
    start: float
    end: float
    text: str


def parse_textgrid(text: str) -> list[tuple[str, list[Interval]]]:
    """The interval tiers, with their names. Raises ValueError if the text is not a TextGrid.

    praatio's reader would drop minus signs, and take a truncated short file for a whole one.
    """
    tokens = (m[2] or m[1].replace('""', '"') for m in _TOKEN.finditer(text) if m.lastindex)

    def take(count: int) -> list[str]:
        return [next(tokens) for _ in range(count)]

    tiers = []
    try:
        _, kind, _, _, size = take(5)
        if kind != "TextGrid":
            raise ValueError(f"it holds a {kind}")
        for _ in range(int(size)):
            kind, name, _, _, count = take(5)
            items = [take(3 if kind == "IntervalTier" else 2) for _ in range(int(count))]
            if kind == "IntervalTier":
                tiers.append((name, [Interval(float(a), float(b), label) for a, b, label in items]))
    except StopIteration:
        raise ValueError("it ends too soon") from None
    return tiers


def cut_by_tier(utterances: list[Utterance], options: CorpusOptions) -> list[Utterance]:
    """Each whole recording that has a TextGrid becomes its tier's stretches of speech."""
    if options.tier == NO_TIER:
        return utterances
    beside = cache(_textgrids_in)
    whole = {u.path: Path(u.path) for u in utterances if not u.start and u.end is None}
    grids = {name: beside(path.parent).get(path.stem) for name, path in whole.items()}
    if options.tier and utterances and not any(whole):
        raise OptionError("--tier cuts whole recordings, and this corpus has none.")
    if lacking := [name for name, grid in grids.items() if grid is None]:
        if options.tier:
            raise CorpusError(f"These recordings have no TextGrid beside them:{listing(lacking)}")
        if len(lacking) < len(grids):
            log.warning(f"These have no TextGrid, and are used whole:{listing(lacking)}")
    cut: list[Utterance] = []
    for utterance in utterances:
        grid = grids.get(utterance.path) if not utterance.start and utterance.end is None else None
        cut += _stretches(utterance, grid, options) if grid else [utterance]
    return cut


def _textgrids_in(folder: Path) -> dict[str, Path]:
    names = os.listdir(folder) if folder.is_dir() else []
    return {name[:-9]: folder / name for name in names if name.lower().endswith(".textgrid")}


def read_tiers(path: Path, encoding: str | None = None) -> list[tuple[str, list[Interval]]]:
    """The interval tiers of a TextGrid file, with their names."""
    try:
        return parse_textgrid(read_text(path, encoding))
    except ValueError as error:
        raise CorpusError(f"{path} is not a TextGrid saved as text: {error}.") from None


def spoken(intervals: list[Interval]) -> list[Interval]:
    """The intervals that mark something other than a pause."""
    return [
        Interval(max(start, 0.0), end, text)
        for start, end, text in intervals
        if text.strip().casefold() not in _PAUSES and max(start, 0) < end < MAX_SECONDS
    ]


def _stretches(utterance: Utterance, path: Path, options: CorpusOptions) -> Iterator[Utterance]:
    tiers = read_tiers(path, options.encoding)
    names = [name for name, _ in tiers]
    wanted = options.tier and options.tier.strip().casefold()
    chosen = [tier for tier in tiers if wanted in (None, tier[0].strip().casefold())]
    if options.tier and not chosen:
        raise CorpusError(f"{path}: {unknown('tier', options.tier, names)}")
    if sorted(str(kind_of_tier(name)) for name, _ in chosen) == ["phones", "words"]:
        yield utterance  # an aligner's, of one speaker
        return
    if len(chosen) != 1:
        raise CorpusError(
            f"{path} has these interval tiers: {', '.join(names) or 'none'}. Name the speaker's "
            f"with --tier, or use whole recordings with --tier {NO_TIER}."
        )
    name, intervals = chosen[0]
    holds_dialects = role_of(name) == "dialect" and not utterance.dialect
    joined: list[Interval] = []
    for start, end, text in spoken(intervals):
        label = text.strip() if holds_dialects else ""
        if joined and start - joined[-1].end <= _JOINED_GAP and joined[-1].text == label:
            start = joined.pop().start
        joined.append(Interval(start, end, label))
    if not joined:
        log.warning(
            f"{path}: nothing is marked on the tier {name!r}, so the recording is left out."
        )
    for start, end, label in joined:
        name = span_id(utterance.id, start, end, None)
        yield utterance._replace(id=name, start=start, end=end, dialect=label or utterance.dialect)
