"""Naming a file by its content, and noticing that it has changed."""

import hashlib
import json
import os
from io import BufferedReader, BytesIO
from pathlib import Path

# On Windows st_ctime is when a file was made, so a change that keeps st_mtime leaves no trace.
HAS_CHANGE_TIME = os.name != "nt"


def make_key(*parts: object) -> str:
    """A name of 40 hexadecimal digits for any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:40]


def digest(file: BufferedReader | BytesIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()


def signature(path: str | Path) -> tuple[int, ...]:
    """Changes when the file does: with `HAS_CHANGE_TIME`, even if its date is put back."""
    status = os.stat(path)
    changed = status.st_ctime_ns if HAS_CHANGE_TIME else 0
    return status.st_size, status.st_mtime_ns, changed, status.st_ino
