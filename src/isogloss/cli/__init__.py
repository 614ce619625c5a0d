"""The command line: parse, call the library, print. Commands import what they need when run."""

import errno
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

import isogloss
from isogloss.cli.terminal import note, show_notes
from isogloss.core.errors import IsoglossError
from isogloss.core.options import RunOptions
from isogloss.runtime.outputs import tracking_files

_COMMANDS = """demo train identify evaluate compare audit explain embed phones adapt finetune
bundle serve info options cache"""

app = typer.Typer(
    help="Tell which dialect or accent is spoken in a recording. Start with `isogloss demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in _COMMANDS.split():  # each is a function in the module of its own name
    app.command()(getattr(import_module(f"isogloss.cli.{name}"), name))


def _version(wanted: bool) -> None:
    if wanted:
        print(f"isogloss {isogloss.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    show_notes()
    context.with_resource(tracking_files())
    RunOptions.may_spawn = True


def main() -> None:
    """Exit status: 0 done; 1 some input failed and the rest was done; 2 nothing could be done."""
    _open_closed_streams()
    try:
        app(prog_name="isogloss")
    except (IsoglossError, OSError) as error:
        note(f"Error: {error}")
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            note(
                "Free some space, or move the cache with ISOGLOSS_CACHE. A rerun continues from it."
            )
        _leave(2)
    except SystemExit as stop:
        if stop.code == 130:  # Ctrl-C
            _leave(130)
        gc.freeze()  # or the exit would search the libraries' objects for cycles, for 0.3 s
        raise


def _open_closed_streams() -> None:
    """A daemon may start us without them, and their descriptors would go to the next files."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


def _leave(status: int) -> None:
    """Clean-up is done. A normal exit would wait for threads to finish their recordings."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
