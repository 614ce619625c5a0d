"""Timing, inputs and output for the benchmarks."""

import csv
import subprocess
import sys
import time
import wave
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal.windows import tukey

import isogloss
from isogloss.audio.decode import AudioFile
from isogloss.cli.demo import CORPUS as DEMO
from isogloss.stats.gmm import Gmm

RATE = 16_000


def best_time(work: Callable[[], object], repeats: int = 5, warm: bool = True) -> float:
    """The least of several runs, which is the one that other processes disturbed least."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[warm:])


def matrix_rate() -> float:
    """Floating-point operations a second in a large float32 product: the processor's limit."""
    matrix = np.random.default_rng(0).random((2000, 2000), np.float32)
    return 2 * 2000**3 / best_time(lambda: matrix @ matrix)


def measured(
    *arguments: object, program: Sequence[str] = ("-m", "isogloss")
) -> tuple[float, float]:
    """The seconds and the peak memory in MB of a command, or of another Python `program`."""
    # A child's peak counts its parent's memory at the fork, so a small parent stands between.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, sys.executable, *program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def write_corpus(folder: Path, count: int, seconds: float, dialects: int = 4) -> Path:
    """A manifest of distinct clips, cut from the demo's speakers. Twenty clips make a speaker.

    A clip is a run of random eighths of a second, so that it is no copy of another, in any
    folder. With more than four dialects, they differ by pitch and pace too.
    """
    folder.mkdir(exist_ok=True)
    demo, rows = isogloss.load_corpus(DEMO), []
    random, size = np.random.default_rng(list(folder.name.encode())), round(seconds * RATE)
    fade = tukey(RATE // 8, 0.1)
    voices = defaultdict(lambda: defaultdict(list))
    for u in demo:
        voices[demo.labels.index(u.dialect)][u.speaker].append(decode(u.path))
    for speaker, first in enumerate(range(0, count, 20)):
        dialect = speaker % dialects
        own = list(voices[dialect % 4].values())
        sound = np.concatenate(own[speaker // dialects % len(own)])
        pace = 0.85 + 0.07 * (dialect // 4) + 0.03 * random.random()
        sound = np.interp(np.arange(0, len(sound), pace), np.arange(len(sound)), sound)
        pieces = sliding_window_view(sound, len(fade))
        for i in range(first, min(count, first + 20)):
            chosen = pieces[random.integers(len(pieces), size=size // len(fade) + 1)]
            clip = (chosen * fade).ravel()[:size] * random.uniform(0.5, 1)
            path = write_wav(folder / f"{i}.wav", clip)
            rows.append(isogloss.Utterance("", path.name, f"d{dialect}", f"{folder.name}{speaker}"))
    return write_manifest(folder / "corpus.csv", rows)


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def isogloss_command(*arguments: object) -> None:
    run(sys.executable, "-m", "isogloss", *arguments)


def decode(path: str) -> np.ndarray:
    with AudioFile(path) as file:
        return np.concatenate(list(file.read(RATE)))


def speech(seconds: float) -> np.ndarray:
    """The synthetic demo corpus, end to end and over again."""
    clips = [decode(u.path) for u in isogloss.load_corpus(DEMO)]
    return np.resize(np.concatenate(clips), round(seconds * RATE))


def write_wav(path: Path, samples: np.ndarray) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path


def write_clips(folder: Path, count: int, seconds: float = 10) -> list[Path]:
    clips = speech(count * seconds).reshape(count, -1)
    return [write_wav(folder / f"clip{i}.wav", clip) for i, clip in enumerate(clips)]


def write_manifest(path: Path, utterances: Sequence[isogloss.Utterance]) -> Path:
    with path.open("w", newline="") as file:
        rows = ((u.path, u.dialect, u.speaker, u.gender) for u in utterances)
        csv.writer(file).writerows([("path", "dialect", "speaker", "gender"), *rows])
    return path


def gmm_and_frames(mixtures: int, dims: int, count: int) -> tuple[Gmm, np.ndarray]:
    random = np.random.default_rng(0)
    shape = (mixtures, dims)
    gmm = Gmm(
        random.dirichlet([5] * mixtures), random.normal(size=shape), random.uniform(0.5, 2, shape)
    )
    which = random.choice(mixtures, count, p=gmm.weights)
    return gmm, random.normal(gmm.means[which], gmm.variances[which] ** 0.5).astype(np.float32)


def report(work: str, unit: str, ours: float, peers: dict[str, float], note: str = "") -> None:
    """One line for a rate, where more is better, with its ratio to each peer's."""
    ratios = "; ".join(f"{ours / rate:.1f}x {name} ({rate:,.4g})" for name, rate in peers.items())
    print(f"{work}: {ours:,.5g} {unit}", ratios, note, sep=" | ", flush=True)
