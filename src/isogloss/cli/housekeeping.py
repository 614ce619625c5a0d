"""`isogloss info`, `isogloss options` and `isogloss cache`."""

from typing import Annotated

import typer

import isogloss
from isogloss.cli import flags as f


def info(model: f.ModelPath, as_json: f.Json = False) -> None:
    """Describe a model: its dialects, systems and held-out figures."""
    from isogloss.cli.terminal import show, show_json
    from isogloss.reports.summaries import model_summary
    from isogloss.workflows.model_file import describe

    loaded = isogloss.load_model(model)
    if as_json:
        show_json(describe(loaded))
    else:
        show(model_summary(loaded, detailed=True))


def options(
    name: Annotated[str | None, typer.Argument(help="One system or front end.")] = None,
) -> None:
    """List the systems and front ends, with their options."""
    from isogloss.cli.terminal import show
    from isogloss.reports.reference import reference

    show(reference(name))


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all features that no run is using.")
    ] = False,
    as_json: f.Json = False,
) -> None:
    """Show or clear the feature cache."""
    from isogloss.cli.terminal import show, show_json
    from isogloss.runtime import cache as feature_cache

    if clear:
        feature_cache.clear()
    used = feature_cache.usage()
    if as_json:
        show_json(used._asdict())
    else:
        show(f"Folder    {used.folder}")
        size = f"{used.feature_bytes / 1e9:.2f} GB"
        if used.limit_bytes is not None:
            size += f" of {used.limit_bytes / 1e9:g} GB"
        show(f"Features  {size}, in {used.entries:,} entries")
        show(f"Encoders  {used.encoder_bytes / 1e9:.2f} GB")
