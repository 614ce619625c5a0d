"""Finds a pretrained encoder's files, and identifies them by checksum."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import ModelError, WeightsError
from isogloss.frontends.base import mismatch
from isogloss.frontends.encoder import hub
from isogloss.frontends.encoder.rounding import restored
from isogloss.runtime import files
from isogloss.runtime.cache import cache_folder, cache_write
from isogloss.runtime.files import make_key
from isogloss.runtime.outputs import note_inputs

WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
CONFIG, _VOCABULARY = "config.json", "vocab.json"
_PREPROCESSORS = (
    "preprocessor_config.json",
    "processor_config.json",
)  # before transformers 5, and since
_SETTINGS = (CONFIG, _VOCABULARY, *_PREPROCESSORS)
_SHARD = r"\w[\w.-]*\.safetensors"
FILE_NAME = re.compile("|".join([_SHARD, *map(re.escape, (*_SETTINGS, _INDEX))]))
BUNDLED = "bundled:"  # starts the checksum of a checkpoint that came in a bundle
FINETUNED = "finetuned_by_isogloss"  # in the configuration of one that records whom it heard
_LICENCE = re.compile(r"\A---\s.*?^license: *[\"']?([\w.+-]+)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Checkpoint:
    source: str  # OWNER/NAME[@REVISION] on the Hugging Face hub, or a folder
    commit: str | None  # on the hub
    checksum: str  # SHA-256 of the weight files
    settings: str  # a checksum of the configuration, the vocabulary and the preprocessor
    config: dict[str, Any] = field(hash=False)

    @property
    def is_whisper(self) -> bool:
        return self.config.get("model_type") == "whisper"

    @property
    def is_finetuned(self) -> bool:
        return bool(self.config.get(FINETUNED))

    @property
    def depth(self) -> int:
        return int(self.config.get("encoder_layers") or self.config.get("num_hidden_layers") or 0)

    def folder(self) -> Path:
        """The files themselves, downloaded if need be."""
        return _locate(self.source, self.checksum, self.commit)[0]

    def files(self) -> list[Path]:
        """The weights and the settings, downloaded if need be."""
        folder = self.folder()
        index = [] if (folder / WEIGHTS).exists() else [folder / _INDEX]
        return [*filter(Path.exists, _settings(folder)), *index, *_weight_files(folder)]

    def licence(self) -> str | None:
        """The licence that its model card names, such as apache-2.0, if the card can be had."""
        with suppress(WeightsError, OSError):
            folder = Path(self.source)
            if self.commit:
                folder = hub.download(self.source.partition("@")[0], self.commit, ["README.md"])
            if match := _LICENCE.match((folder / "README.md").read_text("utf-8", "replace")):
                return match[1]
        return None

    def folder_with(self, names: Sequence[str]) -> Path:
        """The folder of these other files of the checkpoint, which are downloaded if need be."""
        if self.checksum.startswith(BUNDLED):
            raise WeightsError(f"A bundle holds only the encoder of {self.source}.")
        folder = self.folder()
        if not all((folder / name).exists() for name in names) and self.commit:
            folder = hub.download(self.source.partition("@")[0], self.commit, names)
        if lacking := [name for name in names if not (folder / name).exists()]:
            raise WeightsError(f"{self.source} has no {lacking[0]}.")
        return folder

    def weights(self, half: Literal["encoder", "decoder"]) -> Arrays:
        """One half of Whisper in float32, named as inside it. The other is not read."""
        own = self.tensors(f"{half}.")
        return restored({name.partition(f"{half}.")[2]: tensor for name, tensor in own})

    def tensors(self, prefix: str = "") -> Iterator[tuple[str, Array]]:
        """As they are stored, if their names start with `prefix` after any "model."."""
        import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
        from safetensors import safe_open

        for path in _weight_files(self.folder()):
            with safe_open(path, "numpy") as file:
                for name in file.keys():  # noqa: SIM118  (not a dict)
                    if name.removeprefix("model.").startswith(prefix):
                        yield name, file.get_tensor(name)


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Whatever goes wrong inside someone else's files is reported as their being damaged."""
    from safetensors import SafetensorError

    misshapen = (AttributeError, KeyError, TypeError, ValueError, RecursionError)
    try:
        yield
    except (SafetensorError, FileNotFoundError, *misshapen) as error:
        raise ModelError(f"{source} is not a complete speech encoder: {error!r}") from error


def anchored(source: str) -> str:
    """A folder by its whole path, so that a model finds it from anywhere. A hub name as it is."""
    if source.startswith(hub.SCHEME):
        return source.removeprefix(hub.SCHEME)
    return (
        os.path.abspath(folder) if os.path.isdir(folder := os.path.expanduser(source)) else source
    )


def bundled_folder(checksum: str) -> Path:
    """Where a bundle's checkpoint is unpacked."""
    return cache_folder("encoders") / make_key(checksum)


