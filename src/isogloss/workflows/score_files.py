"""Scores that other systems wrote."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions
from isogloss.core.scores import Scores
from isogloss.core.utterance import Utterance
from isogloss.corpus import delimited
from isogloss.corpus.columns import HEADER_WITHIN, role_of
from isogloss.corpus.records import as_text, is_json, read_records
from isogloss.corpus.text import read_text
from isogloss.workflows.material import Skipped

ScoresLike = Scores | str | os.PathLike[str]
_Item = tuple[int, str, str, str]  # line, id, label, value

_LEAST_PROBABILITY = 1e-12
_PREFIXES = ("score_", "p_")
_FORMS = (
    "Give a table with an id column and a column for each dialect, lines of `id dialect score`, "
    "or the output of `isogloss identify --json`."
)


def read_scores(path: str | os.PathLike[str], labels: Sequence[str]) -> Scores:
    """Log-likelihoods, or probabilities if every row adds up to one, of those `labels` it has."""
    path, keys = Path(path), {label_key(label): label for label in labels}
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    try:
        for line, name, label, text in _items(path, keys):
            if label_key(label) in keys and text.strip():
                try:
                    value = float(text.replace("\u2212", "-").replace(",", "."))
                except ValueError:
                    value = math.nan
                if not abs(value) < 1e30:
                    raise CorpusError(f"{path}, line {line}: {text!r} is not a finite number.")
                if rows[name].setdefault(keys[label_key(label)], value) != value:
                    raise CorpusError(f"{path}, line {line}: {name} is scored twice, differently.")
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}.") from error
    found = [label for label in labels if any(label in row for row in rows.values())]
    if len(found) < 2:
        raise CorpusError(
            f"{path} has no scores for the dialects {', '.join(labels)[:300]}. {_FORMS}"
        )
    if gaps := [f"{name}: {x}" for name, row in rows.items() for x in found if x not in row]:
        raise CorpusError(f"{path} lacks these scores:{listing(gaps, 5)}")
    matrix = np.array([[row[label] for label in found] for row in rows.values()])
    # The corpus may lack some of the file's dialects, and then the rows add up to less.
    if matrix.min() >= 0 and matrix.sum(axis=1).max() < 1.02 and matrix.sum(axis=1).max() > 0.5:
        matrix = np.log(np.maximum(matrix, _LEAST_PROBABILITY))
    return Scores(tuple(rows), tuple(found), matrix)


def _items(path: Path, keys: dict[str, str]) -> Iterator[_Item]:
    if is_json(path):
        for line, record in enumerate(read_records(path, None), 1):
            values = record.get("probabilities") or record.get("scores") or {}
            for label, value in values.items() if isinstance(values, dict) else ():
                yield line, as_text(record.get("id")), label, str(value)
        return
    rows, _ = delimited.read_rows(path, CorpusOptions())
    if max(map(len, rows), default=0) < 3 or (
        len(rows[0]) < 3 and len(rows[0] and rows[0][0].split()) > 2
    ):
        rows = [line.split() for line in read_text(path).split("\n")]
    rows = [[_unguarded(cell.strip()) for cell in row] for row in rows]

    def label_of(heading: str) -> str:
        bare = (heading[len(x) :] for x in _PREFIXES if heading.lower().startswith(x))
        return next(bare, heading) if label_key(heading) not in keys else heading

    for at, header in enumerate(rows[:HEADER_WITHIN]):
        columns = {
            i: label_of(x) for i, x in enumerate(header) if i and label_key(label_of(x)) in keys
        }
        if len(set(columns.values())) >= 2:
            own = next(
                (i for i, x in enumerate(header) if role_of(x) == "id" and i not in columns), 0
            )
            for line, row in enumerate(rows[at + 1 :], at + 2):
                if any(row) and row != header:
                    if len(row) < max(columns) + 1 or any(row[len(header) :]):
                        raise CorpusError(
                            f"{path}, line {line}: {len(row)} cells under {len(header)} headings."
                        )
                    yield from ((line, row[own], label, row[i]) for i, label in columns.items())
            return
    # Kaldi's way has the dialect first.
    triples = [(line, row) for line, row in enumerate(rows, 1) if len(row) >= 3]
    label = max((1, 0), key=lambda i: sum(label_key(row[i]) in keys for _, row in triples))
    yield from ((line, row[1 - label], row[label], row[2]) for line, row in triples)


def _unguarded(cell: str) -> str:
    """Our CSV files put an apostrophe before whatever a spreadsheet would run."""
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell


def scored_rows(
    utterances: Sequence[Utterance], files: dict[str, Scores]
) -> tuple[list[Utterance], list[Skipped]]:
    """The utterances that every file has scored, and the others."""
    known = {title: set(scores.ids) for title, scores in files.items()}
    kept, skipped = [], []
    for utterance in utterances:
        if lacking := [title for title, ids in known.items() if utterance.id not in ids]:
            skipped.append(Skipped(utterance, f"no score in {lacking[0]}"))
        else:
            kept.append(utterance)
    if not kept:
        examples = ", ".join(f"{title} has {scores.ids[0]!r}" for title, scores in files.items())
        raise CorpusError(
            f"No recording has scores. The corpus has ids like {utterances[0].id!r}; {examples}."
        )
    return kept, skipped
