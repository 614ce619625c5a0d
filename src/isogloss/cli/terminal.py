"""Results go to standard output; progress and notes go to standard error."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from isogloss.core.progress import Advance, Progress, no_progress
from isogloss.core.text import printable

READER_GONE = 141  # the exit status that shells give a program stopped by a closed pipe
_LOG_SECONDS = 30  # between lines about one stage's progress


def show(text: str) -> bool:
    """Print results. Returns False if their reader has just gone, as `head` does."""
    return _print(text, sys.stdout)


def show_json(value: Any) -> bool:
    return show(json.dumps(value, allow_nan=False))


def note(text: str) -> None:
    _print("\n".join(map(printable, text.split("\n"))), sys.stderr)


def _print(text: str, stream: TextIO) -> bool:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # the run may still have files to write
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        return False
    return True


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def show_notes() -> None:
    logger = logging.getLogger("isogloss")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)
    # A label that the terminal's encoding lacks must not end a long run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


class _ProgressLog:
    """Progress for a log file: a line when a stage first starts, and a count now and then."""

    def __init__(self, announce: bool) -> None:
        self._announce, self._started = announce, set[str]()
        self._began = self._last = time.monotonic()
        self._counts: dict[str, str] = {}  # of the open stages, such as a fold and a step within it

    @contextmanager
    def __call__(self, name: str, total: int | None) -> Iterator[Advance]:
        if self._announce and name not in self._started:
            self._started.add(name)
            self._log(name)
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            self._counts[name] = f"{name}: {done / total:.0%}" if total else f"{name}: step {done}"
            if time.monotonic() - self._last >= _LOG_SECONDS:
                self._log("; ".join(self._counts.values()))

        self._counts[name] = name
        try:
            yield advance
        finally:
            self._counts.pop(name, None)

    def _log(self, text: str) -> None:
        self._last = time.monotonic()
        minutes, seconds = divmod(int(self._last - self._began), 60)
        note(f"[{minutes}:{seconds:02}] {text}")


@contextmanager
def progress_bars(streaming: bool = False) -> Iterator[Progress]:
    """Bars on a terminal, and else lines. A `streaming` command's results show that it is alive."""
    if not sys.stderr.isatty():
        yield _ProgressLog(announce=not streaming)
        return
    if streaming and sys.stdout.isatty():
        yield no_progress
        return
    from rich import progress as widgets
    from rich.console import Console

    bars = widgets.Progress(
        widgets.TextColumn("{task.description}", markup=False),
        widgets.BarColumn(),
        widgets.TaskProgressColumn(),
        widgets.TimeElapsedColumn(),
        widgets.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def stage(name: str, total: int | None) -> Iterator[Advance]:
        # Live only during a stage, so that a download's own bar has the terminal to itself.
        task = bars.add_task(name, total=total)
        bars.start()
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    try:
        yield stage
    finally:
        bars.stop()
