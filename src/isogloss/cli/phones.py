"""`isogloss phones`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import isogloss
from isogloss.cli import flags as f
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
            "from the inputs) or a model file. Options follow after commas: units,frames=mfcc.",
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
    **flags: Any,
) -> None:
    """Write the phones, or other tokens, of each recording."""
    from isogloss.cli.terminal import note, progress_bars
    from isogloss.reports import export, transcripts
    from isogloss.runtime.files import atomic_write
    from isogloss.workflows.identify import load_inputs
    from isogloss.workflows.transcribe import Transcription

    corpus = load_inputs(inputs, **f.given(flags, CorpusOptions)).on_channel(channel)
    extension = output.suffix[1:].lower() if output else ""
    kind = form or (extension if extension in ("ctm", "mlf", "textgrid") else "text")
    if kind == "textgrid":
        if output is None:
            raise OptionError("TextGrids need somewhere to go: -o FOLDER.")
        grids = export.textgrid_paths(output, (u.path or u.id for u in corpus))
    elif output:
        f.check_output(output, [*inputs, Path(tokens)], corpus)
    source = isogloss.load_model(tokens) if Path(tokens).is_file() else tokens
    failed = 0

    with progress_bars(output is not None) as progress:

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
            transcripts.write_textgrids(grids, good())
        elif output:
            with atomic_write(output) as file:
                file.writelines(f"{line}\n".encode() for line in transcripts.WRITERS[kind](good()))
        else:
            for line in transcripts.WRITERS[kind](good()):
                print(line)
    raise typer.Exit(bool(failed))
