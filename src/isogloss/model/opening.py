"""What a model argument may be: a file, a classifier's folder, or a repository on the hub."""

import os
import re
from contextlib import suppress
from pathlib import Path

from isogloss.core.errors import ModelError, listing
from isogloss.core.keywords import StrPath
from isogloss.frontends.encoder import hub
from isogloss.frontends.encoder.checkpoint import CONFIG, anchored
from isogloss.model.contents import Contents
from isogloss.model.file import SUFFIX, read_model, refuse_encoder
from isogloss.model.imported import import_classifier

_ADDRESS = re.compile(
    rf"{hub.SCHEME}(?P<name>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\S+?))?(/(?P<file>[^/]+\{SUFFIX}))?/?"
)
_WITHOUT_THE_HUB = (
    "For a machine that cannot reach the hub, run `isogloss bundle {} -o FILE` on one that can, "
    "and copy the file."
)


def names_a_model(argument: str) -> bool:
    """Whether it has a model's address or ending, or is a folder that transformers saved."""
    with suppress(OSError):
        if b'"architectures"' in (Path(argument) / CONFIG).read_bytes():
            return True
    return argument.startswith(hub.SCHEME) or argument.endswith(SUFFIX)


def open_model(argument: StrPath, encoder: StrPath | None) -> Contents:
    """The model that an argument names. `encoder` says where its pretrained weights now are."""
    if os.fspath(argument).startswith(hub.SCHEME):
        return _from_hub(os.fspath(argument), encoder)
    folder = Path(argument).expanduser()
    if not folder.is_dir():
        return read_model(argument, encoder)
    if not (folder / CONFIG).is_file():
        raise ModelError(f"{argument} is a folder, and has no classifier's {CONFIG}. Name a model.")
    refuse_encoder(encoder)
    return import_classifier(anchored(os.fspath(argument)), folder)


def _from_hub(address: str, encoder: StrPath | None) -> Contents:
    if not (match := _ADDRESS.fullmatch(address)):
        raise ModelError(f"{address} is not of the form hf://OWNER/NAME[@REVISION][/FILE{SUFFIX}].")
    name, revision, file = match.group("name", "revision", "file")
    source = f"{name}@{revision}" if revision else name
    try:
        folder = hub.download(name, revision, [file] if file else [f"*{SUFFIX}", CONFIG])
        models = sorted(folder.glob(file or f"*{SUFFIX}"))
        if not models and not file and (folder / CONFIG).is_file():
            refuse_encoder(encoder)
            return import_classifier(source, folder)
    except hub.Unreachable as error:
        raise ModelError(f"{error}\n{_WITHOUT_THE_HUB.format(address)}") from error
    if not models:
        lacking = file or f"{SUFFIX} file, and no classifier's {CONFIG}"
        raise ModelError(f"{hub.SCHEME}{source} has no {lacking}.")
    if len(models) > 1:
        addresses = listing(f"{hub.SCHEME}{source}/{path.name}" for path in models)
        raise ModelError(f"{address} has several models. Name one:{addresses}")
    return read_model(models[0], encoder)
