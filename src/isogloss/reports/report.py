"""The report of an evaluation or a comparison: one page, or its tables and plots as files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from isogloss.core.arrays import Array
from isogloss.core.keywords import StrPath
from isogloss.core.result import Result
from isogloss.core.utterance import Utterance, common_details
from isogloss.evaluation.comparison import Comparison
from isogloss.evaluation.evaluate import Evaluation
from isogloss.reports import diagnostics, plots
from isogloss.reports.drawing import Plot, render, save
from isogloss.reports.eer_table import eer_table
from isogloss.reports.export import with_columns, write_csv
from isogloss.reports.pages import data_url, templates, write_page
from isogloss.reports.routing import STREAM_COLUMNS, advice, stream_table, threshold_table
from isogloss.reports.summaries import (
    METRIC_NAMES,
    band_name,
    group_tables,
    guessing,
    notices,
    size_of,
)
from isogloss.reports.tables import Table, Value
from isogloss.runtime.outputs import Kind, Output
from isogloss.stats import metrics
from isogloss.stats.trials import Performance, Trials

REPORT = Kind(
    "a report",
    signature=rb'<!doctype html>.*media-src data:">.*<title>(Evaluation|Comparison of systems)<',
)
EXPORT = Kind(
    "a report's tables and plots",
    members=r"scores(-\d+)?\.csv|(by-\d+|metrics|differences|raw-eer|learning-curve|confusion|duration"
    r"|gender|speakers|errors|distances|systems|det|calibration|map|tree|thresholds|streams)"
    r"\.(csv|md|tex|svg|pdf)",
)
_HELD = ("speaker", "dialect")  # of the corpus's columns, those that its tables have anyway
_WORST, _MOST_PAIRS = 15, 45
Outcome = Evaluation | Comparison
Utterances = Sequence[Utterance]


class _Contents(NamedTuple):
    best: str  # the system that the detailed tables are about, if there are several
    figures: Performance
    trials: Trials
    tables: dict[str, Table]
    plots: dict[str, Plot]


def write_report(outcome: Outcome, path: StrPath, *, overwrite: bool = False) -> None:
    """Write an evaluation or a comparison as one HTML page. It names speakers, and has no audio."""
    output, (best, figures, trials, tables, drawn) = (
        Output.file(REPORT, path, overwrite),
        _contents(outcome),
    )
    title, introduction = "Evaluation", size_of(figures, outcome.cut)
    if isinstance(outcome, Comparison):
        title, introduction = "Comparison of systems", f"{introduction}, on {outcome.protocol}"
    names = {"Model": getattr(outcome, "model_name", ""), "Corpus": outcome.corpus_name}
    drawn.pop("systems", None)  # the first table says the same
    pictures = {name: data_url("image/svg+xml", render(x, "svg")) for name, x in drawn.items()}
    hardest = replace(tables["speakers"], rows=tables["speakers"].rows[:_WORST])
    text = {"title": title, "introduction": f"{introduction}.", "notices": notices(outcome)}
    cells = dict(zip(figures.labels, trials.confusion(), strict=True))
    facts = {
        "names": names,
        "guessing": guessing(figures),
        "figures": figures,
        "cells": cells,
        "by_speaker": trials.by_speaker,
        "advice": advice(outcome.routing) if isinstance(outcome, Evaluation) else [],
        "stream_columns": STREAM_COLUMNS,
    }
    parts = {"best": best, "tables": tables, "hardest": hardest, "pictures": pictures}
    with output.writing_file() as file:
        write_page(file, "report.html", **text, **facts, **parts)


def to_html(what: Result | Outcome) -> str:
    """The main tables of a result, an evaluation or a comparison, as a notebook shows them."""
    if isinstance(what, Result):
        caption = f"{what.id}: {what.dialect or what.message or what.status}"
        chances = [(label, Value(x)) for label, x in (what.probabilities or {}).items()]
        tables = [Table("probabilities", ["Dialect", "Probability, %"], list(chances))]
    else:
        contents = _contents(what)
        caption = f"{size_of(contents.figures, what.cut)}, with 95% intervals over speakers"
        own = ("confusion", "streams") if isinstance(what, Evaluation) else ("differences",)
        shown = ("metrics", "by-", *own)
        tables = [table for name, table in contents.tables.items() if name.startswith(shown)]
    return templates().get_template("notebook.html").render(caption=caption, tables=tables)


def export_report(outcome: Outcome, folder: StrPath, *, overwrite: bool = False) -> None:
    """Write a report's tables (CSV, Markdown, LaTeX), plots (SVG, PDF) and scores (CSV)."""
    output, contents = Output.files(EXPORT, folder, overwrite=overwrite), _contents(outcome)
    if isinstance(outcome, Evaluation):
        scores = {"scores.csv": outcome.trials}
    else:
        scores = {f"scores-{i}.csv": own for i, own in enumerate(outcome.trials.values(), 1)}
    header = ["id", "speaker", "truth", *(f"score_{x}" for x in contents.figures.labels)]
    with output.writing() as staging:
        for table in contents.tables.values():
            table.write(staging)
        for (name, plot), form in product(contents.plots.items(), ("svg", "pdf")):
            save(plot, staging / f"{name}.{form}")
        for name, trials in scores.items():
            scored = zip(outcome.utterances, trials.likelihoods.tolist(), strict=True)
            rows = ([u.id, u.speaker, u.dialect, *own] for u, own in scored)
            details = (u.details() for u in outcome.utterances)
            write_csv(staging / name, with_columns([header, *rows], details, omit=_HELD))


