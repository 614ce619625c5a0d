"""Snapshots of repositories on the Hugging Face hub, named as OWNER/NAME[@REVISION]."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from isogloss.core.errors import WeightsError

SCHEME = "hf://"
NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:@(\S+))?")
_QUIET_SECONDS = 1


class Unreachable(WeightsError):
    """The hub gave no answer about a repository, as when the machine is offline."""


def local_snapshot(name: str, revision: str | None) -> Path | None:
    """The folder of a revision that was downloaded before, in whole or in part."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def local_snapshots(name: str) -> list[Path]:
    """The folders of all the revisions that were downloaded before."""
    from huggingface_hub import CacheNotFound, scan_cache_dir

    with suppress(CacheNotFound):
        repositories = (each for each in scan_cache_dir().repos if each.repo_id == name)
        return sorted(each.snapshot_path for own in repositories for each in own.revisions)
    return []


def download(name: str, revision: str | None, files: Sequence[str]) -> Path:
    """The folder of a revision, which is named after its commit. `files` may be patterns."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        """Shows nothing where all the files are here already."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": _QUIET_SECONDS})  # type: ignore[no-untyped-call]

    try:
        patterns = list(files)
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=patterns, tqdm_class=Bar)
        )
    except Exception as error:  # the hub passes on whatever its HTTP library raises
        raise _failure(name, revision, error) from error


def _failure(name: str, revision: str | None, error: BaseException) -> WeightsError:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    wanted = f"{name}@{revision}" if revision else name
    failed = f"Cannot download {wanted} from huggingface.co"
    if isinstance(error, errors.GatedRepoError):
        return WeightsError(
            f"{failed}: it is gated. Accept its terms at https://huggingface.co/{name}, and set "
            "HF_TOKEN to a token of that account."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return WeightsError(f"{failed}: the repository has no such revision.")
    if isinstance(error, errors.RepositoryNotFoundError):
        return WeightsError(
            f"{failed}: there is no such repository, or it is private and HF_TOKEN does not "
            "open it."
        )
    first_line = (str(error).strip().splitlines() or [type(error).__name__])[0]
    return Unreachable(f"{failed}: {first_line[:200].rstrip('.')}.")
