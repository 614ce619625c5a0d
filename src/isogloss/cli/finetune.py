"""`isogloss finetune`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import note, progress_bars, show
from isogloss.core.options import CorpusOptions, FinetuneOptions, RunOptions, VoiceOptions


@f.with_flags(FinetuneOptions, CorpusOptions, VoiceOptions, RunOptions)
def finetune(
    corpus: f.CorpusPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the encoder.")
    ],
    channel: f.Channel = None,
    overwrite: f.Overwrite = False,
    **flags: Any,
) -> None:
    """Fine-tune a Whisper encoder on a labelled corpus, for `train` to use. Needs PyTorch."""
    from isogloss.reports.corpora import corpus_line
    from isogloss.reports.finetuning import finetuning_summary

    (rows,) = f.read_corpora(flags, channel, corpus)
    note(corpus_line(rows))
    with progress_bars() as progress:
        options = f.given(flags, FinetuneOptions, VoiceOptions, RunOptions)
        done = isogloss.finetune(rows, output, overwrite=overwrite, progress=progress, **options)
    show(finetuning_summary(done))
    note(f"\nSaved {output}")
    raise typer.Exit(any(row.unreadable for row in done.skipped))
