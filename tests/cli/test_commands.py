import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import QUICK, ROOT, SPEECH, command, run_cli, write_manifest

import isogloss
from isogloss.runtime.cache import entries

OLD_MODEL = ROOT / "tests/golden/v1-acoustic.isogloss"


@pytest.fixture(scope="module")
def few_csv(training, tmp_path_factory):
    """For tests that start from an empty cache. It still has every speaker."""
    return write_manifest(tmp_path_factory.mktemp("few") / "few.csv", training.utterances[::3])


@pytest.fixture(scope="module")
def few_model(few_csv):
    """The bytes of the model that an undisturbed run makes of it."""
    isogloss.train(few_csv, QUICK).save(path := few_csv.with_name("m"))
    return path.read_bytes()


@pytest.fixture
def train_csv(training, tmp_path):
    return write_manifest(tmp_path / "train.csv", training)


@pytest.fixture
def test_csv(held_out, tmp_path):
    return write_manifest(tmp_path / "test.csv", held_out)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command("train", "--help")[1:]],
        capture_output=True,
        text=True,
    )
    assert "--system SPEC" in done.stdout and "--no-calibrate" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported.isdisjoint({"numpy", "scipy", "rich", "av", "numba"})


def test_train_gives_the_librarys_model_and_prints_its_estimate(train_csv, model_file, tmp_path):
    done = run_cli("train", train_csv, "-o", tmp_path / "m", "--system", QUICK)
    assert done.returncode == 0
    assert "On held-out training speakers (144 recordings of 36 speakers" in done.stdout
    assert (tmp_path / "m").read_bytes() == model_file.read_bytes()


def test_identify_prints_the_contracts_fields(model, model_file, tmp_path):
    done = run_cli(
        "identify",
        model_file,
        SPEECH,
        tmp_path / "absent.wav",
        "--json",
        "--only",
        "english,american",
        "--prior",
        "english=0.2",
    )
    good, bad = map(json.loads, done.stdout.splitlines())
    assert (
        good
        == model.identify(SPEECH, only=["english", "american"], prior={"english": 0.2}).to_dict()
    )
    assert list(good) == [
        "id",
        "path",
        "status",
        "dialect",
        "probabilities",
        "seconds",
        "speech_seconds",
        "other",
    ]
    assert (bad["status"], bad["dialect"], bad["message"]) == (
        "error",
        None,
        "no such file or directory",
    )
    assert done.returncode == 1
    assert run_cli("identify", model_file, tmp_path / "absent.wav").returncode == 2


def test_evaluate_compare_adapt_and_info(
    model, model_file, held_out, train_csv, test_csv, tmp_path
):
    expected = isogloss.evaluate(model, held_out).balanced_accuracy
    assert (
        json.loads(run_cli("evaluate", model_file, test_csv, "--json").stdout)["balanced_accuracy"]
        == expected
    )
    table = run_cli(
        "compare", train_csv, "--test", test_csv, "--system", QUICK, "--system", "pooled"
    ).stdout
    assert f"{100 * expected:.1f} (" in table and "speaker noise" in table
    assert run_cli("adapt", model_file, test_csv, "-o", tmp_path / "new").returncode == 0
    assert "Adapted on 48 recordings" in run_cli("info", tmp_path / "new").stdout
    assert json.loads(run_cli("info", model_file, "--json").stdout)["labels"] == list(model.labels)


def test_the_demo_says_that_it_is_synthetic(tiny):
    done = run_cli("demo")
    assert done.returncode == 0
    assert done.stdout.count("synthetic") >= 4 and "isogloss train" in done.stdout
    assert sum(path.stat().st_size for path in SPEECH.parent.parent.rglob("*")) < 3_000_000


