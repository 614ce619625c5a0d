"""A checkpoint's files, on their way into a bundle and out of it."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import safetensors.numpy

from isogloss.core.arrays import Arrays
from isogloss.frontends.encoder.checkpoint import (
    BUNDLED,
    CONFIG,
    FILE_NAME,
    WEIGHTS,
    Checkpoint,
    bundled_folder,
    reading,
)
from isogloss.frontends.encoder.rounding import rounded
from isogloss.runtime.cache import cache_write

Files = Mapping[str, bytes]
"""The contents of a checkpoint's folder, by name."""

_LAYER = re.compile(r"layers\.(\d+)\.")
_MULTIPLIED_IN_INT8 = re.compile(r"(conv2|layers\.\d+\.(self_attn\.\w+_proj|fc[12]))\.weight")


def whole_checkpoint(checkpoint: Checkpoint) -> Files:
    """All that transformers reads of a checkpoint."""
    with reading(checkpoint.source):
        files = {path.name: path.read_bytes() for path in checkpoint.files()}
    return files | {CONFIG: public_config(checkpoint)}


def whisper_encoder(checkpoint: Checkpoint, top: int, int8: bool) -> Files:
    """Whisper's encoder up to the layer `top`, from 1, with its weights under their own names."""
    stored: Arrays = {}
    with reading(checkpoint.source):
        for name, weight in checkpoint.weights("encoder").items():
            if (layer := _LAYER.match(name)) and int(layer[1]) >= top:
                continue
            if int8 and _MULTIPLIED_IN_INT8.fullmatch(name):
                stored |= rounded(f"encoder.{name}", weight)
            else:
                stored[f"encoder.{name}"] = weight
    return {CONFIG: public_config(checkpoint), WEIGHTS: safetensors.numpy.save(stored)}


def is_whisper(files: Files) -> bool:
    return bool(json.loads(files[CONFIG]).get("model_type") == "whisper")


def checksum_of(files: Files) -> str:
    """SHA-256 of all the files and their names. Raises ValueError if they are no checkpoint.

    A bundle's checkpoint is known by this, and never by the checksum of the one that it was made
    from. So whatever a bundle holds, it cannot pass for other weights in the cache.
    """
    if not all(map(FILE_NAME.fullmatch, files)):
        raise ValueError("it holds a file that is no part of a checkpoint")
    if not isinstance(json.loads(files[CONFIG]), dict):
        raise ValueError("a checkpoint's configuration is damaged")
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return BUNDLED + hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()


def unpack(files: Files, checksum: str) -> None:
    """Put the files where `find_checkpoint` looks for their `checksum`, in every process."""
    folder = bundled_folder(checksum)
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        with suppress(FileNotFoundError):
            if (folder / name).read_bytes() == content:
                continue
        with cache_write(folder / name) as file:
            file.write(content)


def public_config(checkpoint: Checkpoint) -> bytes:
    """The configuration without the folders that transformers notes it was loaded from."""

    def without_paths(table: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if not key.endswith("name_or_path")}

    return json.dumps(json.loads(json.dumps(checkpoint.config), object_hook=without_paths)).encode()
