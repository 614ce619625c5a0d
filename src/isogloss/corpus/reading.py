"""An account of how a corpus was read, which the layouts give as they go."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_CHANGED_BY = (
    "To change that, name columns with --dialect-column and --speaker-column, parts of the paths "
    "with --pattern, or a table of speakers with --speakers."
)


@dataclass
class Reading:
    layout: str = ""
    roles: dict[str, str] = field(default_factory=dict)  # such as "dialect": "the column accent"
    unused: dict[str, None] = field(default_factory=dict)  # the columns or files without a role
    # What must be settled before anything relies on the speakers.
    question: str | None = None

    def describe(self) -> str:
        """A sentence on where the dialects and the speakers came from."""
        parts = [
            f"{x} from {self.roles[x]}" if x in self.roles else f"no {x}"
            for x in ("dialect", "speaker")
        ]
        parts += [f"{x} from {self.roles[x]}" for x in ("start", "end") if x in self.roles]
        return f"Read as {self.layout}: {'; '.join(parts)}."

    def advice(self) -> str:
        """For a refusal: which role was given to what, and how to change that."""
        unused = f" Without a role: {', '.join(self.unused)[:400]}." if self.unused else ""
        return f"{self.describe()}{unused} {_CHANGED_BY}"


_current: ContextVar[Reading | None] = ContextVar("reading", default=None)


@contextmanager
def reading_as(layout: str) -> Iterator[Reading]:
    with _current.set(reading := Reading(layout)):
        yield reading


def current() -> Reading:
    """The account of the corpus that is being read. Outside `reading_as`, nobody sees it."""
    return _current.get() or Reading()
