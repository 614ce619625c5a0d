"""`isogloss compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.saving import check_report_outputs, save_reports
from isogloss.cli.terminal import progress_bars, show, show_json
from isogloss.core.options import CompareOptions, CorpusOptions, RunOptions, VoiceOptions


@f.with_flags(CompareOptions, CorpusOptions, VoiceOptions, RunOptions)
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
            metavar="FILE", help="Another system's scores, to test and fuse. May be repeated."
        ),
    ] = None,
    learning_curve: Annotated[
        bool | None,
        typer.Option(help="Also train on fewer speakers. By default, with --report or --export."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the accuracies to this .png, .svg or .pdf file.")
    ] = None,
    report: f.Report = None,
    export: f.Export = None,
    channel: f.Channel = None,
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Score several systems, and their fusion, on the same held-out speakers."""
    from isogloss.reports.summaries import comparison_summary
    from isogloss.runtime.outputs import note_inputs

    rows, tests = f.read_corpora(flags, channel, corpus, test)
    note_inputs(filter(None, [recipe, *(scores or [])]))
    check_report_outputs(report, export, overwrite)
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
            **f.given(flags, CompareOptions, VoiceOptions, RunOptions),
        )
    if as_json:
        show_json(comparison.to_dict())
    else:
        show(comparison_summary(comparison))
    if plot:
        with drawing.plot_output(plot, overwrite).writing_file() as file:
            plots.plot_comparison(comparison, file)
    save_reports(comparison, report, export, overwrite)
