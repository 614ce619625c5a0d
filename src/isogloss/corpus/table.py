"""Rows of text under a header to utterances, for every manifest that is a table."""

import logging
import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from operator import itemgetter
from pathlib import Path

from isogloss.core.errors import CorpusError
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Stream, Utterance
from isogloss.corpus import cells
from isogloss.corpus.columns import (
    HEADER_WITHIN,
    find_columns,
    header_score,
    overlooked,
    stream_columns,
)
from isogloss.corpus.ids import file_ids, span_id
from isogloss.corpus.paths import recipe_folder, resolve_paths
from isogloss.corpus.reading import current

log = logging.getLogger("isogloss")

_EDGE_ROWS = 3  # at each end, where a decoration may stand
COLUMN_OPTIONS = (
    "path_column",
    "dialect_column",
    "speaker_column",
    "start_column",
    "end_column",
    "token_column",
)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?", re.IGNORECASE)
_RULE = re.compile(r"`{3,}\w*|~{3,}|[-:=\s|]{3,}")


def is_decoration(row: Sequence[str]) -> bool:
    """Whether a row is a sum, a code fence or a rule, which people leave in and around tables."""
    first = next(filter(None, map(str.strip, row)), "")
    return bool(_TOTAL.fullmatch(first) or _RULE.fullmatch("".join(row).strip()))


def read_table(
    source: Path,
    rows: Sequence[Sequence[str]],
    options: CorpusOptions,
    decimal_comma: bool = False,
    audio_folder: Path | None = None,
    has_header: bool = True,
) -> list[Utterance]:
    """Relative paths start from `audio_folder`, by default the manifest's folder or one above.

    Without `has_header`, the first row was made from the keys of records, and is not counted.
    """
    if not any(map(any, rows)):
        return []
    table = _Table(source, rows, options, has_header)
    names = [name.replace("\\", "/").replace("/", os.sep) for name in table.text("path")]
    has_audio = "path" in table.columns
    if has_audio and "" in names:
        raise table.error(names.index(""), "no audio file is named")
    decimal_comma = decimal_comma and table.check_decimal_marks()
    given_starts, ends = (table.times(role, decimal_comma) for role in ("start", "end"))
    table.refuse_half_spans(given_starts, ends)
    starts = [start or 0.0 for start in given_starts]
    if "duration" in table.columns:
        lengths = table.times("duration", decimal_comma)
        ends = [x if x is None else round(a + x, 6) for a, x in zip(starts, lengths, strict=True)]
    for i, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if end is not None and end <= start:
            raise table.error(i, f"the end ({end:g}) is not after the start ({start:g})")
    channels = table.parsed("channel", cells.channel)
    ids = table.text("id")
    if "" in ids:
        made = file_ids(names) if has_audio else [f"row{n + has_header}" for n in table.numbers]
        if table.columns.keys() & {"start", "end", "channel"}:
            made = list(map(span_id, made, starts, ends, channels, strict=True))
        ids = [given or default for given, default in zip(ids, made, strict=True)]
    columns = (
        ids,
        resolve_paths(names, audio_folder or recipe_folder(names, source.parent))
        if has_audio
        else names,
        table.parsed("dialect", lambda text: text or None),
        table.parsed("speaker", lambda text: text or None),
        table.parsed("gender", cells.gender),
        starts,
        ends,
        channels,
        table.parsed("fold", lambda text: text or None),
        table.streams(),
    )
    # Utterance's own constructor is a Python call for each row.
    unset = [[None] * len(ids)] * (Utterance._fields.index("columns") - len(columns))
    fields = zip(*columns, *unset, table.other_columns(), strict=True)
    return list(map(partial(tuple.__new__, Utterance), fields))


