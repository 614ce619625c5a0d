"""Runs a Whisper encoder on ONNX Runtime, converting it the first time."""

from collections.abc import Sequence
from pathlib import Path

from isogloss.audio.windows import Window
from isogloss.core.arrays import Arrays
from isogloss.core.errors import ModelError
from isogloss.frontends.encoder.checkpoint import Checkpoint, reading
from isogloss.frontends.encoder.views import Layers, single_window
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.frontends.onnx_session import open_session
from isogloss.runtime.cache import cache_folder, make_key
from isogloss.runtime.files import atomic_write

_GRAPH_REVISION = 1  # raise it with any change to whisper_graph.py
_MAX_FLOAT_WEIGHTS = 500_000_000  # an ONNX file holds 2 GB


class WhisperOnnx:
    """One thread and one window for each call: int8 takes its scale from the whole input."""

    def __init__(self, checkpoint: Checkpoint, layers: Layers, int8: bool) -> None:
        heads = checkpoint.config.get("encoder_attention_heads", 0)
        key = make_key(_GRAPH_REVISION, checkpoint.checksum, heads, layers, int8)
        path = cache_folder("encoders") / f"{key}.onnx"
        try:
            self._session = open_session(path)
        except Exception:  # absent or damaged; ONNX Runtime's errors share no base class
            _convert(checkpoint, heads, layers.pooled, int8, path)
            self._session = open_session(path)
        self._layers = layers
        self._bands = self._session.get_inputs()[0].shape[1]

    def __call__(self, windows: Sequence[Window]) -> list[Arrays]:
        return [self._run(window) for window in windows]

    def _run(self, window: Window) -> Arrays:
        mel = log_mel(window.samples, window.rate, self._bands)
        positions, *rest = self._session.run(None, {"mel": mel})
        outputs = dict(zip(self._layers.pooled, rest, strict=False))
        return single_window(outputs, rest[len(outputs) :], positions, self._layers)


def _convert(
    checkpoint: Checkpoint, heads: int, layers: tuple[int, ...], int8: bool, path: Path
) -> None:
    from isogloss.frontends.encoder.whisper_graph import build

    with reading(checkpoint.source):
        weights = checkpoint.encoder_weights()
        if not int8 and sum(w.size for w in weights.values()) > _MAX_FLOAT_WEIGHTS:
            raise ModelError(f"{checkpoint.source} is too large for float32: use precision=int8.")
        graph = build(weights, heads, layers, int8)
    with atomic_write(path) as file:
        file.write(graph.SerializeToString())
