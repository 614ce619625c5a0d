"""One zip of JSON, plain arrays and files. Reading one runs nothing, and takes bounded memory."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import ModelError
from isogloss.runtime.outputs import note_inputs

MAX_BYTES = 2 * 10**9
_MAX_HEADER_BYTES = 10**7
_MAX_MEMBERS = 10_000
_MAX_INFLATION = 50  # we store without compression, but someone may have zipped it again
_HEADER, _FILES = "model.json", "networks/"


def write_archive(
    path: Path, header: dict[str, Any], arrays: Arrays, files: Mapping[str, bytes]
) -> None:
    """Equal content gives equal bytes: no member has a date."""
    size = sum(array.nbytes for array in arrays.values()) + sum(map(len, files.values()))
    if size > MAX_BYTES - _MAX_HEADER_BYTES:
        raise ModelError(f"The model is over the limit of {MAX_BYTES // 10**9} GB.")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array.copy("C"), (1, 0), allow_pickle=False)
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(_FILES + name), content)


def read_archive(path: Path) -> tuple[Any, Arrays, dict[str, bytes]]:
    """The header, the arrays and the files. Raises ValueError if it is no such archive."""
    note_inputs([path])
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise ValueError("not a regular file")
        if size > MAX_BYTES:
            raise ValueError(f"over the limit of {MAX_BYTES // 10**9} GB")
        with zipfile.ZipFile(path) as archive:
            _check_sizes(archive, size)
            header = json.loads(_member(archive, archive.getinfo(_HEADER)))
            arrays, files = {}, {}
            for info in archive.infolist():
                if info.filename.endswith(".npy"):
                    arrays[info.filename[:-4]] = _array(_member(archive, info))
                elif info.filename.startswith(_FILES) and not info.is_dir():
                    files[info.filename.removeprefix(_FILES)] = _member(archive, info)
            return header, arrays, files
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, OSError) as error:
        raise ValueError(str(error)) from error


def _check_sizes(archive: zipfile.ZipFile, size: int) -> None:
    members = archive.infolist()
    if (
        len(members) > _MAX_MEMBERS
        or archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES
        or sum(info.file_size for info in members) > min(MAX_BYTES, _MAX_INFLATION * size)
        or any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members)
    ):
        raise ValueError("it would unpack to more than a model may")


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    with archive.open(info) as member:
        return member.read(info.file_size + 1)  # a bare read() would inflate past the stated size


def _array(data: bytes) -> Array:
    """The shape is checked against the bytes that are there before anything is allocated."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    try:
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    except Exception as error:  # NumPy passes on whatever Python's tokenizer raises
        raise ValueError("an array's header is damaged") from error
    size = math.prod(shape) * dtype.itemsize
    if fortran or dtype.kind not in "fiu" or size != len(data) - stream.tell():
        raise ValueError("an array is not plain numbers of its stated shape")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape).copy()
    if not np.isfinite(array).all():
        raise ValueError("an array holds values that are not finite")
    return array
