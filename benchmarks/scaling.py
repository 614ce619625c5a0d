"""How time and memory grow with a recording or a corpus, and what a cluster costs."""

import os
import subprocess
import sys
from pathlib import Path

from common import DEMO, measured, speech, write_corpus, write_wav

import isogloss
from isogloss.runtime.cache import evict, usage

TINY = "model=openai/whisper-tiny"


def _growth(name: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    print(
        f"{name}: {small[0]:.0f} s to {large[0]:.0f} s, {large[0] / small[0]:.1f}x; "
        f"{small[1]:,.0f} MB to {large[1]:,.0f} MB, {large[1] / small[1]:.2f}x",
        flush=True,
    )


def length(folder: Path, model: Path | None = None) -> None:
    if model is None:
        isogloss.train(DEMO, window=10).save(model := folder / "model")
    files = [write_wav(folder / f"{minutes}.wav", speech(60 * minutes)) for minutes in (1, 12, 120)]
    _, *figures = (measured("identify", model, path, "--timeline") for path in files)
    _growth("identify --timeline, 12 minutes to 2 hours", *figures)


def scale(folder: Path) -> None:
    corpora = [write_corpus(folder / f"{hours}h", 360 * hours, 10) for hours in (5, 50)]
    isogloss.train(DEMO, f"encoder:{TINY}")  # converts the encoder
    for system in ("kld-gmm", f"prsvm:{TINY}", f"encoder:{TINY}"):
        figures = []
        for corpus in corpora:
            evict(0)
            figures.append(measured("train", corpus, "-o", folder / "model", "--system", system))
        cached = usage().feature_bytes / 50e9
        _growth(f"train {system}, 5 hours to 50 (cache {cached:.2f} GB an hour)", *figures)


def cluster(folder: Path) -> None:
    """A worker process for each core, against as many threads, each from an empty cache."""
    from distributed import Client

    def start(*arguments: str) -> subprocess.Popen:
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", "x.json"]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    corpus, model = write_corpus(folder / "corpus", 360, 10), folder / "model"
    isogloss.train(DEMO, "pooled:frames=encoder")  # converts the encoder
    processes = [start("scheduler", "--port", "0")]
    processes += [
        start("worker", "--nthreads", "1", "--no-nanny") for _ in range(os.process_cpu_count())
    ]
    try:
        with Client(scheduler_file=folder / "x.json") as client:
            client.wait_for_workers(os.process_cpu_count())
            far = ("--scheduler", client.scheduler.address)
        larger = write_corpus(folder / "larger", 1800, 10)
        jobs = {
            "train encoder, 1 h": ("train", corpus, "-o", model),
            "identify with it": ("identify", model, corpus),
            "train kld-gmm, 5 h": ("train", larger, "-o", model, "--system", "kld-gmm"),
        }
        for name, arguments in jobs.items():
            seconds = []
            for flags in ((), far):
                evict(0)
                seconds.append(measured(*arguments, *flags)[0])
            overhead = seconds[1] / seconds[0] - 1
            print(f"{name}: {seconds[0]:.0f} s on threads, {overhead:+.0%} on Dask", flush=True)
    finally:
        for process in processes:
            process.kill()
