"""`isogloss train`."""

from typing import Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.saving import check_model_output, save_model
from isogloss.cli.terminal import note, progress_bars
from isogloss.core.options import CorpusOptions, RunOptions, TrainOptions, VoiceOptions


@f.with_flags(TrainOptions, CorpusOptions, VoiceOptions, RunOptions)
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
    from isogloss.reports.corpora import corpus_line
    from isogloss.reports.summaries import model_summary

    (rows,) = f.read_corpora(flags, channel, corpus)
    check_model_output(output, overwrite)
    note(corpus_line(rows))
    with progress_bars() as progress:
        options = f.given(flags, TrainOptions, VoiceOptions, RunOptions)
        model = isogloss.train(
            rows, system, tokens=tokens, recipe=recipe, progress=progress, **options
        )
    save_model(model, output, overwrite, None if as_json else model_summary(model))
    raise typer.Exit(1 if model.record.unreadable else 0)
