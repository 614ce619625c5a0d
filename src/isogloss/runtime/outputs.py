"""The one rule for every file that a user asks for.

An output never replaces what the run reads, nor a read-only file. It replaces another file only if
an earlier run wrote the same kind of output there, or with `overwrite`. It is written aside and
moved into place when complete, so a run that fails leaves the old one.
"""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from isogloss.core.errors import OutputError, listing
from isogloss.core.keywords import StrPath
from isogloss.runtime.account import account_folder
from isogloss.runtime.files import digest, make_key

_FileId = tuple[int, int]  # device and inode, which links and other spellings of a path share

_MARK = ".isogloss"  # holds the receipts, in a folder that is ours alone
_HEAD_BYTES = 1 << 16


class Kind(NamedTuple):
    """A kind of output, and how to know a file that an earlier run wrote."""

    name: str  # for messages, such as "a model"
    # A pattern for the start of such a file, if only isogloss writes it. Files of other kinds are
    # known by receipts of their name and checksum, so one that the user has edited is theirs.
    signature: bytes | None = None
    # A pattern for the names of its files, if the kind fills a folder of its own.
    members: str | None = None


@dataclass
class _Run:
    # Inputs are looked up only once some output exists, since a corpus may have a million.
    unchecked: list[Iterable[StrPath | int]] = field(default_factory=list)
    read: set[_FileId] = field(default_factory=set)
    replaced: dict[_FileId, Path] = field(default_factory=dict)
    claimed: dict[Path, Kind] = field(default_factory=dict)

    def check(self) -> None:
        while self.replaced and self.unchecked:
            self.read.update(filter(None, map(_identity, self.unchecked.pop())))
        for identity in filter(self.read.__contains__, self.replaced):
            raise OutputError(f"{self.replaced[identity]} is one of the inputs. Write elsewhere.")


_run: ContextVar[_Run | None] = ContextVar("run", default=None)


@contextmanager
def tracking_files() -> Iterator[None]:
    """Within this block, a file may be an input or an output, and never both."""
    token = _run.set(_Run())
    try:
        yield
    finally:
        _run.reset(token)


def note_inputs(paths: Iterable[StrPath | int]) -> None:
    """Record files, or open descriptors, that the run reads. Raises if it would replace one."""
    if run := _run.get():
        run.unchecked.append(paths)
        run.check()


