"""GMM statistics, GMM scoring and MFCC on one core, and the gain from a second core."""

import os
import warnings
from functools import partial
from pathlib import Path

import kaldi
import librosa
import numpy as np
from common import (
    DEMO,
    RATE,
    best_time,
    gmm_and_frames,
    matrix_rate,
    report,
    speech,
    write_clips,
)
from sklearn.mixture import GaussianMixture

import isogloss
from isogloss.frontends.mfcc import mfcc
from isogloss.runtime.cache import evict
from isogloss.runtime.workers import Workers, one_blas_thread


def _scikit_learn_time(gmm, frames) -> float:
    """One EM iteration in float32, as the difference between fits of three and of one.

    Only its user time counts. Up to as much again goes on page faults for its temporary arrays,
    and that depends on the kernel's huge pages and not on scikit-learn.
    """

    def fit(iterations: int) -> float:
        began = os.times().user
        start = {"means_init": gmm.means, "precisions_init": 1 / gmm.variances}
        with warnings.catch_warnings(action="ignore"):
            GaussianMixture(
                len(gmm.weights),
                covariance_type="diag",
                max_iter=iterations,
                tol=0,
                init_params="random_from_data",
                **{name: value.astype(np.float32) for name, value in start.items()},
            ).fit(frames)
        return os.times().user - began

    return (min(fit(3) for _ in range(3)) - min(fit(1) for _ in range(3))) / 2


@one_blas_thread()
def gmm(folder: Path) -> None:
    limit = matrix_rate()
    print(f"float32 matrix product: {limit / 1e9:.0f} GFLOP/s on one core")
    for mixtures, dims, count in [(256, 26, 200_000), (2048, 56, 20_000)]:
        model, frames = gmm_and_frames(mixtures, dims, count)
        peers = [{"scikit-learn": _scikit_learn_time(model, frames)}, {}]
        if kaldi.AVAILABLE:
            peers[0]["Kaldi"], peers[1]["Kaldi"] = kaldi.gmm_times(folder, model, frames)
        works = [("statistics", model.statistics, 4), ("scoring", model.log_likelihoods, 2)]
        for (name, work, passes), times in zip(works, peers, strict=True):
            rate = count / best_time(partial(work, frames), 10)
            share = rate * passes * mixtures * (2 * dims + 1) / limit
            rates = {peer: count / seconds / 1e6 for peer, seconds in times.items()}
            title = f"GMM {name}, {mixtures} x {dims}"
            report(
                title, "million frames/s", rate / 1e6, rates, f"{share:.0%} of the matrix product"
            )


@one_blas_thread()
def cepstra(folder: Path) -> None:
    clips = speech(1200).reshape(-1, 10 * RATE)
    options = {"n_mfcc": 13, "n_fft": 512, "win_length": 320, "hop_length": 160, "n_mels": 23}
    peer = partial(librosa.feature.mfcc, sr=RATE, window="hamming", center=False, **options)
    peers = {"librosa": 1200 / best_time(lambda: [peer(y=clip) for clip in clips])}
    if kaldi.AVAILABLE:
        peers["Kaldi"] = 1200 / kaldi.mfcc_time(folder, clips)
    ours = 1200 / best_time(lambda: [mfcc(clip, RATE) for clip in clips], 10)
    report("MFCC at 16 kHz, 10 s clips", "times real time", ours, peers)


def cores(folder: Path) -> None:
    model, frames = gmm_and_frames(256, 26, 16_384)

    samples = speech(60)

    def spread(work, item, jobs: int) -> None:
        with Workers(jobs).started() as workers:
            list(workers.map(work, [item] * 200))

    clips = write_clips(folder, 400)
    rows = [
        isogloss.Utterance("", str(p), "abcd"[i % 4], str(i // 8 * 4 + i % 4))
        for i, p in enumerate(clips)
    ]

    def train(jobs: int) -> None:
        evict(0)
        isogloss.train(rows, "gmm", jobs=jobs)

    trained = isogloss.train(DEMO, "gmm")

    def identify(jobs: int) -> None:
        list(isogloss.identify(trained, clips, jobs=jobs))

    works = {
        "GMM statistics": partial(spread, model.statistics, frames),
        "GMM scoring": partial(spread, model.log_likelihoods, frames),
        "MFCC": partial(spread, partial(mfcc, rate=RATE), samples),
        "Training gmm": train,
        "Identifying with gmm": identify,
    }
    for name, work in works.items():
        one, two = (best_time(partial(work, jobs), 2) for jobs in (1, 2))
        print(f"{name}: two cores give {one / two:.2f}x one ({one:.2f} s to {two:.2f} s)")
