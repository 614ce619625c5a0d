import os
import subprocess
import sys
from itertools import count, islice

import psutil
import pytest
from helpers import DEMO, command, parse_choice, run_cli
from threadpoolctl import threadpool_info

from isogloss import OptionError
from isogloss.core.options import RunOptions
from isogloss.frontends.sources import Sources
from isogloss.runtime.workers import Workers

TWO_JOBS = ("--json", "--jobs", 2)
forks = pytest.mark.skipif(sys.platform != "linux", reason="commands fork only on Linux")


@pytest.fixture(scope="module")
def on_threads(model_file):
    return run_cli("identify", model_file, DEMO, *TWO_JOBS, "--no-processes").stdout


def long_run(model_file, *flags):
    """A command that has given its first result, and has many more to go."""
    arguments = command("identify", model_file, *[DEMO] * 20, *TWO_JOBS, *flags)
    process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    process.stdout.readline()
    return process


def test_results_come_in_order_and_input_is_read_only_a_little_ahead():
    source = count()
    with Workers(2).started() as workers:
        assert list(islice(workers.map(lambda x: x * x, source), 50)) == [x * x for x in range(50)]
    assert next(source) < 100


def test_a_workers_failure_surfaces():
    with pytest.raises(ZeroDivisionError), Workers(2).started() as workers:
        list(workers.map(lambda x: 1 / x, [1, 0, 2]))


def test_the_callers_blas_threads_are_put_back():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    list(Workers(1).map(abs, [0]))
    before = threads()
    with Workers(2).started():
        assert set(threads()) == {1}
    assert threads() == before


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(OptionError, match="Did you mean 'jobs'"):
        Workers.of(job=2)


@pytest.mark.parametrize("flags", [["--processes"], pytest.param([], marks=forks, id="forked")])
def test_processes_give_the_same_answers_and_do_not_outlive_a_killed_run(
    model_file, on_threads, flags
):
    assert run_cli("identify", model_file, DEMO, *TWO_JOBS, *flags).stdout == on_threads != ""
    with long_run(model_file, *flags) as process:
        children = psutil.Process(process.pid).children()
        process.kill()
        process.stdout.read()  # ends only when no process holds the pipe
    assert len(children) >= 2


@forks
def test_a_worker_that_is_killed_ends_the_run_with_a_reason(model_file):
    with long_run(model_file) as process:
        psutil.Process(process.pid).children()[0].kill()
        _, errors = process.communicate()
    assert process.returncode == 2 and "lack of memory" in errors and "Traceback" not in errors


@forks
def test_without_a_cache_to_write_to_threads_do_the_work(model_file, on_threads):
    blocked = os.environ | {"ISOGLOSS_CACHE": str(model_file / "cache")}
    assert run_cli("identify", model_file, DEMO, *TWO_JOBS, env=blocked).stdout == on_threads


def test_commands_choose_processes_only_where_they_repay_their_start(monkeypatch):
    def chosen(systems, files, **options):
        front_ends = [parse_choice(system).parts[0].source() for system in systems]
        return (
            Workers(2, **options)
            .suited_to(files, Sources.of(front_ends).files_per_process)
            .processes
        )

    assert not chosen(["gmm"], 10**6)  # a script might not survive being imported again
    monkeypatch.setattr(RunOptions, "may_spawn", True)
    monkeypatch.setattr("isogloss.runtime.workers.can_fork", lambda: False)
    assert chosen(["gmm"], 5000) and chosen(["prsvm:tokens=sphinx"], 10)
    assert not chosen(["gmm"], 500) and not chosen(["gmm", "encoder"], 10**6)
    assert not chosen(["gmm"], 5000, processes=False)


@pytest.mark.parametrize(
    ("files", "gigabytes", "asked", "expected"),
    [
        (5000, 80, None, (True, 13)),
        (1100, 80, None, (True, 8)),
        (500, 80, None, (None, 16)),
        (5000, 16, None, (None, 16)),
        (5000, 80, False, (False, 16)),
    ],
)
def test_a_gpu_gets_the_processes_that_its_memory_and_the_files_allow(
    monkeypatch, files, gigabytes, asked, expected
):
    monkeypatch.setattr("isogloss.core.options.RunOptions.may_spawn", True)
    monkeypatch.setattr("isogloss.runtime.workers.free_bytes", lambda device: gigabytes * 1e9)
    workers = Workers(16, device="cuda", processes=asked).feeding_device(files)
    assert (workers.processes, workers.count) == expected
