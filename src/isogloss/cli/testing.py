"""`isogloss evaluate` and `isogloss compare`."""

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.core.labels import split_labels
from isogloss.core.options import CompareOptions, CorpusOptions, RunOptions, TestOptions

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


def _check_outputs(report: Path | None, export: Path | None, overwrite: bool) -> None:
    if report or export:
        from isogloss.reports.report import EXPORT, REPORT
        from isogloss.runtime import outputs

        if export:
            outputs.Output.files(EXPORT, export, overwrite=overwrite)
        if report and report.parent == export:  # which may be yet to be made
            outputs.Output.files(REPORT, export, [report.name], overwrite)
        elif report:
            outputs.Output.file(REPORT, report, overwrite)


def _finish(
    outcome: "Evaluation | Comparison", report: Path | None, export: Path | None, overwrite: bool
) -> None:
    if export:
        isogloss.export_report(outcome, export, overwrite=overwrite)
    if report:
        isogloss.write_report(outcome, report, overwrite=overwrite)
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
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Measure a model on speakers that it has not heard."""
    from isogloss.cli.terminal import progress_bars, show, show_json
    from isogloss.reports.summaries import evaluation_summary

    is_model = model.suffix == ".isogloss" or not model.is_file() or zipfile.is_zipfile(model)
    loaded = isogloss.load_model(model, encoder) if is_model else None
    if not is_model:
        f.refuse_unused("is for a model, not for scores", encoder=encoder, channel=channel)
    (rows,) = f.read_corpora(flags, channel, corpus)
    _check_outputs(report, export, overwrite)
    with progress_bars() as progress:
        evaluation = isogloss.evaluate(
            loaded or model,
            rows,
            only=split_labels(only, (loaded or rows).labels),
            progress=progress,
            **f.given(flags, TestOptions, RunOptions),
        )
    if as_json:
        show_json(evaluation.to_dict())
    else:
        show(evaluation_summary(evaluation))
    _finish(evaluation, report, export, overwrite)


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
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Score several systems, and their fusion, on the same held-out speakers."""
    from isogloss.cli.terminal import progress_bars, show, show_json
    from isogloss.reports.summaries import comparison_summary
    from isogloss.runtime.outputs import note_inputs

    rows, tests = f.read_corpora(flags, channel, corpus, test)
    note_inputs(filter(None, [recipe, *(scores or [])]))
    _check_outputs(report, export, overwrite)
    if plot:
        from isogloss.reports import drawing, plots

        drawing.plot_output(plot, overwrite)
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
        show_json(comparison.to_dict())
    else:
        show(comparison_summary(comparison))
    if plot:
        with drawing.plot_output(plot, overwrite).writing_file() as file:
            plots.plot_comparison(comparison, file)
    _finish(comparison, report, export, overwrite)
