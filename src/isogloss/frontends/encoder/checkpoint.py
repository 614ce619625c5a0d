"""Finds a pretrained encoder's files, and identifies them by checksum."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from isogloss.core.arrays import Arrays
from isogloss.core.errors import ModelError
from isogloss.frontends.base import mismatch
from isogloss.runtime.cache import cache_folder, make_key
from isogloss.runtime.files import atomic_write, signature

_WITHOUT_DOWNLOAD = (
    "These systems need no download: gmm-svm, gmm, kld-gmm and gmm-ubm. "
    "Or copy the checkpoint to a folder and pass --system encoder:model=FOLDER."
)
_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a name on the Hugging Face hub, or a folder
    checksum: str  # SHA-256 of the weight files
    config: dict[str, Any] = field(hash=False)

    @property
    def is_whisper(self) -> bool:
        return self.config.get("model_type") == "whisper"

    @property
    def depth(self) -> int:
        return int(self.config.get("encoder_layers") or self.config.get("num_hidden_layers") or 0)

    def folder(self, *also: str) -> Path:
        """The files themselves, and any that are `also` named, downloaded if need be."""
        folder = _locate(self.source, *also)
        if _checksum(folder) != self.checksum:
            _memo(self.source).unlink(missing_ok=True)
            raise mismatch(self.source)
        return folder

    def encoder_weights(self) -> Arrays:
        """Whisper's encoder in float32, named as inside it. The decoder is never read."""
        import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
        from safetensors import safe_open

        weights = {}
        for path in _weight_files(self.folder()):
            with safe_open(path, "numpy") as file:
                for name in file.keys():  # noqa: SIM118  (not a dict)
                    if (short := name.removeprefix("model.")).startswith("encoder."):
                        tensor = file.get_tensor(name).astype("float32", copy=False)
                        weights[short.removeprefix("encoder.")] = tensor
        return weights


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Whatever goes wrong inside someone else's files is reported as their being damaged."""
    from safetensors import SafetensorError

    try:
        yield
    except (SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{source} is not a complete speech encoder: {error!r}") from error


def anchored(source: str) -> str:
    """A folder by its whole path, so that a model finds it from anywhere. A hub name as it is."""
    return (
        os.path.abspath(folder) if os.path.isdir(folder := os.path.expanduser(source)) else source
    )


def find_checkpoint(source: str) -> Checkpoint:
    """After the first time, this needs neither the network nor the original download."""
    with reading(source):
        memo = _memo(source)
        with suppress(OSError, ValueError, TypeError):
            return Checkpoint(**json.loads(memo.read_bytes()))
        folder = _locate(source)
        config = dict(json.loads((folder / "config.json").read_bytes()))
        checkpoint = Checkpoint(source, _checksum(folder), config)
    with atomic_write(memo) as file:
        file.write(json.dumps(asdict(checkpoint)).encode())
    return checkpoint


def _memo(source: str) -> Path:
    files = (
        [Path(source, "config.json"), *_weight_files(Path(source))] if os.path.isdir(source) else []
    )
    return cache_folder("encoders") / f"{make_key(source, [signature(f) for f in files])}.json"


def _weight_files(folder: Path) -> list[Path]:
    if (folder / _SINGLE).exists():
        return [folder / _SINGLE]
    if (folder / _INDEX).exists():
        shards = json.loads((folder / _INDEX).read_bytes())["weight_map"].values()
        return [folder / Path(name).name for name in sorted(set(shards))]
    raise ModelError(
        f"{folder} has no {_SINGLE}. Pickled weights are never loaded: "
        "convert them with transformers' save_pretrained."
    )


def _checksum(folder: Path) -> str:
    checksum = hashlib.sha256()
    for path in _weight_files(folder):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                checksum.update(block)
    return checksum.hexdigest()


def _locate(source: str, *also: str) -> Path:
    if os.path.isdir(source):
        return Path(source)
    if os.path.isabs(source) or source.startswith(".") or source.count("/") != 1:
        raise ModelError(
            f"The encoder {source!r} is neither a folder nor a hub name like openai/whisper-base."
        )
    from huggingface_hub import snapshot_download

    def fetch(offline: bool) -> Path:
        names = ["config.json", "preprocessor_config.json", _SINGLE, _INDEX, "model-*.safetensors"]
        return Path(
            snapshot_download(source, allow_patterns=[*names, *also], local_files_only=offline)
        )

    with suppress(OSError, ValueError, ModelError):
        folder = fetch(offline=True)
        wanted = [*(folder / name for name in ("config.json", *also)), *_weight_files(folder)]
        if all(path.exists() for path in wanted):
            return folder
    try:
        return fetch(offline=False)
    except Exception as error:  # the hub passes on whatever its HTTP library raises
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise ModelError(
            f"Cannot download {source} from huggingface.co ({reason}).\n{_WITHOUT_DOWNLOAD}"
        ) from error
