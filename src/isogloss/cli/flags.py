"""Flags that several commands share, and flags made from options records."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from isogloss.core.errors import OptionError
from isogloss.core.options import CorpusOptions, Options

CorpusPath = Annotated[
    Path, typer.Argument(metavar="CORPUS", help="A manifest, or a folder of dialect folders.")
]
MODEL_HELP = "A model file, a transformers classifier's folder, or hf://OWNER/NAME[@REVISION]."
ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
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
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a self-contained page.")
]
Export = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        help="Also write the page's tables (CSV, Markdown, LaTeX), plots (SVG, PDF) and scores.",
    ),
]
PerSpeaker = Annotated[
    bool, typer.Option("--per-speaker", help="One row for each speaker, from all their speech.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite",
        help="Replace files that are not an earlier run's output of the same kind. Never an input.",
    ),
]
Only = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Choose among these dialects only.")
]
Channel = Annotated[
    int | None, typer.Option(min=0, help="The side of a call, from 0. By default all are mixed.")
]
Encoder = Annotated[
    str | None,
    typer.Option(
        metavar="FOLDER",
        help="Where the model's pretrained weights now are: a folder, or OWNER/NAME@REVISION.",
    ),
]


def with_flags[Command: Callable[..., None]](
    *records: type[Options],
) -> Callable[[Command], Command]:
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


def read_corpora(flags: Mapping[str, Any], channel: int | None, *paths: Path | None) -> list[Any]:
    """A corpus for each path, and None for each None."""
    from isogloss.corpus import load_corpora
    from isogloss.runtime.outputs import note_inputs

    note_inputs(filter(None, [flags.get("turns")]))
    corpora = iter(load_corpora([path for path in paths if path], **given(flags, CorpusOptions)))
    return [path and next(corpora).on_channel(channel) for path in paths]


def refuse_unused(reason: str, **flags: object) -> None:
    """Raise OptionError for the first of these flags that is set: it would have no effect."""
    for name, value in flags.items():
        if value is not None and value is not False:
            raise OptionError(f"--{name.replace('_', '-')} {reason}.")
