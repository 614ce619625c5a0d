"""`isogloss phones`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import READER_GONE, note, progress_bars, show
from isogloss.core.errors import OptionError
from isogloss.core.options import CorpusOptions, RunOptions


@f.with_flags(CorpusOptions, RunOptions)
def phones(
    inputs: f.Inputs,
    tokens: Annotated[
        str,
        typer.Option(
            metavar="SOURCE",
            help="A BUT model folder, sphinx, a CTC model, a stream of the corpus, units (learned "
            "from the inputs) or a model. Options follow after commas: units,frames=mfcc.",
        ),
    ] = "units",
    form: Annotated[
        Literal["text", "ctm", "mlf", "textgrid"] | None,
        typer.Option("--format", help="By default what the output's extension says, or text."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A file, or a folder for TextGrids. By default, print."
        ),
    ] = None,
    channel: f.Channel = None,
    encoder: f.Encoder = None,
    overwrite: f.Overwrite = False,
    **flags: Any,
) -> None:
    """Write the phones, or other tokens, of each recording."""
    from isogloss.corpus import load_inputs
    from isogloss.frontends.encoder.hub import SCHEME
    from isogloss.reports import transcripts
    from isogloss.reports.export import RecordingFiles
    from isogloss.runtime.outputs import Output
    from isogloss.transcription import Transcription

    corpus = load_inputs(inputs, **f.given(flags, CorpusOptions)).on_channel(channel)
    is_model = os.path.isfile(tokens) or tokens.startswith(SCHEME)
    source = isogloss.load_model(tokens, encoder) if is_model else tokens
    if isinstance(source, str):
        f.refuse_unused("is for a model file given as --tokens", encoder=encoder)
    extension = output.suffix[1:].lower() if output else ""
    kind = form or (extension if extension in ("ctm", "mlf", "textgrid") else "text")
    failed = 0

    with progress_bars(streaming=output is None) as progress:

        def good() -> Iterator[Transcription]:
            nonlocal failed
            run = f.given(flags, RunOptions)
            for item in isogloss.transcribe(corpus, source, progress=progress, **run):
                if item.error:
                    failed += 1
                    note(f"{item.utterance.path or item.utterance.id}: {item.error}")
                else:
                    yield item
            if failed == len(corpus):
                raise typer.Exit(2)  # before an earlier output is replaced by nothing

        if kind == "textgrid":
            if output is None:
                raise OptionError("TextGrids need somewhere to go: -o FOLDER.")
            recordings = (u.path or u.id for u in corpus)
            grids = RecordingFiles(transcripts.TRANSCRIPTS, output, recordings, (), overwrite)
            with grids.writing() as paths:
                transcripts.write_textgrids(paths, good())
        elif output:
            target = Output.file(transcripts.TRANSCRIPTS, output, overwrite)
            with target.writing_file() as path, path.open("wb") as file:
                file.writelines(f"{line}\n".encode() for line in transcripts.WRITERS[kind](good()))
        elif not all(map(show, transcripts.WRITERS[kind](good()))):
            raise typer.Exit(READER_GONE)
    raise typer.Exit(bool(failed))
