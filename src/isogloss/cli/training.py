"""`isogloss train` and `isogloss adapt`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.core.options import CorpusOptions, RunOptions, TrainOptions

if TYPE_CHECKING:
    from isogloss.workflows.model import Model


@f.with_flags(TrainOptions, CorpusOptions, RunOptions)
def train(
    corpus: f.CorpusPath,
    output: f.Output,
    system: f.Systems = None,
    tokens: f.Tokens = None,
    recipe: f.Recipe = None,
    channel: f.Channel = None,
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Train a model on a labelled corpus. Several systems are fused."""
    from isogloss.cli.terminal import progress_bars
    from isogloss.reports.summaries import model_summary

    (rows,) = f.read_corpora(flags, channel, corpus)
    _check_output(output, overwrite)
    with progress_bars() as progress:
        options = f.given(flags, TrainOptions, RunOptions)
        model = isogloss.train(
            rows, system, tokens=tokens, recipe=recipe, progress=progress, **options
        )
    _save(model, output, overwrite, None if as_json else model_summary(model))
    raise typer.Exit(1 if model.record.unreadable else 0)


@f.with_flags(CorpusOptions, RunOptions)
def adapt(
    model: f.ModelPath,
    corpus: f.CorpusPath,
    output: f.Output,
    ignore_labels: Annotated[
        bool, typer.Option("--ignore-labels", help="Treat every recording as unlabelled.")
    ] = False,
    channel: f.Channel = None,
    encoder: f.Encoder = None,
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Fit a model to new recording conditions, with few labels or none."""
    from isogloss.cli.terminal import progress_bars
    from isogloss.reports.summaries import adaptation_summary

    original = isogloss.load_model(model, encoder)
    (rows,) = f.read_corpora(flags, channel, corpus)
    _check_output(output, overwrite)
    with progress_bars() as progress:
        options = f.given(flags, RunOptions) | {"progress": progress}
        adapted = isogloss.adapt(original, rows, ignore_labels=ignore_labels, **options)
    record = adapted.record.adaptations[-1]
    _save(adapted, output, overwrite, None if as_json else adaptation_summary(record))
    raise typer.Exit(1 if record.unreadable else 0)


def _check_output(output: Path, overwrite: bool) -> None:
    from isogloss.runtime.outputs import Output
    from isogloss.workflows.model_file import MODEL

    Output.file(MODEL, output, overwrite)


def _save(model: "Model", output: Path, overwrite: bool, summary: str | None) -> None:
    from isogloss.cli.terminal import note, show, show_json
    from isogloss.workflows.model_file import describe

    model.save(output, overwrite=overwrite)
    if summary is None:
        show_json(describe(model))
    else:
        show(summary)
    note(f"\nSaved {output}")
