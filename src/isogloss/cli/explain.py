"""`isogloss explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import note, progress_bars, show
from isogloss.core.options import CorpusOptions, ExplainOptions, RunOptions, VoiceOptions


@f.with_flags(ExplainOptions, CorpusOptions, VoiceOptions, RunOptions)
def explain(
    model: f.ModelPath,
    corpus: Annotated[
        Path, typer.Argument(metavar="CORPUS", help="A labelled corpus, or a single recording.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the pages and their tables.")
    ] = Path("explanation"),
    recording: Annotated[
        str | None, typer.Option(metavar="ID", help="Explain only this recording of the corpus.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, max=200, help="Findings of each kind.  [default: 10]")
    ] = None,
    clips: Annotated[bool, typer.Option(help="Put short clips of the speech in the pages.")] = True,
    channel: f.Channel = None,
    encoder: f.Encoder = None,
    overwrite: f.Overwrite = False,
    **flags: Any,
) -> None:
    """Show the words and sounds that separate the dialects, or that decided one recording."""
    from isogloss.core.errors import CorpusError
    from isogloss.corpus import load_inputs
    from isogloss.reports import explanation
    from isogloss.reports.recording import recording_summary, write_account
    from isogloss.runtime.outputs import Output

    loaded = isogloss.load_model(model, encoder)
    rows = load_inputs(corpus, **f.given(flags, CorpusOptions)).on_channel(channel)
    chosen = [u for u in rows if recording in (None, u.id)]
    if not chosen:
        raise CorpusError(f"{corpus} has no id {recording!r}. Its first is {rows[0].id!r}.")
    if len(chosen) == 1:
        f.refuse_unused("is for a corpus, not for one recording", top=top)
    Output.files(explanation.EXPLANATION, output, overwrite=overwrite)
    with progress_bars() as progress:
        run: dict[str, Any] = f.given(flags, ExplainOptions, VoiceOptions, RunOptions) | {
            "progress": progress,
            "clips": clips,
        }
        if len(chosen) == 1:
            account = isogloss.explain_recording(loaded, chosen[0], **run)
            show(recording_summary(account))
            page, failed = write_account(account, output, overwrite=overwrite), False
        else:
            found = isogloss.explain(loaded, rows, top=top or 10, **run)
            show(explanation.explanation_summary(found))
            page = explanation.write_explanation(found, output, overwrite=overwrite)
            failed = any(row.unreadable for row in found.skipped)
    note(f"\nOpen {page}")
    raise typer.Exit(failed)
