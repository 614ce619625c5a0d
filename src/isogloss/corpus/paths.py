"""The audio paths that manifests hold."""

import os
from collections.abc import Sequence
from pathlib import Path

from isogloss.core.locator import locate


def resolve_paths(names: Sequence[str], folder: Path) -> list[str]:
    """Relative names start from `folder`."""
    prefix = "" if folder == Path() else os.path.join(folder, "")

    joined = "\n".join(["", *names])
    if not any(mark in joined for mark in ("\n~/", f"\n{os.sep}", f":{os.sep}")):  # all relative
        return list(map(prefix.__add__, names))

    def resolve(name: str) -> str:
        if name.startswith("~/"):
            return os.path.expanduser(name)
        return name if name.startswith(os.sep) or name[1:3] == ":" + os.sep else prefix + name

    return [resolve(name) for name in names]


def recipe_folder(names: Sequence[str], manifest_folder: Path) -> Path:
    """Where relative paths start: in the manifest's folder, above it, or in the working one."""
    sample = [name for name in names[:: len(names) // 20 + 1] if not os.path.isabs(name)]
    candidates = [manifest_folder, *manifest_folder.resolve().parents, Path()]

    def found(folder: Path) -> int:
        return sum(os.path.isfile(locate(path).file) for path in resolve_paths(sample, folder))

    # One file that is missing here must not be taken from a stranger's folder above.
    return manifest_folder if found(manifest_folder) else max(candidates, key=found)