def _contents(outcome: Outcome) -> _Contents:
    drawn: dict[str, Plot] = {}
    if isinstance(outcome, Evaluation):
        best, figures, trials = "", outcome.figures, outcome.trials
        tables = [Table("metrics", ["Metric", "Value"])]
        for key, (name, percent) in METRIC_NAMES.items():
            tables[0].add(name, Value(figures.metrics[key], percent))
        tables.append(threshold_table(outcome.routing))
        if outcome.routing.streams:
            tables.append(stream_table(outcome.routing))
    else:
        accuracies = {t: x.metrics["balanced_accuracy"].value for t, x in outcome.figures.items()}
        best = title = max(accuracies, key=lambda title: accuracies[title] or 0)
        figures, trials = outcome.figures[best], outcome.trials[best]
        best, tables = best if len(accuracies) > 1 else "", list(_system_tables(outcome))
        drawn["systems"] = partial(plots.draw_comparison, outcome)
        if outcome.learning_curve:
            drawn["learning-curve"] = partial(plots.draw_learning_curve, outcome)
    labels, utterances = figures.labels, outcome.utterances
    speakers, right = _speakers(trials, utterances)
    tables += [
        *_breakdowns(figures, trials, utterances),
        speakers,
        _errors(trials, utterances, labels),
    ]
    tables += group_tables(outcome.by if isinstance(outcome, Evaluation) else outcome.by[title])
    drawn["det"] = partial(diagnostics.draw_det, trials, labels)
    drawn["calibration"] = partial(diagnostics.draw_calibration, trials)
    drawn["speakers"] = partial(diagnostics.draw_speakers, right)
    if len(tested := list(figures.recall)) > 1:
        distances = metrics.separations(trials.likelihoods, trials.truth, trials.weights)
        drawn["tree"] = partial(diagnostics.draw_tree, distances, tested)
        drawn["map"] = partial(diagnostics.draw_map, trials, labels)
        tables.append(Table("distances", ["Dialect", *tested]))
        for name, row in zip(tested, distances.tolist(), strict=True):
            tables[-1].add(name, *(Value(x, False) for x in row))
    return _Contents(best, figures, trials, {table.name: table for table in tables}, drawn)


