"""`isogloss cache`."""

from typing import Annotated

import typer

from isogloss.cli import flags as f
from isogloss.cli.terminal import show, show_json


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all features that no run is using.")
    ] = False,
    as_json: f.Json = False,
) -> None:
    """Show or clear the feature cache."""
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
