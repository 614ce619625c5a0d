"""Blocks of arrays in scratch files, to be read again and again."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.numpy


@dataclass(frozen=True)
class Spool[Block: tuple[Any, ...]](Sequence[Block]):
    """Any worker that sees the folder can read it. `kind` is a named tuple of arrays."""

    kind: Callable[..., Block]
    paths: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Block:  # type: ignore[override]
        return self.kind(**safetensors.numpy.load_file(self.paths[index]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path in self.paths:
            path.unlink(missing_ok=True)


def stash(folder: Path, block: Any) -> Path:
    path = folder / f"{uuid.uuid4().hex}.block"
    path.write_bytes(safetensors.numpy.save(block._asdict()))
    return path


def spool[Block: tuple[Any, ...]](
    folder: Path, kind: Callable[..., Block], blocks: Iterable[Block]
) -> Spool[Block]:
    return Spool(kind, tuple(stash(folder, block) for block in blocks))
