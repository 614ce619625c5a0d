"""Which layers of a Whisper encoder tell dialects apart best, from one pass over a corpus.

Each recording gives its first window. A layer, or a pair of them, is judged by a supervector as the
default system makes it, without copies or calibration. Each fold but the first is tested in turn:
that one is kept for tests of the settings chosen here.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pooling
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.utils.class_weight import compute_sample_weight

import isogloss
from isogloss.audio.windows import Analysis, Window
from isogloss.frontends.encoder.checkpoint import find_checkpoint
from isogloss.frontends.encoder.views import Layers, views
from isogloss.frontends.encoder.whisper_graph import build
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.frontends.onnx_session import open_session
from isogloss.runtime.workers import one_blas_thread
from isogloss.stats.gmm import Gmm
from isogloss.stats.pca import principal_axes
from isogloss.stats.supervector import fit_supervector, supervector
from isogloss.voices.reader import Reader

MIXTURES, DIMS, ALIGN, RELEVANCE, PENALTY, SAMPLE = 128, 256, 48, 4.0, 0.3, 40_000


def first_window(utterance: isogloss.Utterance, rate: int) -> Window | None:
    with (
        Reader() as reader,
        closing(reader.steps(utterance._replace(end=10), Analysis(rate))) as steps,
    ):
        return next((step for step in steps if isinstance(step, Window)), None)


def encoder(model: str, merge: bool):
    """Its layers at a half, five eighths and so on, and a function that gives their frames."""
    checkpoint = find_checkpoint(model)
    depth, weights = checkpoint.depth, checkpoint.weights("encoder")
    kept = tuple(sorted({int(np.ceil(depth * eighths / 8)) for eighths in range(4, 9)}))
    merged = Layers.up_to(kept[len(kept) // 2], merge).first_merged
    graph = build(
        weights, checkpoint.config["encoder_attention_heads"], Layers(depth, 1, kept, merged), True
    )
    session, bands = open_session(graph.SerializeToString()), weights["conv1.weight"].shape[1]

    def frames(window: Window) -> dict[int, np.ndarray]:
        positions, *outputs = session.run(
            None, {"mel": log_mel(window.samples, window.rate, bands)}
        )
        count, found = positions.shape[1], dict(zip(kept, outputs, strict=False))
        speech = np.logical_or.reduceat(
            window.speech, np.arange(count) * len(window.speech) // count
        )
        mean = np.full((1, 1, count), 1 / count, np.float32)
        seen = {x: views(found, positions, mean, Layers(x, x, ()))["frames"] for x in kept}
        return {
            x: own[0, speech].astype(np.int8).repeat(1 + bool(merged), 0) for x, own in seen.items()
        }

    return kept, frames


def projected(frames: list[np.ndarray]) -> list[np.ndarray]:
    mean, axes, _ = principal_axes(sample_of(frames))
    return [(x - mean) @ axes[:, :DIMS] for x in frames]


def sample_of(frames: list[np.ndarray]) -> np.ndarray:
    step = sum(map(len, frames)) // SAMPLE + 1
    return np.concatenate([x[::step] for x in frames], dtype=np.float32)


def similarities(aligned: list[np.ndarray], measured: list[np.ndarray]) -> np.ndarray:
    """(recordings, recordings): the products of the centred supervectors."""
    aligned = [np.ascontiguousarray(x[:, :ALIGN]) for x in aligned]
    sample = sample_of(aligned)
    gmm = Gmm.seeded(sample, MIXTURES, np.random.default_rng(0))
    for _ in range(8):
        gmm = gmm.maximised(gmm.statistics(sample))
    fitted = fit_supervector(gmm.posteriors(sample), sample_of(measured))
    pairs = zip(aligned, measured, strict=True)
    vectors = np.array([supervector(gmm.posteriors(x), y, *fitted, RELEVANCE) for x, y in pairs])
    vectors -= vectors.mean(axis=0)
    return vectors @ vectors.T


def accuracy(kernel: np.ndarray, rows: list) -> str:
    labels, truth = np.unique([u.dialect for u in rows], return_inverse=True)
    scores = cross_val_predict(
        KernelRidge(PENALTY, kernel="precomputed"),
        kernel.astype(float) + 100,  # for an intercept
        np.eye(len(labels))[truth],
        groups=[u.fold for u in rows],
        cv=LeaveOneGroupOut(),
        params={"sample_weight": compute_sample_weight("balanced", truth)},
    )
    # What calibration's offsets would do: large dialects' scores otherwise lie higher.
    scores -= np.mean([scores[truth == k].mean(axis=0) for k in range(len(labels))], axis=0)
    return f"{100 * balanced_accuracy_score(truth, scores.argmax(axis=1)):.1f}"


def compare_layers(model: str, merge: bool, rows: list, windows: list[Window]) -> None:
    kept, frames = encoder(model, merge)
    with ThreadPoolExecutor(2) as pool:
        start = time.process_time()
        encoded = list(pool.map(frames, windows))
        seconds = time.process_time() - start
        values = dict(
            zip(kept, pool.map(lambda x: projected([y[x] for y in encoded]), kept), strict=True)
        )

        def judged(top: int) -> tuple[str, str]:
            lower = min(kept, key=lambda x: abs(x - 2 / 3 * top))
            both = [np.hstack(pair) for pair in zip(values[top], values[lower], strict=True)]
            alone, paired = (
                accuracy(similarities(values[top], x), rows) for x in (values[top], both)
            )
            return alone, f"{paired} with {lower}"

        for top, figures in zip(kept, pool.map(judged, kept), strict=True):
            pooling.row(model, top, *figures, f"{seconds:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=isogloss.load_corpus, help="with a fold column")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--rate", type=int, choices=[8000, 16_000], default=16_000)
    parser.add_argument(
        "--merge-frames", action="store_true", help="where the encoder is deep enough"
    )
    given = parser.parse_args()
    first = min(u.fold for u in given.corpus)
    found = {u: first_window(u, given.rate) for u in given.corpus if u.fold != first}
    rows = [u for u, window in found.items() if window]
    pooling.header("Encoder", "Layer", "Alone, %", "With a lower one, %", "Seconds to encode")
    with one_blas_thread():
        for model in given.models:
            compare_layers(model, given.merge_frames, rows, [found[u] for u in rows])
