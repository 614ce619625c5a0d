"""`isogloss audit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import progress_bars, show, show_json
from isogloss.core.options import CorpusOptions, RunOptions, VoiceOptions


@f.with_flags(VoiceOptions, CorpusOptions, RunOptions)
def audit(
    corpus: f.CorpusPath,
    test: Annotated[
        Path | None, typer.Option(metavar="CORPUS", help="Also look for overlap with this corpus.")
    ] = None,
    detector: Annotated[
        Literal["auto", "neural", "energy"],
        typer.Option(help="neural finds interviewers. auto takes it if its 6 MB can be had."),
    ] = "auto",
    channel: f.Channel = None,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Check a corpus: is it the dialect that differs, or the microphone?"""
    from isogloss.reports.summaries import audit_summary

    rows, tests = f.read_corpora(flags, channel, corpus, test)
    with progress_bars() as progress:
        options = f.given(flags, VoiceOptions, RunOptions)
        found = isogloss.audit(rows, test=tests, detector=detector, progress=progress, **options)
    if as_json:
        show_json(found.to_dict())
    else:
        show(audit_summary(found))
    raise typer.Exit(any(row.unreadable for row in found.skipped))
