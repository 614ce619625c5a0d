"""Corpora, results and vectors as rows under a header, for CSV files and pandas."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from isogloss.core.extras import require_extra
from isogloss.core.result import Result
from isogloss.core.utterance import Utterance, common_details
from isogloss.corpus import Corpus
from isogloss.embedding import Embedding
from isogloss.evaluation.comparison import Comparison
from isogloss.evaluation.evaluate import Evaluation
from isogloss.reports.export import Rows, result_rows, with_columns
from isogloss.runtime.outputs import Kind

if TYPE_CHECKING:
    from pandas import DataFrame

VECTORS = Kind("a table of vectors")
_PLACE = ["id", "path", "start", "end", "channel"]


def _place(u: Utterance) -> list[object]:
    return [u.id, u.path or None, u.start, u.end, u.channel]


def embedding_rows(found: Embedding) -> Rows:
    header = ["id", "recordings"] if found.per_speaker else _PLACE
    places = (
        [own[0].speaker or own[0].id, len(own)] if found.per_speaker else _place(own[0])
        for own in found.rows
    )
    named = [f"ll_{label}" for label in found.labels]
    named += [f"v{i + 1}" for i in range(found.vectors.shape[1])]
    rows: Rows = [[*header, "speech_seconds"]]
    rows += (
        [*place, round(x, 2)]
        for place, x in zip(places, found.speech_seconds.tolist(), strict=True)
    )
    described = with_columns(rows, map(common_details, found.rows), named)
    numbers = zip(found.log_likelihoods.tolist(), found.vectors.tolist(), strict=True)
    return [[*a, *b] for a, b in zip(described, [named, *(x + y for x, y in numbers)], strict=True)]


def _evaluation_rows(evaluation: Evaluation) -> Rows:
    trials, labels = evaluation.trials, evaluation.figures.labels
    rows: Rows = [
        [*_PLACE, "truth", "answer", "unknown", "speech_seconds", *(f"ll_{x}" for x in labels)]
    ]
    for u, logs, truth, refused, seconds in zip(
        evaluation.utterances,
        trials.likelihoods,
        trials.truth,
        trials.refused.tolist(),
        trials.seconds.tolist(),
        strict=True,
    ):
        rows.append(
            [*_place(u), labels[truth], labels[logs.argmax()], refused, seconds, *logs.tolist()]
        )
    return with_columns(rows, (u.details() for u in evaluation.utterances), omit=["dialect"])


def _comparison_rows(comparison: Comparison) -> Rows:
    names = list(next(iter(comparison.figures.values())).metrics)
    rows: Rows = [["system", *(name + end for name in names for end in ("", "_low", "_high"))]]
    for title, figures in comparison.figures.items():
        rows.append(
            [
                title,
                *(x for own in figures.metrics.values() for x in (own.value, own.low, own.high)),
            ]
        )
    return rows


def to_pandas(
    what: Result | Iterable[Result] | Evaluation | Comparison | Embedding | Corpus,
) -> DataFrame:
    """A pandas frame, with a row for each result, recording, speaker or system.

    A corpus's own columns are text, or numbers if they hold nothing else and no leading zeros.

    Examples:
        >>> isogloss.identify(model, "survey.csv").to_pandas().groupby("town").p_North.mean()
    """
    require_extra("pandas", "to_pandas", "pandas")
    import pandas

    if isinstance(what, Corpus):
        rows = with_columns([list(_PLACE), *map(_place, what)], (u.details() for u in what))
    elif isinstance(what, Evaluation):
        rows = _evaluation_rows(what)
    elif isinstance(what, Comparison):
        rows = _comparison_rows(what)
    elif isinstance(what, Embedding):
        rows = embedding_rows(what)
    else:
        results: Sequence[Result] = [what] if isinstance(what, Result) else list(what)
        rows = result_rows(results, sorted({x for own in results for x in own.probabilities or ()}))
    return pandas.DataFrame(rows[1:], columns=rows[0])
