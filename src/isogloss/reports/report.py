"""The report of an evaluation or a comparison: one page, or its tables and plots as files."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import softmax

from isogloss.core.arrays import Array
from isogloss.core.keywords import StrPath
from isogloss.core.utterance import Utterance
from isogloss.evaluation.comparison import Comparison
from isogloss.evaluation.evaluate import Evaluation
from isogloss.reports import diagnostics, plots
from isogloss.reports.drawing import Plot, render, save
from isogloss.reports.eer_table import eer_table
from isogloss.reports.export import write_csv
from isogloss.reports.pages import data_url, write_page
from isogloss.reports.summaries import METRIC_NAMES, band_name, notices, size_of
from isogloss.reports.tables import Cell, Table, Value
from isogloss.runtime.outputs import Kind, Output
from isogloss.stats import metrics
from isogloss.stats.trials import Performance, Trials

REPORT = Kind(
    "a report",
    signature=rb'<!doctype html>.*media-src data:">.*<title>(Evaluation|Comparison of systems)<',
)
EXPORT = Kind(
    "a report's tables and plots",
    members=r"scores(-\d+)?\.csv|(metrics|differences|raw-eer|learning-curve|confusion|duration"
    r"|gender|speakers|errors|distances|systems|det|calibration|map)\.(csv|md|tex|svg|pdf)",
)
_WORST, _MOST_PAIRS = 15, 45
Outcome = Evaluation | Comparison


@dataclass(frozen=True)
class _Contents:
    best: str  # the system that the detailed tables are about
    figures: Performance
    tables: dict[str, Table]
    plots: dict[str, Plot]


def write_report(outcome: Outcome, path: StrPath, *, overwrite: bool = False) -> None:
    """Write an evaluation or a comparison as one HTML page. It names speakers, and has no audio."""
    with Output.file(REPORT, path, overwrite).writing_file() as file:
        _write_report(outcome, file)


def _write_report(outcome: Outcome, path: Path) -> None:
    contents, compared = _contents(outcome), isinstance(outcome, Comparison)
    speakers, where = (
        contents.tables["speakers"],
        f", on {outcome.protocol}" if isinstance(outcome, Comparison) else "",
    )
    write_page(
        path,
        "report.html",
        title="Comparison of systems" if compared else "Evaluation",
        introduction=f"{size_of(contents.figures, outcome.cut)}{where}.",
        notices=notices(outcome),
        best=contents.best if len(contents.tables["metrics"].rows) > 1 and compared else "",
        tables=contents.tables,
        hardest=replace(speakers, rows=speakers.rows[:_WORST]),
        pictures={
            k: data_url("image/svg+xml", render(x, "svg"))
            for k, x in contents.plots.items()
            if k != "systems"
        },
    )


def export_report(outcome: Outcome, folder: StrPath, *, overwrite: bool = False) -> None:
    """Write a report's tables (CSV, Markdown, LaTeX), plots (SVG, PDF) and scores (CSV)."""
    with Output.files(EXPORT, folder, overwrite=overwrite).writing() as staging:
        _export_report(outcome, staging)


def _export_report(outcome: Outcome, folder: Path) -> None:
    contents = _contents(outcome)
    for table in contents.tables.values():
        table.write(folder)
    for name, plot in contents.plots.items():
        for form in ("svg", "pdf"):
            save(plot, folder / f"{name}.{form}")
    if isinstance(outcome, Evaluation):
        files = {"scores.csv": outcome.trials}
    else:
        files = {f"scores-{i}.csv": own for i, own in enumerate(outcome.trials.values(), 1)}
    for name, trials in files.items():
        scored = zip(outcome.utterances, trials.likelihoods.tolist(), strict=True)
        header = ["id", "speaker", "truth", *(f"score_{x}" for x in contents.figures.labels)]
        write_csv(
            folder / name, [header, *([u.id, u.speaker, u.dialect, *own] for u, own in scored)]
        )


def _contents(outcome: Outcome) -> _Contents:
    drawn: dict[str, Plot] = {}
    if isinstance(outcome, Evaluation):
        best, figures, trials = "", outcome.figures, outcome.trials
        rows = [
            [name, Value(figures.metrics[key], percent)]
            for key, (name, percent) in METRIC_NAMES.items()
        ]
        tables = [Table("metrics", ["Metric", "Value"], rows)]  # type: ignore[arg-type]
    else:
        best = max(
            outcome.figures,
            key=lambda t: outcome.figures[t].metrics["balanced_accuracy"].value or 0,
        )
        figures, trials, tables = (
            outcome.figures[best],
            outcome.trials[best],
            _system_tables(outcome),
        )
        drawn["systems"] = partial(plots.draw_comparison, outcome)
        if outcome.learning_curve:
            drawn["learning-curve"] = partial(plots.draw_learning_curve, outcome)
    labels, tested = figures.labels, np.unique(trials.truth)
    speakers, accuracies = _speakers(trials, outcome.utterances)
    tables += [
        *_breakdowns(figures, trials, outcome.utterances),
        speakers,
        _errors(trials, outcome.utterances, labels),
    ]
    drawn["det"] = partial(diagnostics.draw_det, trials, labels)
    drawn["calibration"] = partial(diagnostics.draw_calibration, trials)
    drawn["speakers"] = partial(diagnostics.draw_speakers, accuracies)
    if len(tested) > 1:
        names, distances = (
            [labels[k] for k in tested],
            metrics.separations(trials.likelihoods, trials.truth, trials.weights),
        )
        drawn["map"] = partial(diagnostics.draw_map, distances, names)
        cells = [
            [name, *(Value(x, False) for x in row)]
            for name, row in zip(names, distances.tolist(), strict=True)
        ]
        tables.append(Table("distances", ["Dialect", *names], cells))  # type: ignore[arg-type]
    return _Contents(best, figures, {table.name: table for table in tables}, drawn)


