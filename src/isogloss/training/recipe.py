"""Which systems to run: from flags, from inert TOML recipes, and from what the corpus brings."""

import math
import os
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from isogloss.core.errors import OptionError
from isogloss.core.keywords import StrPath
from isogloss.core.options import Options, TrainOptions, VoiceOptions
from isogloss.corpus import Corpus
from isogloss.corpus.text import read_text
from isogloss.frontends.encoder import EFFORTS, Encoder
from isogloss.frontends.sources import Sources
from isogloss.frontends.token_stream import TokenStream
from isogloss.systems import DEFAULT_SYSTEM, DEFAULT_TOKEN_SYSTEM, SYSTEMS
from isogloss.systems.spec import Choice, Spec, make_choice, split_spec

Request = tuple[str, dict[str, Any]]  # a system's name, and the values given for it

_MAX_GRID = 500
_SURVEYED_LINES = 2000
_WORD_TYPES = 1000  # with more distinct tokens than this, a stream is taken for words
_INVENTORIES = (_WORD_TYPES, 100, 40)  # the most distinct tokens for orders 3, 4 and 5


@dataclass(frozen=True)
class Recipe:
    """The systems that a run was asked for, and its other options."""

    choices: tuple[Choice, ...]
    options: dict[str, Any]
    has_grid: bool = False

    @property
    def specs(self) -> list[Spec]:
        return [spec for choice in self.choices for spec in choice.parts]

    @property
    def sources(self) -> Sources:
        return Sources.of(spec.source() for spec in self.specs)


def several(value: Any) -> list[Any]:
    """A list, from one name or path, from several, or from None."""
    return [value] if isinstance(value, str | os.PathLike) else list(value or [])


def with_detector(options: dict[str, Any], whose: VoiceOptions) -> dict[str, Any]:
    """The options, with the detector that it takes to find a main voice, if that was asked for."""
    if whose.voices != "main" or whose.turns:
        return options
    if options.get("detector") == "energy":
        raise OptionError("The energy detector cannot find the main voice. Give turns instead.")
    return options | {"detector": "neural"}


def make_recipe(
    corpus: Corpus,
    systems: str | Iterable[str] | None,
    tokens: StrPath | Iterable[StrPath] | None,
    path: StrPath | None,
    options: dict[str, Any],
    record: type[Options],
) -> Recipe:
    """Join `systems` to those of the recipe at `path`. `options` override its own.

    A system that reads tokens, and names none, is repeated for each of `tokens`.
    """
    sources = [os.fspath(x) for x in several(tokens)]
    requests, base, has_grid = _read(Path(path), record) if path else ([], {}, False)
    requests += map(split_spec, several(systems))
    audio = any(u.path for u in corpus) and not sources
    effort = TrainOptions.parse({"effort": (base | options).get("effort", "default")}).effort
    choices: dict[str, Choice] = {}
    for name, values in requests or [(DEFAULT_SYSTEM if audio else DEFAULT_TOKEN_SYSTEM, {})]:
        try:
            choices |= {c.title: c for c in _choices(name, values, sources, corpus)}
        except OptionError as error:
            raise OptionError(f"{path}: {error}" if path and not systems else error) from None
    if sources and not any(c.values.get("tokens") for c in choices.values()):
        raise OptionError("--tokens is for prsvm or prlm, and no system here reads tokens.")
    return Recipe(_with_effort(tuple(choices.values()), effort), base | options, has_grid)


def _with_effort(choices: tuple[Choice, ...], effort: str) -> tuple[Choice, ...]:
    """The choices, with the effort's checkpoint wherever an encoder is read and none is named."""
    if effort not in EFFORTS:
        return choices

    def is_open(choice: Choice) -> bool:
        return "model" not in choice.values and choice.parts[0].frames == Encoder.name

    def with_checkpoint(choice: Choice) -> Choice:
        values = EFFORTS[effort] | dict(choice.values)
        return replace(choice, parts=make_choice(choice.name, values).parts)

    if not any(map(is_open, choices)):
        raise OptionError(
            f"effort={effort} chooses a pretrained encoder, but each system here names its own "
            "model, or uses none."
        )
    return tuple(with_checkpoint(choice) if is_open(choice) else choice for choice in choices)


def _choices(
    name: str, values: dict[str, Any], sources: Sequence[str], corpus: Corpus
) -> Iterator[Choice]:
    values = dict(values)
    label = str(values.pop("title", ""))
    if name not in SYSTEMS or SYSTEMS[name].reads != "tokens":
        yield replace(make_choice(name, values), label=label)
        return
    named = "tokens" in values or "frames" in values
    for source in [""] if named else sources or corpus.streams or [""]:
        own = split_spec(f"{name}:tokens={source}")[1] | values if source else values
        if own.get("tokens") in corpus.streams and "frames" not in own:
            yield Choice(name, own, _on_stream(name, own, corpus), label)
        else:
            yield replace(make_choice(name, own), label=label)


def _on_stream(name: str, values: dict[str, Any], corpus: Corpus) -> tuple[Spec, ...]:
    """The specs for a corpus's stream. With fewer kinds of token, longer n-grams can be learned."""
    lines = [stream.text for u in corpus if (stream := u.stream(values["tokens"]))]
    types = len({x for text in lines[:: len(lines) // _SURVEYED_LINES + 1] for x in text.split()})
    values = {"frames": TokenStream.name} | values
    chars = Spec.parse(name, {"order": 5, "chars": True} | values)
    order = 2 + sum(types <= most for most in _INVENTORIES)
    plain = Spec.parse(name, {"order": order} | values)
    if "chars" in values:
        return (chars if chars.values()["chars"] else plain,)
    return (plain, chars) if types > _WORD_TYPES else (plain,)


def _read(path: Path, record: type[Options]) -> tuple[list[Request], dict[str, Any], bool]:
    """A recipe file's systems, its other options, and whether it holds a grid."""
    try:
        options = tomllib.loads(read_text(path))
        tables = options.pop("system", [])
        common = options.pop("every_system", {})
        record.parse(options)
        if not isinstance(tables, list) or not all(isinstance(t, dict) for t in [common, *tables]):
            raise OptionError("Each system needs its own [[system]] table.")
        requests = [request for table in tables for request in _expand(common | table)]
    except OSError as error:
        raise OptionError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError, OptionError) as error:
        raise OptionError(f"{path}: {error}") from error
    return requests, options, len(requests) > len(tables)


def _expand(table: dict[str, Any]) -> list[Request]:
    """The systems that a table asks for: several, if a list of values makes a grid."""
    if "name" not in table:
        raise OptionError("Each [[system]] needs a name.")
    axes = [value if isinstance(value, list) else [value] for value in table.values()]
    if not 1 <= math.prod(map(len, axes)) <= _MAX_GRID:
        raise OptionError(f"A grid must have between 1 and {_MAX_GRID} points.")
    points = [dict(zip(table, point, strict=True)) for point in product(*axes)]
    return [(str(point.pop("name")), point) for point in points]
