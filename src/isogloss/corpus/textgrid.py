"""TextGrids or ELAN files beside recordings: one tier says when the speaker is talking."""

import logging
import math
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from isogloss.core.errors import CorpusError, OptionError, listing, unknown
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Interval, Utterance
from isogloss.corpus.cells import MAX_SECONDS
from isogloss.corpus.columns import role_of
from isogloss.corpus.elan import UNWRITTEN, read_elan
from isogloss.corpus.ids import span_id
from isogloss.corpus.reading import current
from isogloss.corpus.text import read_text

log = logging.getLogger("isogloss")

NO_TIER = "none"
SUFFIXES = (".eaf", ".textgrid")  # of a recording that has both, the later counts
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


def parse_textgrid(text: str, points: bool = False) -> list[tuple[str, list[Interval]]]:
    """The interval tiers, with their names. Raises ValueError if the text is not a TextGrid.

    With `points`, point tiers come too: a point is an interval whose end is NaN.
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
            elif points:
                tiers.append((name, [Interval(float(a), math.nan, label) for a, label in items]))
    except StopIteration:
        raise ValueError("it ends too soon") from None
    return tiers


def cut_by_tier(utterances: list[Utterance], options: CorpusOptions) -> list[Utterance]:
    """Each whole recording that has a TextGrid becomes its tier's stretches of speech."""
    if options.tier == NO_TIER:
        return utterances
    whole = [u.path for u in utterances if u.path and not u.start and u.end is None]
    grids = annotations_of(whole)
    if options.tier and utterances and not whole:
        raise OptionError("--tier cuts whole recordings, and this corpus has none.")
    lacking = [name for name in dict.fromkeys(whole) if name not in grids]
    if options.tier and not grids:
        raise CorpusError(f"These recordings have no TextGrid or ELAN file:{listing(lacking)}")
    if lacking and grids:
        # Whole, it would have the voices that the tier was to leave out.
        fate = "left out" if options.tier else "used whole"
        log.warning(f"These have no TextGrid or ELAN file, and are {fate}:{listing(lacking)}")
    cut: list[Utterance] = []
    failures = []
    for u in utterances:
        if u.start or u.end is not None or (u.path not in grids and not options.tier):
            cut.append(u)
        elif u.path in grids:
            tiers = read_tiers(grids[u.path], options.encoding)
            try:
                cut += _stretches(u, grids[u.path], tiers, options)
            except CorpusError as error:
                failures.append(error)
    # If most lack the tier, it is the choice that is wrong.
    if 2 * len(failures) > len(grids):
        raise failures[0]
    if failures:
        log.warning(f"These recordings are left out:{listing(map(str, failures))}")
    if grids and options.tier:
        current().roles["start"] = f"the tier {options.tier}"
    return cut


def annotations_of(recordings: Iterable[str]) -> dict[str, Path]:
    """The TextGrid or ELAN file beside each recording that has one."""

    @cache
    def by_stem(folder: Path) -> dict[str, Path]:
        files = [folder / name for name in os.listdir(folder)] if folder.is_dir() else []
        return {x.stem: x for suffix in SUFFIXES for x in files if x.suffix.lower() == suffix}

    found = {name: by_stem(Path(name).parent).get(Path(name).stem) for name in recordings}
    return {name: file for name, file in found.items() if file}


def read_tiers(
    path: Path, encoding: str | None = None, points: bool = False
) -> list[tuple[str, list[Interval]]]:
    """The tiers of a TextGrid or an ELAN file, with their names. See `parse_textgrid`."""
    if path.suffix.lower() == ".eaf":
        return read_elan(path)
    with path.open("rb") as file:
        head = file.read(200).replace(b"\0", b"")
    for mark, kind in ((b"ooBinaryFile", "binary"), (b"Praat chronological", "chronological")):
        if mark in head:
            raise CorpusError(
                f"{path} is a {kind} TextGrid. Open it in Praat, and choose Save as text file."
            )
    try:
        return parse_textgrid(read_text(path, encoding), points)
    except ValueError as error:
        raise CorpusError(f"{path} is not a TextGrid saved as text: {error}.") from None


def spoken(intervals: list[Interval]) -> list[Interval]:
    """The intervals that mark something other than a pause."""
    return [
        Interval(max(start, 0.0), end, text)
        for start, end, text in intervals
        if text.strip().casefold() not in _PAUSES and max(start, 0) < end < MAX_SECONDS
    ]


def _stretches(
    utterance: Utterance,
    path: Path,
    tiers: list[tuple[str, list[Interval]]],
    options: CorpusOptions,
) -> Iterator[Utterance]:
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
        label = text.strip() if holds_dialects and text != UNWRITTEN else ""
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