def test_the_demo_runs_without_the_hub(empty_cache, tmp_path):
    done = run_cli("demo", env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)})
    assert done.returncode == 0
    assert "need no download" in done.stderr and "gmm-svm on mfcc" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.csv", "-o", "m"], "absent.csv"),
        (["train", "train.csv", "-o", "no/such/m"], "Cannot write no/such/m"),
        (["train", "train.csv", "-o", "."], "is not a file"),
        (["train", "train.csv", "-o", "train.csv"], "one of the inputs"),
        (["train", "train.csv", "-o", "m", "--system", "gmm:mixture=4"], "Did you mean 'mixtures'"),
        (["train", "train.csv", "-o", "m", "--folds", "1"], "folds=1 is not valid"),
        (["compare", "train.csv", "--plot", "a.bmp"], ".png"),
        (["identify", "train.csv", "train.csv"], "not an isogloss model"),
    ],
)
def test_a_mistake_gets_one_message_before_any_work(train_csv, empty_cache, arguments, message):
    before = train_csv.read_bytes()
    done = run_cli(*arguments, cwd=train_csv.parent)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert entries() == [] and train_csv.read_bytes() == before


def test_labels_cannot_steer_the_terminal(training, tmp_path):
    rows = [u._replace(dialect=f"\x1b[31m[bold]{u.dialect}") for u in training]
    isogloss.train(rows, QUICK).save(tmp_path / "m")
    for arguments in (["info", tmp_path / "m"], ["identify", tmp_path / "m", SPEECH]):
        text = run_cli(*arguments).stdout
        assert "\x1b" not in text and "\\x1b[31m[bold]american" in text


def test_progress_shows_on_a_terminal_and_stays_out_of_the_results(few_csv, tmp_path):
    ours, theirs = pty.openpty()
    arguments = command("train", few_csv, "-o", tmp_path / "m", "--system", QUICK, "--json")
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=theirs, env=environment
    ) as process:
        shown = b""
        while b"Saved" not in shown and b"Error" not in shown:
            shown += os.read(ours, 65536)
        assert json.loads(process.stdout.read())["format_version"] == 3
    assert b"Extracting features" in shown


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_harms_nothing_and_the_next_continues(
    few_csv, few_model, tmp_path, empty_cache, stop
):
    shutil.copy(OLD_MODEL, tmp_path / "m")
    arguments = ("train", few_csv, "-o", tmp_path / "m", "--system", QUICK)
    with subprocess.Popen(
        command(*arguments),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(entries()) < 20 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGKILL)
    assert (tmp_path / "m").read_bytes() == OLD_MODEL.read_bytes()
    kept = {Path(path): os.stat(path).st_ino for _, _, path in entries()}
    assert run_cli(*arguments).returncode == 0
    assert (tmp_path / "m").read_bytes() == few_model
    assert all(path.stat().st_ino == inode for path, inode in kept.items())
    assert not list(empty_cache.glob("runs/*/"))


@pytest.mark.parametrize("limit", [20_000, 100_000])
def test_a_write_that_fails_harms_nothing(few_csv, few_model, tmp_path, empty_cache, limit):
    """A limit on file size fails writes as a full disk does: first entries, then scratch tables."""
    shutil.copy(OLD_MODEL, tmp_path / "m")
    arguments = ("train", few_csv, "-o", tmp_path / "m", "--system", QUICK)
    done = run_cli(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert done.returncode == 2 and "File too large" in done.stderr
    assert (tmp_path / "m").read_bytes() == OLD_MODEL.read_bytes()
    assert run_cli(*arguments).returncode == 0
    assert (tmp_path / "m").read_bytes() == few_model


def test_two_runs_share_a_cache(few_csv, few_model, tmp_path, empty_cache, monkeypatch):
    monkeypatch.setenv("ISOGLOSS_CACHE_GB", "0")
    runs = [
        subprocess.Popen(command("train", few_csv, "-o", tmp_path / x, "--system", QUICK))
        for x in "ab"
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() == few_model
    monkeypatch.setenv("ISOGLOSS_CACHE_GB", "0.002")
    run_cli("train", few_csv, "-o", tmp_path / "a", "--system", QUICK)
    assert 1.9e6 < json.loads(run_cli("cache", "--json").stdout)["feature_bytes"] <= 2e6
    assert json.loads(run_cli("cache", "--clear", "--json").stdout)["entries"] == 0


def test_the_reference_page_is_current():
    assert run_cli("options").stdout == (ROOT / "docs" / "options.md").read_text(), (
        "run make format"
    )
