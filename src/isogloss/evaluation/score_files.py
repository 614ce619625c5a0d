"""Scores that other systems wrote."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from isogloss.clips.clip_set import Skipped
from isogloss.core.errors import CorpusError, OptionError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions, TestOptions
from isogloss.core.scores import Scores
from isogloss.core.utterance import Utterance
from isogloss.corpus import delimited
from isogloss.corpus.columns import HEADER_WITHIN, role_of
from isogloss.corpus.records import as_text, is_json, read_records
from isogloss.corpus.table import is_decoration
from isogloss.corpus.text import read_text

log = logging.getLogger("isogloss")

ScoresLike = Scores | str | os.PathLike[str]
_Item = tuple[int, str, str, str]  # line, id, label, value

_LEAST_PROBABILITY, _LARGEST = 1e-12, 1e30
_PREFIXES = ("score_", "p_")
_FORMS = (
    "Give a table with an id column and a column for each dialect, lines of `id dialect score`, "
    "or the output of `isogloss identify --json`."
)


def refuse_score_scale(settings: TestOptions) -> None:
    if settings.score_scale != "auto":
        raise OptionError("--score-scale is for a file of another system's scores.")


def as_scores(source: ScoresLike, labels: Sequence[str], scale: str) -> tuple[Scores, list[str]]:
    """Log-likelihoods with the spelling of `labels`, and for a file a note on how it was read."""
    if not isinstance(source, Scores):
        scores, reading = read_scores(source, labels, scale)
        return scores, [f"{os.fspath(source)} is read as {reading}."]
    matrix = np.asarray(source.matrix, float)
    if matrix.shape != (len(source.ids), len(source.labels)) or not matrix.size:
        raise CorpusError(
            f"Scores need a row for each id and a column for each label, not {matrix.shape}."
        )
    if not (np.abs(matrix) < _LARGEST).all():
        raise CorpusError("Some of the scores are not finite numbers.")
    spelling = {label_key(label): label for label in labels}
    names = tuple(spelling.get(label_key(label), label) for label in source.labels)
    given = Scores(tuple(source.ids), names, matrix)
    return (_as_logs("Scores", given, scale)[0] if scale == "probability" else given), []


def read_scores(
    path: str | os.PathLike[str], labels: Sequence[str], scale: str = "auto"
) -> tuple[Scores, str]:
    """A file's scores as log-likelihoods, and what they were taken to be.

    `labels` tell the dialects from other columns, and give their spelling. The file may have more.
    """
    path, keys = Path(path), {label_key(label): label for label in labels}
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    try:
        items = [item for item in _items(path, set(keys)) if item[3]]
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}.") from error
    named = {label: keys.get(label_key(label), label) for _, _, label, _ in items}
    found = sorted(set(named.values()))
    if len(found) < 2 or set(labels).isdisjoint(found):
        raise CorpusError(
            f"{path} has no scores for the dialects {', '.join(labels)[:300]}. {_FORMS}"
        )
    for line, name, label, text in items:
        if not abs(value := _number(text)) < _LARGEST:
            raise CorpusError(f"{path}, line {line}: {text!r} is not a finite number.")
        if rows[name].setdefault(named[label], value) != value:
            raise CorpusError(f"{path}, line {line}: {name} is scored twice, differently.")
    if gaps := [f"{name}: {x}" for name, row in rows.items() for x in found if x not in row]:
        raise CorpusError(f"{path} lacks these scores:{listing(gaps, 5)}")
    matrix = np.array([[row[label] for label in found] for row in rows.values()])
    return _as_logs(str(path), Scores(tuple(rows), tuple(found), matrix), scale)


def _as_logs(source: str, scores: Scores, scale: str) -> tuple[Scores, str]:
    """The scores as log-likelihoods, and what they were taken to be."""
    matrix, sums = scores.matrix, scores.matrix.sum(axis=1)
    scored = matrix.any(axis=1)  # in probabilities, a row of zeros is a recording without an answer
    rounding = min(0.2, 0.005 * matrix.shape[1] + 0.01)
    fits = {
        name: (np.abs(sums / total - 1) <= rounding) & (matrix >= 0).all(axis=1)
        for name, total in (("probabilities", 1), ("probabilities in percent", 100))
    }
    reading = max(fits, key=lambda name: fits[name].sum())
    if scale == "auto" and not (scored.any() and fits[reading][scored].all()):
        # Logs that are never negative and never large would be a strange system's.
        if 0 <= matrix.min() <= matrix.max() <= 100 or fits[reading].mean() > 0.5:
            odd = int(np.argmax(~fits[reading] & scored))
            raise CorpusError(
                f"{source} looks like probabilities, but those of {scores.ids[odd]} add up to "
                f"{sums[odd]:g}. Correct it, or say --score-scale probability or --score-scale log."
            )
        scale = "log"
    if scale == "log":
        return scores, "natural-log likelihoods"
    if matrix.min() < 0 or not scored.any():
        raise CorpusError(f"{source} holds no probabilities: they are negative, or all zero.")
    logs = np.log(np.maximum(matrix[scored] / sums[scored, None], _LEAST_PROBABILITY))
    if not scored.all():
        reading += f", without its rows of zeros ({np.count_nonzero(~scored)})"
    ids = tuple(scores.ids[i] for i in np.flatnonzero(scored))
    return Scores(ids, scores.labels, logs), reading


def _number(text: str) -> float:
    try:
        return float(text.removesuffix("%").replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return math.nan


def _items(path: Path, keys: set[str]) -> Iterator[_Item]:
    if is_json(path):
        for line, record in enumerate(read_records(path, None), 1):
            values = record.get("probabilities") or record.get("scores") or {}
            for label, value in values.items() if isinstance(values, dict) else ():
                yield line, as_text(record.get("id")), label, str(value)
        return
    rows, _ = delimited.read_rows(path, CorpusOptions())
    if max(map(len, rows), default=0) < 3:
        rows = [line.split() for line in read_text(path).split("\n")]
    rows = [[_unguarded(cell.strip()) for cell in row] for row in rows]
    rows = [[] if is_decoration(row) else row for row in rows]
    for at, header in enumerate(rows[:HEADER_WITHIN]):
        marked = {
            i: x[len(p) :]
            for i, x in enumerate(header)
            for p in _PREFIXES
            if x.lower().startswith(p)
        }
        plain = {i: x for i, x in enumerate(header) if label_key(x) in keys}
        if len(columns := plain if len(plain) >= 2 else marked) >= 2:
            yield from _table(path, rows, at, columns, plain=columns is plain)
            return
    # Kaldi's way has the dialect first.
    triples = [(line, row) for line, row in enumerate(rows, 1) if len(row) >= 3]
    at = max((1, 0), key=lambda i: sum(label_key(row[i]) in keys for _, row in triples))
    for line, row in triples:
        if label_key(row[at]) in keys or not math.isnan(_number(row[2])):  # else a header
            yield line, row[1 - at], row[at], row[2]


def _table(
    path: Path, rows: list[list[str]], at: int, columns: dict[int, str], plain: bool
) -> Iterator[_Item]:
    header = rows[at]
    others = [i for i in range(len(header)) if i not in columns]
    own = next((i for i in others if role_of(header[i]) == "id"), min(others, default=0))
    body = [
        (line, row) for line, row in enumerate(rows[at + 1 :], at + 2) if any(row) and row != header
    ]
    for line, row in body:
        if len(row) <= max(own, *columns) or any(row[len(header) :]):
            raise CorpusError(
                f"{path}, line {line}: {len(row)} cells under {len(header)} headings."
            )
        yield from ((line, row[own], label, row[i]) for i, label in columns.items())
    # A dialect that the corpus lacks must still compete, so its column cannot just be passed over.
    for i in others if plain else ():
        numbers = (i < len(row) and not math.isnan(_number(row[i])) for _, row in body)
        if i != own and header[i] and not role_of(header[i]) and body and all(numbers):
            raise CorpusError(
                f"{path}: is {header[i]!r} a dialect? The corpus has none of that name. Put "
                "score_ before each dialect's heading, or remove that column."
            )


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
    if skipped:
        log.warning(f"Left out {len(skipped)} rows:{listing(map(str, skipped))}")
    return kept, skipped
