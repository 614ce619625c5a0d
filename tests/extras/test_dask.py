"""A real scheduler and two worker processes on loopback, which start in another folder."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import QUICK, TINY, run_cli, write_manifest

import isogloss

pytestmark = pytest.mark.extras
distributed = pytest.importorskip("distributed", reason="needs the dask extra")
SYSTEMS = [QUICK, "kld-gmm:mixtures=8", "prsvm:frames=mfcc,units=32", f"encoder:model={TINY}"]


@pytest.fixture
def cluster(tmp_path, empty_cache):
    def start(*arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        program = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *local,
            "--scheduler-file",
            "address.json",
        ]
        return subprocess.Popen(program, cwd=tmp_path, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=tmp_path / "address.json", timeout=60) as client:
            client.wait_for_workers(2, 60)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_model_equals_the_local_one_although_a_worker_is_killed(
    cluster, training, tiny, tmp_path, monkeypatch
):
    (address, workers), training = cluster, training.utterances[::3]

    @contextmanager
    def sabotage(stage, total):
        steps = []

        def advance(count):
            steps.append(count)
            if stage == "Extracting features" and len(steps) == total // 2:
                workers[0].kill()

        yield advance

    isogloss.train(training, SYSTEMS, scheduler=address, progress=sabotage).save(tmp_path / "far")
    assert workers[0].poll() is not None
    monkeypatch.setenv("ISOGLOSS_CACHE", str(tmp_path / "another"))
    isogloss.train(training, SYSTEMS).save(tmp_path / "near")
    assert (tmp_path / "far").read_bytes() == (tmp_path / "near").read_bytes()


def test_commands_with_relative_paths(cluster, model_file, corpus, tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    rows = [u._replace(path=Path(shutil.copy(u.path, folder)).name) for u in corpus.utterances[::4]]
    name = write_manifest(folder / "corpus.csv", rows).name
    for arguments in (
        ("identify", model_file, name),
        ("audit", name),
        ("compare", name, "--system", "gmm-ubm:mixtures=8"),
    ):
        far, near = (
            run_cli(*arguments, "--json", *flags, cwd=folder)
            for flags in (("--scheduler", cluster[0]), ())
        )
        assert (
            far.returncode == 0
            and far.stdout == near.stdout
            and json.loads(far.stdout.splitlines()[0])
        )