def _system_tables(comparison: Comparison) -> Iterator[Table]:
    shown = {key: value for key, value in METRIC_NAMES.items() if key != "macro_f1"}
    table = Table("metrics", ["", "System", *(name for name, _ in shown.values())])
    for i, (title, own) in enumerate(comparison.figures.items(), 1):
        table.add(i, title, *(Value(own.metrics[k], percent) for k, (_, percent) in shown.items()))
    yield table
    if comparison.differences:
        table = Table("differences", ["System", "Over", "Points", "Exceeds speaker noise"])
        for d in comparison.differences[:_MOST_PAIRS]:
            table.add(
                d.first, d.second, Value(d.balanced_accuracy), "yes" if d.exceeds_noise else "no"
            )
        yield table
    if comparison.raw_eers:
        header, *rows = eer_table(comparison)
        yield Table("raw-eer", header, list(rows))
    if curves := comparison.learning_curve:
        header = ["System", "Speakers in each dialect", "Balanced accuracy, %"]
        points = ((t, n, Value(x)) for t, own in curves.items() for n, x in own.items())
        yield Table("learning-curve", header, list(points))


def _breakdowns(figures: Performance, trials: Trials, utterances: Utterances) -> list[Table]:
    confusion = Table("confusion", ["True dialect", *figures.labels, "Recall, %"])
    for label, row in zip(figures.labels, figures.confusion, strict=True):
        if label in figures.recall:
            confusion.add(label, *row, Value(figures.recall[label]))
    header = ["Recordings", "Balanced accuracy, %", "Cllr, bits"]
    durations, genders = (
        Table("duration", ["Speech", *header]),
        Table("gender", ["Gender", *header]),
    )
    for b in figures.by_duration:
        durations.add(band_name(b), b.recordings, Value(b.balanced_accuracy), Value(b.cllr, False))
    for gender in sorted({u.gender for u in utterances if u.gender}):
        own = trials.select(np.array([u.gender == gender for u in utterances]))
        accuracy, cllr = own.estimate(metrics.balanced_accuracy), own.estimate(metrics.cllr)
        genders.add(gender, len(own.truth), Value(accuracy), Value(cllr, False))
    return [confusion, durations, genders]


def _speakers(trials: Trials, utterances: Utterances) -> tuple[Table, Array]:
    """A table of the speakers with the hardest first, and (speakers,) everyone's accuracy."""
    _, first, speaker = np.unique(trials.speakers, return_index=True, return_inverse=True)
    own = softmax(trials.likelihoods, axis=1)[np.arange(len(speaker)), trials.truth]
    right, counts = trials.likelihoods.argmax(axis=1) == trials.truth, np.bincount(speaker)
    accuracy, belief = (np.bincount(speaker, x) / counts for x in (right, own))
    header = ["Recordings", "Right, %", "Mean probability of their dialect, %"]
    rows = defaultdict(list)
    for number, utterance in zip(speaker.tolist(), utterances, strict=True):
        rows[number].append(utterance)
    table = Table("speakers", ["Speaker", "Dialect", *header])
    for i in np.lexsort((belief, accuracy)):
        u, count = utterances[first[i]], int(counts[i])
        table.add(u.speaker or u.id, str(u.dialect), count, Value(accuracy[i]), Value(belief[i]))
        table.details.append(common_details(rows[i]))
    return table, accuracy


def _errors(trials: Trials, utterances: Utterances, labels: list[str]) -> Table:
    """The mistakes that left the true dialect least likely."""
    chances, answers = softmax(trials.likelihoods, axis=1), trials.likelihoods.argmax(axis=1)
    wrong = np.flatnonzero(answers != trials.truth)
    header = ["Dialect", "Its probability, %", "Answer", "Its probability, %"]
    table = Table("errors", ["Recording", "Speaker", *header])
    for i in wrong[np.argsort(chances[wrong, trials.truth[wrong]])][:_WORST]:
        u, truth, answer = utterances[i], trials.truth[i], answers[i]
        true_chance, answer_chance = Value(chances[i, truth]), Value(chances[i, answer])
        table.add(u.id, u.speaker or "", labels[truth], true_chance, labels[answer], answer_chance)
        table.details.append(u.details())
    return table