class _Table:
    """The rows that hold data, read a column at a time, and the row numbers for messages."""

    def __init__(
        self, source: Path, rows: Sequence[Sequence[str]], options: CorpusOptions, has_header: bool
    ) -> None:
        self.source, self.has_header = source, has_header
        top = range(min(len(rows), HEADER_WITHIN if has_header else 1))
        at = max(top, key=lambda i: (header_score(rows[i], options), any(rows[i])))
        header = self.header = rows[at]
        self.columns = find_columns(source, header, options)
        self.token_columns = stream_columns(header, options)
        # Empty rows go, and so does a header repeated where two files were joined.
        self.numbers = [
            i for i in range(at + 1, len(rows)) if "".join(rows[i]).strip() and rows[i] != header
        ]
        for i in {*self.numbers[:_EDGE_ROWS], *self.numbers[-_EDGE_ROWS:]}:
            if is_decoration(rows[i]):
                self.numbers.remove(i)
        self.rows = [rows[i] for i in self.numbers]
        width = len(header)
        for i in [i for i, row in enumerate(self.rows) if len(row) != width]:
            row = self.rows[i]
            if "".join(row[width:]).strip():
                raise self.error(
                    i, f"{len(row)} cells under {width} headings. Quote cells that hold a separator"
                )
            self.rows[i] = [*row, *[""] * (width - len(row))]

        self._account(options)

    def _account(self, options: CorpusOptions) -> None:
        reading = current()
        reading.roles |= {
            x: f"the column {self.header[i].strip()}" for x, i in self.columns.items()
        }
        for heading, role in overlooked(self.header, self.columns):
            given_elsewhere = role == "speaker" and (options.pattern or options.speakers)
            if heading not in reading.unused and not given_elsewhere:
                log.warning(
                    f"{self.source}: the column {heading!r} is not used. If it is the {role}, pass "
                    f"--{role}-column {shlex.quote(heading)}."
                )
        reading.unused |= dict.fromkeys(self._others().values())

    def _others(self) -> dict[int, str]:
        """The headings of the columns that have no role, by position."""
        taken = {*self.columns.values(), *self.token_columns.values()}
        return {i: x.strip() for i, x in enumerate(self.header) if i not in taken and x.strip()}

    def other_columns(self) -> Iterable[tuple[tuple[str, str], ...]]:
        columns = [
            zip(repeat(heading), map(str.strip, map(itemgetter(i), self.rows)))
            for i, heading in self._others().items()
        ]
        return zip(*columns, strict=True) if columns else [()] * len(self.rows)

    def text(self, role: str) -> list[str]:
        if role not in self.columns:
            return [""] * len(self.rows)
        return list(map(str.strip, map(itemgetter(self.columns[role]), self.rows)))

    def streams(self) -> Sequence[tuple[Stream, ...]]:
        columns = [
            [Stream(name, " ".join(row[at].split())) for row in self.rows]
            for name, at in sorted(self.token_columns.items())
            # A column of single numbers headed "words" counts them.
            if not all(re.fullmatch(r"[\d.]*", row[at].strip()) for row in self.rows)
        ]
        return list(zip(*columns, strict=True)) or [()] * len(self.rows)

    def parsed[T](self, role: str, parse: Callable[[str], T]) -> list[T]:
        """A column's parsed values. Each distinct one is parsed and held in memory only once."""
        if role not in self.columns:
            return [parse("")] * len(self.rows)
        texts = self.text(role)
        meanings = {}
        for text in dict.fromkeys(texts):
            try:
                meanings[text] = parse(text)
            except ValueError as error:
                raise self.error(texts.index(text), f"{role} {text!r} {error}") from None
        return list(map(meanings.__getitem__, texts))

    def times(self, role: str, decimal_comma: bool) -> Sequence[float | None]:
        """Times are nearly all distinct, and nearly always plain numbers."""
        with suppress(ValueError):
            plain = list(map(float, self.text(role)))
            if all(0 <= value < cells.MAX_SECONDS for value in plain):
                return plain
        return self.parsed(role, partial(cells.seconds, decimal_comma=decimal_comma))

    def refuse_half_spans(
        self, starts: Sequence[float | None], ends: Sequence[float | None]
    ) -> None:
        """An empty cell is the file's own start or end, but NaN or n/a is a time that was lost.

        A row that lacks both is a whole recording, as R writes one.
        """
        for role, times, other in (("start", starts, "end"), ("end", ends, "start")):
            if role in self.columns and None in times:
                texts, others = self.text(role), self.text(other)
                for i, text in enumerate(texts):
                    both = others[i] and starts[i] is ends[i] is None
                    from_zero = role == "end" and not starts[i]
                    if text and times[i] is None and not both and not from_zero:
                        raise self.error(
                            i,
                            f"the {role} is {text!r}. Give a time, or leave the cell empty for "
                            f"the {role} of the file",
                        )

    def check_decimal_marks(self) -> bool:
        """Whether times use decimal commas. If they do, 1.234 might mean more than a thousand."""
        times = self.text("start") + self.text("end")
        commas = [text for text in times if "," in text]
        if not commas or any(re.search(r",\d{3}\.", text) for text in commas):
            return False
        for i, text in enumerate(times):
            if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
                raise self.error(
                    i % len(self.rows),
                    f"{text!r} is ambiguous beside {commas[0]!r}. Use one decimal mark throughout",
                )
        return True

    def error(self, index: int, problem: str) -> CorpusError:
        return CorpusError(
            f"{self.source}, row {self.numbers[index] + self.has_header}: {problem}."
        )
