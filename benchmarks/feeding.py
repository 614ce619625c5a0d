"""How fast one core could feed a GPU: `identify`, with stand-ins for all that runs on one."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import DEMO, best_time, write_clips

import isogloss
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.frontends.encoder.whisper_onnx import WhisperOnnx
from isogloss.inference.identifier import Identifier
from isogloss.systems.gmm_svm import GmmSvm
from isogloss.voices import segmentation
from isogloss.voices.reader import Reader


def feeding(folder: Path, model: Path | None = None) -> None:
    model = isogloss.load_model(model) if model else isogloss.train(DEMO, window=10)
    clips = write_clips(folder, 100)
    window = next(Reader().steps(isogloss.Utterance("", str(clips[0])), model.analysis))
    usual = Identifier(model, "cpu").parts[0].source.extract(window)
    frames = np.resize(usual["frames"], (1500, usual["frames"].shape[1]))

    def encoder(self: WhisperOnnx, windows: list) -> list[dict]:
        steps = ((len(log_mel(x.samples, x.rate, 80)) + 1) // 2 for x in windows)
        return [usual | dict.fromkeys(("frames", "lower"), frames[:count]) for count in steps]

    def one_speaker(samples: np.ndarray, rate: int) -> np.ndarray:
        return np.tile(np.eye(7, dtype=np.float32)[1], (len(samples), 1))

    def show(title: str) -> None:
        seconds = best_time(lambda: list(isogloss.identify(model, clips, jobs=1)), 2)
        print(f"{title}: {1000 / seconds:,.0f} times real time on one core", flush=True)

    with (
        patch.object(WhisperOnnx, "__call__", encoder),
        patch.object(GmmSvm, "scorer", lambda self, own: lambda *_: own["intercepts"]),
    ):
        show("Without the encoder and the supervectors")
        with patch.object(segmentation, "posteriors", one_speaker):
            show("Without the speech detector too")