@dataclass(frozen=True)
class Output:
    """Files of one kind in one folder. Making one checks the rule, so do it before long work."""

    kind: Kind
    folder: Path
    names: tuple[str, ...]  # of the files that may be written; unused if the kind has `members`
    overwrite: bool = False

    def __post_init__(self) -> None:
        self._check()

    @classmethod
    def file(cls, kind: Kind, path: StrPath, overwrite: bool = False) -> Self:
        """One file, in a folder that exists. A link is written through, not replaced."""
        path = Path(path).expanduser()
        if os.path.islink(path):
            path = Path(os.path.realpath(path))
        if not path.parent.is_dir():
            raise OutputError(f"Cannot write {path}: there is no folder {path.parent}.")
        return cls(kind, path.parent, (path.name,), overwrite)

    @classmethod
    def files(
        cls, kind: Kind, folder: StrPath, names: Iterable[str] = (), overwrite: bool = False
    ) -> Self:
        """Several files, in a folder that is made if need be."""
        return cls(kind, Path(folder).expanduser(), tuple(names), overwrite)

    @contextmanager
    def writing_file(self) -> Iterator[Path]:
        """Gives a path to write the single file to."""
        with self.writing() as folder:
            yield folder / self.names[0]

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Gives an empty folder to write into. Its files take their places when the block ends."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with _staging_folder(self.folder) as staging:
                yield Path(staging)
                self._publish(sorted(Path(staging).iterdir()))
        except OSError as error:
            raise OutputError(f"Cannot write {self._target}: {error.strerror}.") from error

    @property
    def _target(self) -> Path:
        return self.folder / self.names[0] if len(self.names) == 1 else self.folder

    def _publish(self, files: list[Path]) -> None:
        replaced = self._check()  # again, since the work may have taken hours
        for file in files:
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(self.folder / file.name, file)
        if not self.kind.signature:
            self._keep_receipts(files)
        for file in files:
            os.replace(file, self.folder / file.name)
        if self.kind.members:  # such a folder never mixes two runs
            written = {file.name for file in files}
            for path in replaced:
                if path.name not in written:
                    path.unlink()

    def _check(self) -> list[Path]:
        """Raises OutputError if the rule forbids writing. Returns the files that would go."""
        try:
            paths = self._places()
            existing = [path for path in paths if os.path.lexists(path)]
            self._claim(paths)
            for path in existing:
                _check_replaceable(path)
            if not self.overwrite:
                self._refuse_foreign(existing)
            nearest = next(p for p in (self.folder, *self.folder.parents) if os.path.lexists(p))
            _staging_folder(nearest).cleanup()
        except OSError as error:
            raise OutputError(f"Cannot write {self._target}: {error.strerror}.") from error
        return existing

    def _places(self) -> list[Path]:
        if not self.kind.members:
            return [self.folder / name for name in self.names]
        names = sorted(os.listdir(self.folder)) if self.folder.exists() else []
        visible = [name for name in names if not name.startswith(".")]
        if visible and _MARK not in names and not self.overwrite:
            raise OutputError(
                f"{self.folder} exists already, and holds other things. Name a new folder, or "
                "pass --overwrite."
            )
        return [self.folder / name for name in names if re.fullmatch(self.kind.members, name)]

    def _claim(self, paths: list[Path]) -> None:
        if (run := _run.get()) is None:
            return
        folder = Path(os.path.realpath(self.folder))
        for path in paths:
            if (other := run.claimed.setdefault(folder / path.name, self.kind)) != self.kind:
                raise OutputError(f"{path} cannot be both {other.name} and {self.kind.name}.")
            if identity := _identity(path):
                run.replaced[identity] = path
        run.check()

    def _refuse_foreign(self, existing: list[Path]) -> None:
        receipts: set[bytes] = set()
        with suppress(OSError):
            receipts.update(self._ledger().read_bytes().split())

        def is_ours(path: Path) -> bool:
            if not path.stat().st_size:  # as from mktemp: there is nothing to lose
                return True
            if not self.kind.signature:
                return self._receipt(path) in receipts
            with path.open("rb") as file:
                return bool(re.match(self.kind.signature, file.read(_HEAD_BYTES), re.DOTALL))

        if foreign := [str(path) for path in existing if not is_ours(path)]:
            raise OutputError(
                f"This would replace what isogloss did not write as {self.kind.name}, or what has "
                f"been changed since. Write elsewhere, or pass --overwrite.{listing(foreign, 5)}"
            )

    def _ledger(self) -> Path:
        """The file of receipts. It never litters a folder that is the user's."""
        if self.kind.members:
            return self.folder / _MARK
        return account_folder() / "receipts" / make_key(os.path.realpath(self.folder))

    def _receipt(self, path: Path) -> bytes:
        with path.open("rb") as file:
            return make_key(self.kind.name, path.name, digest(file)).encode()

    def _keep_receipts(self, files: list[Path]) -> None:
        # Without a receipt, as with a read-only home, the next run merely needs --overwrite.
        with suppress(OSError):
            self._ledger().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._ledger().open("ab") as ledger:
                ledger.write(b"".join(self._receipt(file) + b"\n" for file in files))


def _staging_folder(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(".part", ".isogloss-", parent, ignore_cleanup_errors=True)


def _check_replaceable(path: Path) -> None:
    if not path.is_file():
        raise OutputError(f"Cannot write {path}: it exists and is not a file.")
    # The mode is read too, because the superuser may open anything.
    if not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        raise OutputError(f"Cannot write {path}: it is read-only.")
    path.open("rb+").close()  # on Windows this fails while another program holds the file


def _identity(path: StrPath | int) -> _FileId | None:
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino
