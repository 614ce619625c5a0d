"""A table with a row for each speaker, whose dialect, gender and other columns join a corpus."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import cells, delimited, excel
from isogloss.corpus.columns import HEADER_WITHIN, assign_roles, header_score, plain_heading
from isogloss.corpus.reading import current
from isogloss.corpus.records import as_rows, is_json, read_records
from isogloss.corpus.table import is_decoration
from isogloss.corpus.text import read_text

log = logging.getLogger("isogloss")

_JOINED = ("dialect", "gender", "fold")


@dataclass(frozen=True)
class SpeakerTable:
    path: Path
    header: list[str]
    roles: dict[str, int]
    rows: dict[str, list[str]]  # by the key of the speaker's id
    corpus_options: CorpusOptions  # less the names of columns that turned out to be the table's

    @classmethod
    def read(cls, path: Path, options: CorpusOptions) -> Self:
        lines = _lines(path, options)
        at = max(
            range(min(len(lines), HEADER_WITHIN)),
            key=lambda i: header_score(lines[i], options),
            default=0,
        )
        header = lines[at] if lines else []
        if not header_score(header, options):
            raise CorpusError(f"{path} needs a header, such as: speaker, dialect, gender.")
        names = set(map(plain_heading, header))
        chosen = {x: getattr(options, f"{x}_column") for x in ("speaker", "dialect")}
        chosen = {
            role: name for role, name in chosen.items() if name and plain_heading(name) in names
        }
        roles = assign_roles(path, header, chosen, ("speaker", "id", *_JOINED))
        first = next(i for i, heading in enumerate(header) if heading)
        roles.setdefault("speaker", roles.pop("id", first))
        rows: dict[str, list[str]] = {}
        for number, line in enumerate(lines[at + 1 :], at + 2):
            if any(line) and line != header and not is_decoration(line):
                if any(line[len(header) :]):
                    raise CorpusError(
                        f"{path}, row {number}: {len(line)} cells under {len(header)} headings."
                    )
                row = (line + [""] * len(header))[: len(header)]
                if not (name := row[roles["speaker"]]):
                    raise CorpusError(f"{path}, row {number}: no speaker is named.")
                if rows.setdefault(label_key(name), row) != row:
                    raise CorpusError(
                        f"{path}, row {number}: {name} stands twice, with different values."
                    )
        rest = replace(options, dialect_column=None) if "dialect" in chosen else options
        return cls(path, header, roles, rows, rest)

    def join(self, utterances: list[Utterance], overrule: bool) -> list[Utterance]:
        """Give each utterance its speaker's row, found by its speaker id or else in its path.

        With `overrule`, the corpus's own labels are only guesses from folders, and do not count.
        """
        loose: dict[str, list[str] | None] = {}
        for key, own in self.rows.items():
            loose[_number(key)] = None if _number(key) in loose else own

        def row_of(names: Iterable[str]) -> list[str] | None:
            keys = list(map(label_key, names))
            exact = (self.rows.get(key) for key in keys)
            return next(filter(None, [*exact, *(loose.get(_number(key)) for key in keys)]), None)

        reading, joined, absent = current(), [], dict[str, None]()
        in_path = overrule and reading.roles.get("speaker") != "the pattern"
        found: dict[object, list[str] | None] = {}
        others = [i for i, name in enumerate(self.header) if name and i not in self.roles.values()]
        for u in utterances:
            names = (u.speaker,) if u.speaker and not in_path else _names_in(u.path)
            if names not in found:
                found[names] = row_of(names)
            if (row := found[names]) is None:
                absent[u.speaker or u.path or u.id] = None
                joined.append(
                    u._replace(dialect=None) if overrule and "dialect" in self.roles else u
                )
                continue
            if overrule and u.dialect and row_of([u.dialect]) is row:  # its folder is the speaker's
                u = u._replace(dialect=None)
            given = {x: row[self.roles[x]] for x in _JOINED if x in self.roles}
            dialect = (
                given.get("dialect", u.dialect) if overrule else given.get("dialect") or u.dialect
            )
            if not overrule and u.dialect and label_key(dialect or "") != label_key(u.dialect):
                raise CorpusError(
                    f"{u.id} is {u.dialect} in the corpus, and {dialect} in {self.path}. Remove or "
                    "rename one of the two columns."
                )
            joined.append(
                u._replace(
                    speaker=u.speaker if u.speaker and not in_path else row[self.roles["speaker"]],
                    dialect=dialect or None,
                    gender=cells.gender(given.get("gender", "")) or u.gender,
                    fold=given.get("fold") or u.fold,
                    columns=u.columns + tuple((self.header[i], row[i]) for i in others),
                )
            )
        if not any(found.values()):
            ids = (row[self.roles["speaker"]] for row in self.rows.values())
            raise CorpusError(
                f"{self.path} names no speaker of the corpus, such as {next(iter(absent))}. "
                "Name its column of ids with --speaker-column, or the ids in the paths with "
                f"--pattern. Its column {self.header[self.roles['speaker']]} has:{listing(ids, 3)}"
            )
        if absent:
            log.warning(f"{self.path} has no row for these:{listing(absent, 5)}")
        reading.roles |= {
            x: f"the column {self.header[i]} of {self.path.name}" for x, i in self.roles.items()
        }
        reading.unused |= dict.fromkeys(self.header[i] for i in others)
        return joined


def _lines(path: Path, options: CorpusOptions) -> list[list[str]]:
    lines: Sequence[Sequence[str]]
    if excel.recognises(path):
        lines = excel.read_rows(path, replace(options, sheet=None))
    elif is_json(path):
        lines = as_rows(read_records(path, options.encoding))
    else:
        lines, _ = delimited.read_rows(path, options)
        if not any(len(line) > 1 and header_score(line, options) for line in lines[:HEADER_WITHIN]):
            lines = _spaced(path, options)
    return [[cell.strip() for cell in line] for line in lines]


def _spaced(path: Path, options: CorpusOptions) -> list[list[str]]:
    """Columns with spaces between. Only the last may hold spaces, unless all are set wider."""
    lines = read_text(path, options.encoding).split("\n")
    header = max(lines[:HEADER_WITHIN], key=lambda line: header_score(line.split(), options))
    count = len(wide := re.split(r"\s{2,}|\t", header.strip()))
    count = count if count > 1 else len(wide := header.split())

    def split(line: str) -> list[str]:
        parts = re.split(r"\s{2,}|\t", line.strip())
        return parts if len(parts) == count else line.split(None, count - 1)

    return [wide if line == header else split(line) for line in lines]


def _names_in(path: str) -> tuple[str, ...]:
    """What could be a speaker's id: the folders from the nearest, and the start of the name."""
    file = Path(path)
    return (*file.parts[-2::-1], file.stem, re.split("[-_]", file.stem)[0])


def _number(key: str) -> str:
    """An id without the letters and zeros before its number: tables say 225 for p225 or 0225."""
    return re.sub(r"^[a-z_-]*0*(?=\d+$)", "", key)
