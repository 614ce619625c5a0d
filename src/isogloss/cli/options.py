"""`isogloss options`."""

from typing import Annotated

import typer

from isogloss.cli.terminal import show


def options(
    name: Annotated[str | None, typer.Argument(help="One system or front end.")] = None,
) -> None:
    """List the systems and front ends, with their options."""
    from isogloss.reports.reference import reference

    show(reference(name))
