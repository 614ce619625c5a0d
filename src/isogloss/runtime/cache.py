"""The on-disk cache of features, shared safely between runs."""

import math
import os
import re
import shutil
import struct
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import platformdirs
import safetensors.numpy

from isogloss.core.arrays import Arrays
from isogloss.core.errors import IsoglossError, OptionError

DEFAULT_LIMIT_GB = 20
_KEY = re.compile("[0-9a-f]{40}")
_HEADER = struct.Struct("<II")  # a record's size and CRC-32; size 0 ends the entry


class MissingEntry(IsoglossError):
    """The entry is absent or damaged, and has to be computed."""

    def __str__(self) -> str:
        return "A cache entry was deleted or damaged during the run. Run the command again."


def cache_folder(name: str) -> Path:
    """One of the cache's folders, made if need be. Features reveal speech, so it is private."""
    root = os.environ.get("ISOGLOSS_CACHE") or platformdirs.user_cache_dir("isogloss")
    folder = Path(root).expanduser().absolute() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def limit_bytes() -> float:
    text = os.environ.get("ISOGLOSS_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise OptionError(f"ISOGLOSS_CACHE_GB must be a number from 0, not {text!r}.")


@dataclass(frozen=True)
class Cache:
    """One run's handle on the cache. An entry is a sequence of records, each a dict of arrays."""

    entries: Path
    scratch: Path  # this run's own; removed when it ends

    def read(self, key: str) -> Iterator[Arrays]:
        """One record at a time. Reading marks the entry as in use."""
        try:
            os.utime(self._path(key))
            with self._path(key).open("rb") as file:
                length = os.fstat(file.fileno()).st_size
                while (header := _HEADER.unpack(file.read(_HEADER.size))) != (0, _end_mark(key)):
                    size, checksum = header
                    data = file.read(min(size, length))
                    if not data or zlib.crc32(data) != checksum:
                        raise MissingEntry(key)
                    yield safetensors.numpy.load(data)
        except FileNotFoundError, struct.error:
            raise MissingEntry(key) from None

    @contextmanager
    def write(self, key: str) -> Iterator[Callable[[Arrays], None]]:
        """Gives a function that appends a record. The entry appears whole or not at all."""
        self._path(key).parent.mkdir(exist_ok=True)
        with _atomic_write(self._path(key), self.scratch) as file:

            def append(record: Arrays) -> None:
                data = safetensors.numpy.save({k: v.copy("C") for k, v in record.items()})
                file.write(_HEADER.pack(len(data), zlib.crc32(data)))
                file.write(data)

            yield append
            file.write(_HEADER.pack(0, _end_mark(key)))

    def _path(self, key: str) -> Path:
        return self.entries / key[:2] / key


@contextmanager
def cache_write(path: Path) -> Iterator[BinaryIO]:
    """Write a file of the cache so that it appears whole or not at all."""
    with scratch_folder() as scratch, _atomic_write(path, scratch) as file:
        yield file


@contextmanager
def _atomic_write(path: Path, scratch: Path) -> Iterator[BinaryIO]:
    """Nothing is flushed to the disk first: whoever reads the cache checks what they get."""
    temporary = scratch / f"{uuid.uuid4().hex}.part"
    try:
        with temporary.open("xb") as file:
            yield file
        try:
            os.replace(temporary, path)
        except PermissionError:
            # Windows replaces no file that another run has open. Its name stands for its content,
            # so that run has just written the same.
            if not path.exists():
                raise
    finally:
        temporary.unlink(missing_ok=True)


def _end_mark(key: str) -> int:
    """An entry's last bytes. Never zero, since a power cut may leave a tail of zeros."""
    return zlib.crc32(key.encode()) | 1


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A run's own folder, and its lease: no run evicts an entry used since it began."""
    from filelock import FileLock

    scratch = cache_folder("runs") / uuid.uuid4().hex
    _oldest_lease()  # frees what killed runs left behind
    try:
        with FileLock(scratch.with_suffix(".lock")):
            scratch.mkdir()
            (scratch / "began").touch()
            yield scratch
    finally:
        _remove_run(scratch)


@contextmanager
def open_cache() -> Iterator[Cache]:
    limit, keep_since = limit_bytes(), float("inf")
    try:
        with scratch_folder() as scratch:
            # An interrupted run keeps what it used, whatever the limit, for the next to continue.
            keep_since = _began(scratch)
            yield Cache(cache_folder("features"), scratch)
            keep_since = float("inf")
    finally:
        evict(limit, unused_since=keep_since)


def entries() -> list[tuple[float, int, str]]:
    """(last use, bytes, path) of every entry, least recently used first."""
    found = []
    for folder in cache_folder("features").glob("[0-9a-f][0-9a-f]/"):
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):
                if _KEY.fullmatch(entry.name):
                    status = entry.stat()
                    found.append((status.st_mtime, status.st_size, entry.path))
    return sorted(found)


class Usage(NamedTuple):
    folder: str
    entries: int
    feature_bytes: int
    limit_bytes: float | None  # None if there is no limit
    encoder_bytes: int


def usage() -> Usage:
    sizes, encoders = [size for _, size, _ in entries()], cache_folder("encoders")
    networks = (".onnx", ".zip", ".safetensors")
    converted = sum(path.stat().st_size for path in encoders.rglob("*") if path.suffix in networks)
    limit = None if math.isinf(limit_bytes()) else limit_bytes()
    return Usage(str(encoders.parent), len(sizes), sum(sizes), limit, converted)


def clear() -> None:
    """Remove the features that no run is using, and the scraps of runs that were killed."""
    evict(0)
    for name in ("encoders", "features"):  # a live run's unfinished files are in its own folder
        for scrap in cache_folder(name).rglob("*.part"):
            scrap.unlink(missing_ok=True)


def evict(limit: float, unused_since: float = float("inf")) -> None:
    """Remove the least recently used entries down to `limit` bytes, sparing those in use."""
    found = entries()
    excess = sum(size for _, size, _ in found) - limit
    unused_since = min(unused_since, _oldest_lease())
    for _, size, path in found:
        if excess <= 0:
            break
        with suppress(FileNotFoundError, PermissionError):  # on Windows, another run has it open
            if os.stat(path).st_mtime < unused_since:
                os.unlink(path)
                excess -= size


def _oldest_lease() -> float:
    """When the oldest live run began, by the file system's clock. Clears away dead ones."""
    from filelock import FileLock, Timeout

    oldest = float("inf")
    for scratch in cache_folder("runs").glob("[0-9a-f]" * 32):
        try:
            with FileLock(scratch.with_suffix(".lock"), timeout=0):
                pass
        except Timeout:
            oldest = min(oldest, _began(scratch))
        else:
            _remove_run(scratch)
    return oldest


def _began(scratch: Path) -> float:
    try:
        return (scratch / "began").stat().st_mtime
    except FileNotFoundError:  # only just starting, or just done: it is using nothing
        return float("inf")


def _remove_run(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        scratch.with_suffix(".lock").unlink()
