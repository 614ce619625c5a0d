"""`isogloss embed`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import note, progress_bars
from isogloss.core.options import CorpusOptions, RunOptions, VoiceOptions


@f.with_flags(CorpusOptions, VoiceOptions, RunOptions)
def embed(
    model: f.ModelPath,
    inputs: f.Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write the CSV.")] = Path(
        "vectors.csv"
    ),
    per_speaker: f.PerSpeaker = False,
    dims: Annotated[int, typer.Option(min=1, max=1000, help="The most dimensions.")] = 32,
    channel: f.Channel = None,
    encoder: f.Encoder = None,
    overwrite: f.Overwrite = False,
    **flags: Any,
) -> None:
    """Write a vector for each recording or speaker, for clustering and regression."""
    from isogloss.corpus import load_inputs
    from isogloss.reports.export import write_csv
    from isogloss.reports.records import VECTORS, embedding_rows
    from isogloss.runtime.outputs import Output, note_inputs

    loaded = isogloss.load_model(model, encoder)
    corpus = load_inputs(inputs, **f.given(flags, CorpusOptions)).on_channel(channel)
    note_inputs(filter(None, [flags["turns"]]))
    target = Output.file(VECTORS, output, overwrite)
    with progress_bars() as progress:
        options: dict[str, Any] = f.given(flags, VoiceOptions, RunOptions) | {"progress": progress}
        found = isogloss.embed(loaded, corpus, per_speaker=per_speaker, dims=dims, **options)
    with target.writing_file() as file:
        write_csv(file, embedding_rows(found))
    note(f"Saved {output}: {len(found.rows)} vectors of {found.vectors.shape[1]} dimensions")
    raise typer.Exit(any(row.unreadable for row in found.skipped))
