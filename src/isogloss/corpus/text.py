"""A manifest's bytes as text."""

import gzip
import logging
import zlib
from pathlib import Path

from isogloss.core.errors import CorpusError, OptionError
from isogloss.runtime.outputs import note_inputs

log = logging.getLogger("isogloss")

MAX_MANIFEST_BYTES = 10**9


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text, with plain line ends. A stated `encoding` yields only to a byte-order mark."""
    from bs4.dammit import UnicodeDammit

    try:
        "".encode(wanted := encoding or "utf-8")
    except LookupError, ValueError:
        raise OptionError(f"Unknown text encoding {encoding!r}.") from None
    note_inputs([path])
    check_size(path, path.stat().st_size)
    data = _unzipped(path) if path.suffix == ".gz" else path.read_bytes()
    decoded = UnicodeDammit(data, user_encodings=[wanted, "cp1252"])
    stated = decoded.detector.sniffed_encoding or encoding
    if decoded.unicode_markup and len(decoded.tried_encodings) > 1:
        _report_misfit(path, data, stated, decoded.original_encoding)
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise CorpusError(f"{path} is not text. If it is UTF-16, save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _report_misfit(path: Path, data: bytes, stated: str | None, assumed: str | None) -> None:
    """For bytes that do not fit the expected encoding: a note if they are Windows text, and
    otherwise an error, since one stray byte would garble every accent of a UTF-8 file."""
    expected = stated or "utf-8"
    text = data.decode(expected, "replace")
    strays, accents = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
    if not stated and assumed == "cp1252" and 2 * strays > accents:
        log.warning(f"{path} is not UTF-8, so it is read as Western Windows text (cp1252).")
        return
    line = len(text[: text.find("\ufffd") + 1].splitlines())
    raise CorpusError(
        f"{path}, line {line}: some bytes are not {expected}. Correct them, or save the file as "
        "UTF-8. A corpus in another encoding needs --encoding."
    )


def check_size(path: Path, size: int) -> None:
    if size > MAX_MANIFEST_BYTES:
        limit = f"{MAX_MANIFEST_BYTES / 1e9:g} GB"
        raise CorpusError(f"{path} holds more than {limit} of text, the limit for a manifest.")


def _unzipped(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            check_size(path, file.seek(MAX_MANIFEST_BYTES + 1))  # measures without keeping anything
            file.seek(0)
            return file.read()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CorpusError(f"{path} is damaged: {error}.") from error
