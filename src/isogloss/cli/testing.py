"""`isogloss evaluate` and `isogloss compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.core.options import CompareOptions, CorpusOptions, RunOptions, TestOptions


@f.with_flags(TestOptions, CorpusOptions, RunOptions)
def evaluate(
    model: f.ModelPath,
    corpus: f.CorpusPath,
    only: f.Only = None,
    channel: f.Channel = None,
    encoder: f.Encoder = None,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Measure a model on speakers that it has not heard."""
    from isogloss.cli.terminal import print_json, progress_bars
    from isogloss.reports.summaries import evaluation_summary

    loaded = isogloss.load_model(model, encoder)
    with progress_bars() as progress:
        evaluation = isogloss.evaluate(
            loaded,
            f.read_corpus(corpus, flags, channel),
            only=f.split_labels(only, loaded.labels),
            progress=progress,
            **f.given(flags, TestOptions, RunOptions),
        )
    if as_json:
        print_json(evaluation.to_dict())
    else:
        print(evaluation_summary(evaluation))
    raise typer.Exit(any(row.unreadable for row in evaluation.skipped))


@f.with_flags(CompareOptions, CorpusOptions, RunOptions)
def compare(
    corpus: f.CorpusPath,
    test: Annotated[
        Path | None, typer.Option(metavar="CORPUS", help="Test on this corpus instead of on folds.")
    ] = None,
    system: f.Systems = None,
    tokens: f.Tokens = None,
    recipe: f.Recipe = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the accuracies to this .png, .svg or .pdf file.")
    ] = None,
    channel: f.Channel = None,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Score several systems, and their fusion, on the same held-out speakers."""
    from isogloss.cli.terminal import print_json, progress_bars
    from isogloss.reports.summaries import comparison_summary

    if plot:
        from isogloss.reports import plots

        plots.check_plot_path(plot)
    with progress_bars() as progress:
        comparison = isogloss.compare(
            f.read_corpus(corpus, flags, channel),
            system,
            test=test and f.read_corpus(test, flags, channel),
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
    raise typer.Exit(any(row.unreadable for row in comparison.skipped))
