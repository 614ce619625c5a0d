"""Commands destroy nothing, ignore no option in silence, and never end in a traceback."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import layouts
import pytest
from helpers import QUICK, ROOT, SPEECH, command, long_speech, run_cli, write_audio, write_manifest
from token_data import write_token_files
from typer.testing import CliRunner

import isogloss
from isogloss.cli import app, terminal


@pytest.fixture(autouse=True)
def process_settings(monkeypatch):
    """A command that runs in this process must not leave its settings to other tests."""
    monkeypatch.setattr("isogloss.cli.show_notes", lambda: None)
    monkeypatch.setattr("isogloss.core.options.RunOptions.may_spawn", False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refusal(*arguments):
    """The message of a command that must fail. It runs in this process, which is quicker."""
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert isinstance(done.exception, isogloss.IsoglossError), (done.exception, done.output)
    message, flags = str(done.exception), CliRunner().invoke(app, [arguments[0], "-h"]).output
    assert [flag for flag in re.findall(r"--[a-z-]+", message) if flag not in flags] == []
    return message


@pytest.fixture(scope="module")
def belongings(tmp_path_factory, model_file, training, held_out):
    folder, few = tmp_path_factory.mktemp("belongings"), held_out.utterances[::4]
    shutil.copy(model_file, folder / "m")
    shutil.copy(model_file, folder / "other.isogloss")
    for name in ("a.opus", "b.opus"):
        shutil.copy(SPEECH, folder / name)
    write_manifest(folder / "train.csv", training)
    write_manifest(folder / "test.csv", held_out)
    layouts.audio_folder(folder / "hf", few)
    layouts.kaldi(folder / "kaldi", few)
    layouts.textgrids(folder / "grids", few[:1])
    isogloss.train(write_token_files(folder / "tokens"), "prlm").save(folder / "tokens.isogloss")
    (folder / "turns.rttm").write_text("SPEAKER a 1 0 2 <NA> <NA> x <NA> <NA>\n")
    isogloss.export_report(
        isogloss.evaluate(isogloss.load_model(model_file), held_out), folder / "x"
    )
    return folder


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("identify m --csv a.opus b.opus", "did not write"),
        ("train train.csv -o test.csv", "did not write"),
        ("evaluate m test.csv --report other.isogloss", "did not write"),
        ("phones a.opus -o turns.rttm", "did not write"),
        ("compare train.csv --export x --plot x/det.svg", "cannot be both"),
        ("explain m a.opus -o kaldi", "holds other things"),
        ("identify m a.opus --csv a.opus --overwrite", "one of the inputs"),
        ("identify m a.opus --csv m --overwrite", "one of the inputs"),
        ("identify m a.opus --turns turns.rttm --csv turns.rttm --overwrite", "one of the inputs"),
        ("identify m hf --csv hf/train/metadata.jsonl --overwrite", "one of the inputs"),
        ("identify m grids --textgrids {grids} --overwrite", "one of the inputs"),
        ("evaluate m kaldi/data/train --report kaldi/data/train/utt2lang --overwrite", "inputs"),
        ("evaluate x/scores.csv test.csv --export x --overwrite", "one of the inputs"),
        ("adapt m test.csv -o m --overwrite", "one of the inputs"),
        # Options that could have no effect.
        ("identify m a.opus --tier NOSUCH", "no TextGrid"),
        ("identify m a.opus --split test", "--split is for"),
        ("train train.csv -o new --split train", "--split is for"),
        ("train train.csv -o new --sheet one", "--sheet is for a workbook"),
        ("train grids -o new --dialect-column x", "--dialect-column is for"),
        ("train tokens -o new --channel 1", "no audio"),
        ("train tokens -o new --window 5", "for audio"),
        ("identify m a.opus --error-rate 0.1", "is for --live"),
        ("identify m a.opus --encoder hf", "no use for hf"),
        ("identify tokens.isogloss tokens --channel 0", "reads only tokens"),
        ("explain m a.opus --top 3", "is for a corpus"),
        ("evaluate x/scores.csv test.csv --channel 0", "is for a model"),
        ("evaluate m test.csv --score-scale log", "is for a file"),
        ("compare test.csv --scores x/scores.csv --cut 3", "cannot be cut"),
        # Weights that are not there: each command names its own way out.
        ("phones a.opus --tokens units,model=nowhere", "needs no download"),
        ("train train.csv -o new --system encoder:model=nowhere", "need no download"),
    ],
)
def test_a_refusal_names_only_the_commands_flags_and_changes_nothing(
    belongings, monkeypatch, line, message
):
    monkeypatch.chdir(belongings)
    before, grids = contents(belongings), next(belongings.rglob("*.TextGrid")).parent
    assert message in refusal(*line.format(grids=grids).split())
    assert contents(belongings) == before


def test_answers_beside_the_recordings_can_be_renewed_but_not_by_a_failure(model_file, tmp_path):
    (tmp_path / "north").mkdir()
    recording, table = Path(shutil.copy(SPEECH, tmp_path / "north")), tmp_path / "answers.csv"
    for _ in range(2):
        assert run_cli("identify", model_file, tmp_path, "--csv", table).returncode == 0
    before = table.read_bytes()
    recording.write_bytes(b"not audio")
    assert run_cli("identify", model_file, tmp_path, "--csv", table).returncode == 2
    assert table.read_bytes() == before


def test_a_reused_folder_never_mixes_two_runs(model, held_out, tmp_path):
    comparison = isogloss.compare(held_out, scores={"a": isogloss.evaluate(model, held_out).scores})
    isogloss.export_report(comparison, tmp_path / "x")
    isogloss.export_report(isogloss.evaluate(model, held_out), tmp_path / "x")
    assert [path.name for path in (tmp_path / "x").glob("s[cy]*")] == ["scores.csv"]

    isogloss.write_account(isogloss.explain_recording(model, SPEECH), tmp_path / "pages")
    assert any(b"audio/wav" in data for data in contents(tmp_path / "pages").values())
    isogloss.write_explanation(isogloss.explain(model, held_out, clips=False), tmp_path / "pages")
    assert not any(b"audio/wav" in data for data in contents(tmp_path / "pages").values())


def test_the_library_keeps_the_rule_too(model, tmp_path):
    (tmp_path / "mine").write_text("path,dialect")
    with pytest.raises(isogloss.ModelError, match="overwrite"):
        model.save(tmp_path / "mine")
    model.save(tmp_path / "mine", overwrite=True)
    model.save(tmp_path / "mine")


@pytest.mark.parametrize(
    ("line", "file", "status"),
    [
        ("identify m test.csv --csv {}", "a.csv", 0),
        ("evaluate m test.csv --report {}", "a.html", 0),
        (f"train train.csv --system {QUICK} -o {{}}", "a.isogloss", 0),
        ("identify m test.csv", "", terminal.READER_GONE),
    ],
)
def test_files_are_written_though_nobody_reads_the_pipe(belongings, tmp_path, line, file, status):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = command(*line.format(tmp_path / file).split())
    done = subprocess.run(arguments, stdout=writer, stderr=writer, cwd=belongings)
    os.close(writer)
    assert done.returncode == status and (tmp_path / file).stat().st_size


@pytest.mark.parametrize(
    ("closed", "source", "status"), [(0, "-", 2), (1, SPEECH, 0), (2, SPEECH, 0)]
)
def test_a_closed_standard_stream(model_file, closed, source, status):
    done = run_cli("identify", model_file, source, preexec_fn=lambda: os.close(closed))
    assert done.returncode == status


def test_ctrl_c_stops_a_wait_on_a_pipe(model_file, tmp_path):
    data = write_audio(tmp_path / "a.wav", long_speech(2), codec="pcm_s16le").read_bytes()
    with subprocess.Popen(
        command("identify", model_file, "-", "--live"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(data[:100_000])
        process.stdin.flush()
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and process.stderr.read() == b""


def test_a_log_file_gets_each_stage_once_and_progress_now_and_then(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(terminal.time, "monotonic", lambda: clock[0])
    with terminal.progress_bars() as progress:
        for _ in range(2):
            with progress("Extracting", 4) as advance:
                for _ in range(4):
                    clock[0] += 10
                    advance(1)
    assert capsys.readouterr().err.splitlines() == [
        "[0:00] Extracting",
        "[0:30] Extracting: 75%",
        "[1:00] Extracting: 50%",
    ]


def test_a_log_line_names_the_stage_around_a_step(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(terminal.time, "monotonic", lambda: clock[0])
    with terminal.progress_bars() as progress, progress("Folds", 5) as next_fold:
        next_fold(2)
        with progress("Training", None) as advance:
            clock[0] += 30
            advance(7)
    assert capsys.readouterr().err.splitlines()[-1] == "[0:30] Folds: 40%; Training: step 7"


def test_the_flags_in_messages_exist():
    flags = "".join(
        CliRunner().invoke(app, [x.callback.__name__, "-h"]).output for x in app.registered_commands
    )
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert {x for x in re.findall(r"(?<![\w-])--[a-z][a-z-]+", source) if x not in flags} <= {
        "--version"
    }