def find_checkpoint(
    source: str, checksum: str | None = None, commit: str | None = None
) -> Checkpoint:
    """The checkpoint that `source` names, or the one with the `checksum` that a model recorded.

    After the first time, this needs neither the network nor the original download.
    """
    with reading(source):
        memo = _memo(source, checksum)
        with suppress(OSError, ValueError, TypeError):
            return Checkpoint(**json.loads(memo.read_bytes() if memo else ""))
        folder, found = _locate(source, checksum, commit)
        settings = [path.read_bytes() if path.exists() else b"" for path in _settings(folder)]
        checkpoint = Checkpoint(
            source,
            None if os.path.isdir(source) or found.startswith(BUNDLED) else folder.name,
            found,
            make_key([hashlib.sha256(content).hexdigest() for content in settings]),
            dict(json.loads((folder / CONFIG).read_bytes())),
        )
        # What a saved model asks for never changes what the bare name stands for.
        for path in filter(None, {memo, _memo(source, found)}):
            with cache_write(path) as file:
                file.write(json.dumps(asdict(checkpoint)).encode())
    return checkpoint


def _memo(source: str, checksum: str | None) -> Path | None:
    """Where the answer is remembered. None for a folder whose changes could go unnoticed."""
    state = []
    if checksum and checksum.startswith(BUNDLED):  # its name is only for people
        return None
    if os.path.isdir(source):
        own = [p for p in (*_settings(Path(source)), *_weight_files(Path(source))) if p.exists()]
        note_inputs(own)
        if not files.HAS_CHANGE_TIME:
            return None
        state = [files.signature(path) for path in own]
    return cache_folder("encoders") / f"{make_key(source, checksum, state)}.json"


def _settings(folder: Path) -> list[Path]:
    return [folder / name for name in _SETTINGS]


def _weight_files(folder: Path) -> list[Path]:
    if (folder / WEIGHTS).exists():
        return [folder / WEIGHTS]
    if (folder / _INDEX).exists():
        shards = json.loads((folder / _INDEX).read_bytes())["weight_map"].values()
        # transformers would unpickle a shard that had another ending.
        if all(re.fullmatch(_SHARD, name) for name in shards):
            return [folder / name for name in sorted(set(shards))]
    raise ModelError(
        f"{folder} has no {WEIGHTS}. Pickled weights are never loaded: "
        "convert them with transformers' save_pretrained."
    )


def _checksum(folder: Path) -> str:
    checksum = hashlib.sha256()
    for path in _weight_files(folder):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                checksum.update(block)
    return checksum.hexdigest()


def _locate(source: str, checksum: str | None, commit: str | None) -> tuple[Path, str]:
    """A folder of `source` whose weights have the `checksum`, if one is given; and their own."""
    if checksum and checksum.startswith(BUNDLED):
        return bundled_folder(checksum), checksum
    for folder in _candidates(source, commit, search=checksum is not None):
        if checksum in (None, found := _checksum(folder)):
            return folder, found
    raise mismatch(source)


def _candidates(source: str, commit: str | None, search: bool) -> Iterator[Path]:
    """What is on this machine comes first. With `search`, any of its revisions may do."""
    if os.path.isdir(source):
        yield Path(source)
        return
    if not (match := hub.NAME.fullmatch(source)):
        raise WeightsError(
            f"The encoder {source!r} is neither a folder nor a hub name like openai/whisper-base."
        )
    name, revision = match.groups()
    usual = hub.local_snapshot(name, commit or revision)
    if usual and _is_complete(usual):
        yield usual
    if search:
        yield from (x for x in hub.local_snapshots(name) if x != usual and _is_complete(x))
    wanted = [*_SETTINGS, WEIGHTS, _INDEX, "model-*.safetensors"]
    if commit:
        with suppress(WeightsError):  # the history may have been rewritten, and the weights kept
            yield hub.download(name, commit, wanted)
    yield hub.download(name, revision, wanted)


def _is_complete(folder: Path) -> bool:
    """Whether a download, perhaps by another program, has all that its kind of model needs."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        needed = _weight_files(folder)
    except OSError, ValueError, ModelError:
        return False
    if is_ctc(config):
        needed.append(folder / _VOCABULARY)
    prepared = any((folder / name).exists() for name in _PREPROCESSORS)
    runs_without = config.get("model_type") == "whisper" and not is_classifier(config)
    return all(map(Path.exists, needed)) and (prepared or runs_without)


def is_ctc(config: Mapping[str, Any]) -> bool:
    return _has_head(config, "ForCTC")


def is_classifier(config: Mapping[str, Any]) -> bool:
    return _has_head(config, "ForSequenceClassification", "ForAudioClassification")


def _has_head(config: Mapping[str, Any], *endings: str) -> bool:
    return any(name.endswith(endings) for name in config.get("architectures") or [])
