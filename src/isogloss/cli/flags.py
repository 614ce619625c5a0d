"""Flags that several commands share, and flags made from options records."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from isogloss.core.errors import OptionError
from isogloss.core.locator import locate
from isogloss.core.options import CorpusOptions, Options
from isogloss.core.utterance import Utterance

if TYPE_CHECKING:
    from isogloss.corpus import Corpus

Command = TypeVar("Command", bound=Callable[..., None])

CorpusPath = Annotated[
    Path, typer.Argument(metavar="CORPUS", help="A manifest, or a folder of dialect folders.")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Audio files, folders or corpora.")
]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write the model.")]
Systems = Annotated[
    list[str] | None,
    typer.Option(
        "--system",
        metavar="SPEC",
        help="NAME or NAME:KEY=VALUE,KEY=VALUE; may be repeated. The default is encoder, or for a "
        "corpus of tokens prsvm on every stream. "
        "`isogloss options` lists the systems.",
    ),
]
Tokens = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SOURCE",
        help="Run each system that reads tokens on this source; may be repeated. Alone, it asks "
        "for prsvm.",
    ),
]
Recipe = Annotated[Path | None, typer.Option(help="A TOML file of systems and options.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Choose among these dialects only.")
]
Channel = Annotated[
    int | None, typer.Option(min=0, help="The side of a call, from 0. By default all are mixed.")
]
Encoder = Annotated[
    str | None,
    typer.Option(metavar="FOLDER", help="Where the model's encoder now is, if it moved."),
]


def with_flags(*records: type[Options]) -> Callable[[Command], Command]:
    """Give a command that ends in `**flags` one flag for each field. Unset ones arrive as None."""

    def decorate(command: Command) -> Command:
        *parameters, _ = inspect.signature(command).parameters.values()
        for field in (field for record in records for field in dataclasses.fields(record)):
            text, name = field.metadata["description"], "--" + field.name.replace("_", "-")
            if field.default is True or field.type == bool | None:
                name += "/--no-" + name[2:]
            elif field.default not in (None, ()) and field.default is not False:
                text += f"  [default: {field.default}]"
            kind: Any = list[str] if field.default == () else field.type
            flag = Annotated[kind | None, typer.Option(name, help=text)]
            parameters.append(
                inspect.Parameter(
                    field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag
                )
            )
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def given(flags: Mapping[str, Any], *records: type[Options]) -> dict[str, Any]:
    """The flags of these records that the user set."""
    return {
        k: flags[k] for record in records for k in record.describe() if flags[k] not in (None, [])
    }


def read_corpus(path: Path, flags: Mapping[str, Any], channel: int | None) -> "Corpus":
    from isogloss.corpus import load_corpus

    return load_corpus(path, **given(flags, CorpusOptions)).on_channel(channel)


def check_output(output: Path, inputs: list[Path | None], rows: Iterable[Utterance]) -> None:
    from isogloss.runtime.files import check_writable

    check_writable(output)
    if output.exists():
        for path in [*filter(None, inputs), *(Path(locate(row.path).file) for row in rows)]:
            if path.exists() and output.samefile(path):
                raise OptionError(f"{output} is one of the inputs. Write elsewhere.")
