"""Runs a Whisper encoder on ONNX Runtime, converting it the first time."""

import mmap
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from onnxruntime import InferenceSession

from isogloss.audio.windows import Window
from isogloss.core.arrays import Arrays
from isogloss.core.errors import ModelError
from isogloss.frontends.encoder.checkpoint import Checkpoint, reading
from isogloss.frontends.encoder.views import Layers, single_window
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.frontends.onnx_session import open_session
from isogloss.runtime.cache import cache_folder, cache_write
from isogloss.runtime.files import make_key

_GRAPH_REVISION = 3  # raise it with any change to whisper_graph.py
_MAX_FLOAT_WEIGHTS = 500_000_000  # an ONNX file holds 2 GB


class WhisperOnnx:
    """One thread and one window for each call: int8 takes its scale from the whole input."""

    def __init__(self, checkpoint: Checkpoint, layers: Layers, int8: bool) -> None:
        heads = checkpoint.config.get("encoder_attention_heads", 0)
        key = make_key(_GRAPH_REVISION, checkpoint.checksum, heads, layers, int8)
        self._session = _open_converted(key) or open_session(
            _convert(checkpoint, heads, layers, int8, key)
        )
        self._layers = layers
        self._bands = self._session.get_inputs()[0].shape[1]

    def __call__(self, windows: Sequence[Window]) -> list[Arrays]:
        return [self._run(window) for window in windows]

    def _run(self, window: Window) -> Arrays:
        mel = log_mel(window.samples, window.rate, self._bands)
        positions, *rest = self._session.run(None, {"mel": mel})
        outputs = dict(zip(self._layers.pooled, rest, strict=False))
        return single_window(outputs, rest[len(outputs) :], positions, self._layers)


def _open_converted(key: str) -> InferenceSession | None:
    """A session of an earlier conversion, if its bytes still have the checksum in its name."""
    for path in cache_folder("encoders").glob(f"{key}-*.onnx"):
        # The checksum is taken while the session opens, which takes longer. Damage can make ONNX
        # Runtime raise errors that share no base class.
        with ThreadPoolExecutor(1) as aside, suppress(Exception):
            expected = aside.submit(_path_for_file, key, path)
            session = open_session(path)
            if expected.result() == path:
                return session
    return None


def _path_for_file(key: str, path: Path) -> Path:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
        return _path_for(key, graph)


def _path_for(key: str, graph: bytes | mmap.mmap) -> Path:
    return cache_folder("encoders") / f"{key}-{zlib.crc32(graph):08x}.onnx"


def _convert(checkpoint: Checkpoint, heads: int, layers: Layers, int8: bool, key: str) -> Path:
    from isogloss.frontends.encoder.whisper_graph import build

    with reading(checkpoint.source):
        weights = checkpoint.weights("encoder")
        if not int8 and sum(w.size for w in weights.values()) > _MAX_FLOAT_WEIGHTS:
            raise ModelError(f"{checkpoint.source} is too large for float32: use precision=int8.")
        graph = build(weights, heads, layers, int8).SerializeToString()
    path = _path_for(key, graph)
    with cache_write(path) as file:
        file.write(graph)
    for stale in set(path.parent.glob(f"{key}*.onnx")) - {path}:
        with suppress(OSError):
            stale.unlink()
    return path
