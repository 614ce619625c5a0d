"""`isogloss bundle`."""

from pathlib import Path
from typing import Annotated

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.saving import check_model_output, save_model
from isogloss.cli.terminal import note
from isogloss.runtime.outputs import Output


def bundle(
    model: f.ModelPath,
    output: f.Output,
    card: Annotated[
        Path | None,
        typer.Option(metavar="README.md", help="Also write a model card for the Hugging Face hub."),
    ] = None,
    encoder: f.Encoder = None,
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
) -> None:
    """Put a model and its networks into one file, to give away or to use offline."""
    from isogloss.reports.card import CARD
    from isogloss.reports.origins import bundle_summary

    original = isogloss.load_model(model, encoder)
    check_model_output(output, overwrite)
    if card:
        Output.file(CARD, card, overwrite)
    bundled = isogloss.bundle(original)
    save_model(bundled, output, overwrite, None if as_json else bundle_summary(bundled))
    if card:
        isogloss.write_card(bundled, card, overwrite=overwrite)
        note(f"Saved {card}")
