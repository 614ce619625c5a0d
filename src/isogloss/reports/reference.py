"""The reference of systems and options, written from their declarations."""

from collections.abc import Iterator

from isogloss.core.errors import OptionError, unknown
from isogloss.core.options import (
    CompareOptions,
    CorpusOptions,
    ExplainOptions,
    FinetuneOptions,
    Options,
    RunOptions,
    ServerOptions,
    VoiceOptions,
)
from isogloss.frontends import SOURCES
from isogloss.systems import BUNDLES, SYSTEMS
from isogloss.systems.spec import spelt
from isogloss.systems.tokens import DEFAULT_UNIT_FRAMES

_INTRODUCTION = f"""\
# Options

`isogloss options` prints this page, and `isogloss options NAME` one section of it.

A system is given as `--system name:key=value,key=value`. Besides its own options it takes
those of its source. `frames=` chooses `mfcc` or `encoder`: by default `mfcc`,
and for learned units `{DEFAULT_UNIT_FRAMES}`. `tokens=` chooses among the others."""


def _table(record: type[Options]) -> str:
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name, default, choices, description in record.describe().values():
        among = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        shown = "" if default in (None, (), "") else f"`{spelt(default)}`"
        rows.append(f"| `{name}` | {shown} | {description}{among} |")
    return "\n".join(rows) if record.describe() else "It has no options."


def _sections() -> Iterator[tuple[str, ...]]:
    """For each section: the name that asks for it, and then its paragraphs."""
    for name, parts in BUNDLES.items():
        text = "The fusion of these. An option goes to each part that has it."
        text = text if len(parts) > 1 else "Short for this, whose options it takes."
        yield name, f"## System `{name}`", text, "\n".join(f"- `{part}`" for part in parts)
    for name, system in SYSTEMS.items():
        yield name, f"## System `{name}`", str(system.__doc__), _table(system.options_type)
    for name, source in SOURCES.items():
        yield name, f"## Source `{name}`", str(source.__doc__), _table(source.options_type)
    text = "Flags, keywords in Python, or a recipe's top-level keys."
    yield "training", "## Training and testing", text, _table(CompareOptions)
    yield "finetuning", "## Fine-tuning", "Flags, or keywords in Python.", _table(FinetuneOptions)
    yield "voices", "## Whose speech counts", "Flags, or keywords in Python.", _table(VoiceOptions)
    text = "Flags, or keywords of `load_corpus`."
    yield "corpus", "## Reading a corpus", text, _table(CorpusOptions)
    yield "explaining", "## Explaining", "Flags, or keywords in Python.", _table(ExplainOptions)
    yield "running", "## Where work runs", "Flags, or keywords in Python.", _table(RunOptions)
    yield "server", "## The server", "Flags of `isogloss serve`.", _table(ServerOptions)


def reference(name: str | None = None) -> str:
    """Markdown: the whole page, or the sections about one system or front end."""
    sections = [(key, "\n\n".join(paragraphs)) for key, *paragraphs in _sections()]
    if name is None:
        return "\n\n".join([_INTRODUCTION, *(text for _, text in sections)])
    if name not in dict(sections):
        raise OptionError(unknown("name", name, dict(sections)))
    return "\n\n".join(text for key, text in sections if key == name)
