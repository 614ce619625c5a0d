"""`isogloss adapt`."""

from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.saving import check_model_output, save_model
from isogloss.cli.terminal import progress_bars
from isogloss.core.options import CorpusOptions, RunOptions, VoiceOptions


@f.with_flags(CorpusOptions, VoiceOptions, RunOptions)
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
    """Fit a model to new recording conditions, or calibrate a classifier from the hub."""
    from isogloss.reports.origins import calibration_summary
    from isogloss.reports.summaries import adaptation_summary

    original = isogloss.load_model(model, encoder)
    (rows,) = f.read_corpora(flags, channel, corpus)
    check_model_output(output, overwrite)
    with progress_bars() as progress:
        options: dict[str, Any] = f.given(flags, VoiceOptions, RunOptions) | {"progress": progress}
        adapted = isogloss.adapt(original, rows, ignore_labels=ignore_labels, **options)
    record = adapted.record.adaptations[-1]
    summary = calibration_summary(adapted) if adapted.imported else adaptation_summary(record)
    save_model(adapted, output, overwrite, None if as_json else summary)
    raise typer.Exit(1 if record.unreadable else 0)