def _system_tables(comparison: Comparison) -> list[Table]:
    shown = {
        key: METRIC_NAMES[key]
        for key in ("balanced_accuracy", "accuracy", "eer", "cavg", "cllr", "ece")
    }
    tables = [
        Table(
            "metrics",
            ["", "System", *(name for name, _ in shown.values())],
            [
                [
                    i,
                    title,
                    *(Value(own.metrics[key], percent) for key, (_, percent) in shown.items()),
                ]
                for i, (title, own) in enumerate(comparison.figures.items(), 1)
            ],
        )
    ]
    if pairs := comparison.differences[:_MOST_PAIRS]:
        header = ["System", "Over", "Points", "Exceeds speaker noise"]
        tables.append(
            Table(
                "differences",
                header,
                [
                    [
                        d.first,
                        d.second,
                        Value(d.balanced_accuracy),
                        "yes" if d.exceeds_noise else "no",
                    ]
                    for d in pairs
                ],
            )
        )
    if comparison.raw_eers:
        header, *rows = eer_table(comparison)
        tables.append(Table("raw-eer", header, rows))
    if curves := comparison.learning_curve:
        header = ["System", "Speakers in each dialect", "Balanced accuracy, %"]
        tables.append(
            Table(
                "learning-curve",
                header,
                [[t, n, Value(x)] for t, own in curves.items() for n, x in own.items()],
            )
        )
    return tables


def _breakdowns(
    figures: Performance, trials: Trials, utterances: tuple[Utterance, ...]
) -> list[Table]:
    labels, header = figures.labels, ["Recordings", "Balanced accuracy, %", "Cllr, bits"]
    genders = np.array([u.gender or "" for u in utterances])
    groups = {
        gender: trials.select(genders == gender)
        for gender in ("female", "male")
        if gender in genders
    }
    return [
        Table(
            "confusion",
            ["True dialect", *labels, "Recall, %"],
            [
                [x, *row, Value(figures.recall[x])]
                for x, row in zip(labels, figures.confusion, strict=True)
                if x in figures.recall
            ],
        ),
        Table(
            "duration",
            ["Speech", *header],
            [
                [band_name(b), b.recordings, Value(b.balanced_accuracy), Value(b.cllr, False)]
                for b in figures.by_duration
            ],
        ),
        Table(
            "gender",
            ["Gender", *header],
            [
                [
                    gender,
                    len(own.truth),
                    Value(own.estimate(metrics.balanced_accuracy)),
                    Value(own.estimate(metrics.cllr), False),
                ]
                for gender, own in groups.items()
            ],
        ),
    ]


def _speakers(trials: Trials, utterances: tuple[Utterance, ...]) -> tuple[Table, Array]:
    """A table of the speakers with the hardest first, and (speakers,) everyone's accuracy."""
    _, first, speaker, counts = np.unique(
        trials.speakers, return_index=True, return_inverse=True, return_counts=True
    )
    own = softmax(trials.likelihoods, axis=1)[np.arange(len(speaker)), trials.truth]
    right = trials.likelihoods.argmax(axis=1) == trials.truth
    accuracy, belief = (np.bincount(speaker, x) / counts for x in (right, own))
    rows: list[list[Cell]] = []
    for i in np.lexsort((belief, accuracy)):
        u = utterances[first[i]]
        rows.append(
            [
                u.speaker or u.id,
                str(u.dialect),
                int(counts[i]),
                Value(accuracy[i]),
                Value(belief[i]),
            ]
        )
    header = [
        "Speaker",
        "Dialect",
        "Recordings",
        "Right, %",
        "Mean probability of their dialect, %",
    ]
    return Table("speakers", header, rows), accuracy


def _errors(trials: Trials, utterances: tuple[Utterance, ...], labels: list[str]) -> Table:
    chances, answers = softmax(trials.likelihoods, axis=1), trials.likelihoods.argmax(axis=1)
    wrong = np.flatnonzero(answers != trials.truth)
    worst = wrong[np.argsort(chances[wrong, trials.truth[wrong]])][:_WORST]
    return Table(
        "errors",
        ["Recording", "Speaker", "Dialect", "Its probability, %", "Answer", "Its probability, %"],
        [
            [
                utterances[i].id,
                utterances[i].speaker or "",
                labels[trials.truth[i]],
                Value(chances[i, trials.truth[i]]),
                labels[answers[i]],
                Value(chances[i].max()),
            ]
            for i in worst
        ],
    )
