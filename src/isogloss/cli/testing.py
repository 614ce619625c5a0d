"""`isogloss evaluate` and `isogloss compare`."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.core.labels import split_labels
from isogloss.core.options import CompareOptions, CorpusOptions, RunOptions, TestOptions
from isogloss.core.utterance import Utterance

if TYPE_CHECKING:
    from isogloss import Comparison, Evaluation


Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a self-contained page.")
]
Export = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        help="Also write the page's tables (CSV, Markdown, LaTeX), plots (SVG, PDF) and scores.",
    ),
]


def _check_outputs(
    report: Path | None, export: Path | None, inputs: list[Path | None], rows: Iterable[Utterance]
) -> None:
    if report:
        f.check_output(report, inputs, rows)
    if export:
        from isogloss.reports.pages import check_folder

        check_folder(export)


def _finish(outcome: "Evaluation | Comparison", report: Path | None, export: Path | None) -> None:
    if export:
        isogloss.export_report(outcome, export)
    if report:
        isogloss.write_report(outcome, report)
    raise typer.Exit(any(row.unreadable for row in outcome.skipped))


@f.with_flags(TestOptions, CorpusOptions, RunOptions)
def evaluate(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, or another system's scores.")
    ],
    corpus: f.CorpusPath,
    only: f.Only = None,
    report: Report = None,
    export: Export = None,
    channel: f.Channel = None,
    encoder: f.Encoder = None,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Measure a model on speakers that it has not heard."""
    from isogloss.cli.terminal import print_json, progress_bars
    from isogloss.reports.summaries import evaluation_summary

    is_model = model.suffix == ".isogloss" or not model.is_file() or zipfile.is_zipfile(model)
    loaded = isogloss.load_model(model, encoder) if is_model else None
    rows = f.read_corpus(corpus, flags, channel)
    _check_outputs(report, export, [model, corpus], rows)
    with progress_bars() as progress:
        evaluation = isogloss.evaluate(
            loaded or model,
            rows,
            only=split_labels(only, (loaded or rows).labels),
            progress=progress,
            **f.given(flags, TestOptions, RunOptions),
        )
    if as_json:
        print_json(evaluation.to_dict())
    else:
        print(evaluation_summary(evaluation))
    _finish(evaluation, report, export)


@f.with_flags(CompareOptions, CorpusOptions, RunOptions)
def compare(
    corpus: f.CorpusPath,
    test: Annotated[
        Path | None, typer.Option(metavar="CORPUS", help="Test on this corpus instead of on folds.")
    ] = None,
    system: f.Systems = None,
    tokens: f.Tokens = None,
    recipe: f.Recipe = None,
    scores: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Another system's scores, to judge and fuse. May be repeated."
        ),
    ] = None,
    learning_curve: Annotated[
        bool | None,
        typer.Option(help="Also train on fewer speakers. By default, with --report or --export."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the accuracies to this .png, .svg or .pdf file.")
    ] = None,
    report: Report = None,
    export: Export = None,
    channel: f.Channel = None,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Score several systems, and their fusion, on the same held-out speakers."""
    from isogloss.cli.terminal import print_json, progress_bars
    from isogloss.reports.summaries import comparison_summary

    if plot:
        from isogloss.reports import drawing, plots

        drawing.check_plot_path(plot)
    rows, tests = (
        f.read_corpus(corpus, flags, channel),
        test and f.read_corpus(test, flags, channel),
    )
    _check_outputs(report, export, [corpus, test, recipe, *(scores or [])], [*rows, *(tests or [])])
    with progress_bars() as progress:
        comparison = isogloss.compare(
            rows,
            system,
            test=tests,
            scores=scores or (),
            learning_curve=bool(report or export) if learning_curve is None else learning_curve,
            tokens=tokens,
            recipe=recipe,
            progress=progress,
            **f.given(flags, CompareOptions, RunOptions),
        )
    if as_json:
        print_json(comparison.to_dict())
    else:
        print(comparison_summary(comparison))
    if plot:
        plots.plot_comparison(comparison, plot)
    _finish(comparison, report, export)
