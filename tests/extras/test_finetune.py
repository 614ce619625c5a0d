"""Fine-tuning, on a very small Whisper with random weights."""

import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from helpers import SPEECH, command, decode, run_cli, write_audio, write_manifest, write_whisper
from safetensors.numpy import load_file

import isogloss
from isogloss import CorpusError, OptionError, OutputError
from isogloss.frontends.encoder.checkpoint import find_checkpoint
from isogloss.frontends.encoder.views import Layers
from isogloss.frontends.encoder.whisper_mel import log_mel

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch", reason="needs the torch extra")

# Some tests need a round that beats the base. A random network has one only for some draws.
OPTIONS = {"epochs": 5, "batch": 8, "learning_rate": 0.001, "detector": "energy"}
QUICK = {"detector": "energy", "audit": False, "other": False, "folds": 2}


def system(folder):
    return f"pooled:frames=encoder,model={folder}"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("base"), layers=4)


@pytest.fixture(scope="module")
def rows(training):
    return [u for u in training if u.dialect in ("caribbean", "scottish")]


@pytest.fixture(scope="module")
def tuned(rows, base, tmp_path_factory):
    return isogloss.finetune(
        rows, tmp_path_factory.mktemp("x") / "tuned", base=str(base), **OPTIONS
    )


@pytest.fixture(scope="module")
def tuned_model(rows, tuned):
    return isogloss.train(rows, system(tuned.folder), **QUICK)


@pytest.fixture(scope="module")
def heard(rows, tuned):
    """The speakers, by the record's checksums of their files."""
    from isogloss.clips.clip_set import _open_files
    from isogloss.training.heard import heard_by

    record = heard_by([find_checkpoint(str(tuned.folder))])
    known = set(record.files.tolist())
    clips = _open_files([u.path for u in rows])
    return {
        u.speaker for u, x in zip(rows, clips, strict=True) if record._salted(x.digest) in known
    }


@pytest.mark.parametrize("device", ["torch-cpu", *["cuda"] * torch.cuda.is_available()])
def test_steps_fit_a_batch_and_the_merged_weights_do_as_the_updates_did(base, tmp_path, device):
    from isogloss.finetuning.finetune import _write_checkpoint
    from isogloss.finetuning.tuner import Tuner, updates

    def tuner(folder):
        return Tuner(find_checkpoint(str(folder)), Layers.up_to(3), device, 2, 4, 0)

    speech = decode(SPEECH)
    mels = [log_mel(speech[4000 * i : 4000 * i + 8000 + 3000 * i], 16_000, 80) for i in range(6)]
    truth, own = np.arange(6) % 2, tuner(base)
    before = own.embed(mels)
    for _ in range(40):
        own.step(mels, truth, 0.01, 1)
    assert (own.scores(mels).argmax(axis=1) == truth).all()
    assert np.abs(own.embed(mels) - before).max() > 0.3
    _write_checkpoint(find_checkpoint(str(base)), updates(own.learned(), 1), tmp_path)
    tolerance = 0.1 if device == "cuda" else 1e-3
    np.testing.assert_allclose(tuner(tmp_path).embed(mels), own.embed(mels), atol=tolerance)


def test_what_is_learned_is_the_mean_of_the_steps_and_does_not_steer_them(base):
    from isogloss.finetuning.tuner import Tuner

    speech, truth = decode(SPEECH), np.arange(2)
    mels = [log_mel(speech[8000 * i :][:8000], 16_000, 80) for i in truth]
    checkpoint = find_checkpoint(str(base))
    latest, mean = (Tuner(checkpoint, Layers.up_to(3), "torch-cpu", 2, 4, 0) for _ in range(2))
    steps = []
    for count in range(1, 6):
        latest.step(mels, truth, 0.01, 1)
        mean.step(mels, truth, 0.01, 1 / count)
        steps.append(latest.learned())
    for name, weight in mean.learned().items():
        np.testing.assert_allclose(weight, np.mean([x[name] for x in steps], axis=0), atol=1e-6)
    assert np.abs(mean.scores(mels) - latest.scores(mels)).max() > 0.01


def test_one_job_is_one_thread_and_a_step_left_over_joins_the_last_round(rows, base, tmp_path):
    usual, seen = torch.get_num_threads(), []

    @contextmanager
    def watch(stage, total):
        if stage.startswith("Fine-tuning"):
            seen.append((total, torch.get_num_threads()))
        yield lambda done: None

    # There are 48 windows to train on, so these are 21 steps.
    options = OPTIONS | {"epochs": 3.5, "jobs": 1, "progress": watch}
    isogloss.finetune(rows, tmp_path / "x", base=str(base), **options)
    assert seen == [(10, 1), (11, 1)] and torch.get_num_threads() == usual


def test_it_changes_only_the_layers_that_are_run(base, tuned):
    assert tuned.best.epochs > 0 and tuned.speakers == (12, 2, 4)
    old, new = (load_file(folder / "model.safetensors") for folder in (base, tuned.folder))
    changed = {name for name in old if (old[name] != new[name]).any()}
    assert old.keys() == new.keys()
    assert {name.split(".")[3] for name in changed} == {"0", "1", "2"} and len(changed) == 18


def test_whoever_may_read_its_settings_may_read_the_rest(tuned):
    assert len({path.stat().st_mode for path in tuned.folder.iterdir()}) == 1


def test_half_of_each_update_is_written(rows, base, tuned, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["isogloss.finetuning.finetune"], "_KEPT_SHARE", 1)
    isogloss.finetune(rows, tmp_path / "x", base=str(base), **OPTIONS)
    old, half, whole = (
        load_file(x / "model.safetensors") for x in (base, tuned.folder, tmp_path / "x")
    )
    for name, weight in half.items():
        np.testing.assert_allclose(weight, (old[name] + whole[name]) / 2, atol=1e-6)


def test_train_estimates_only_on_speakers_that_it_did_not_hear(rows, tuned_model, heard):
    record = tuned_model.record
    assert len(heard) == 14 and record.held_out.speakers == 4
    assert record.held_out.recordings == sum(u.speaker not in heard for u in rows)
    assert sum(own.recordings for own in record.dialects.values()) == len(rows)


def test_a_heard_speaker_is_known_under_another_name_and_format(rows, tuned, heard, tmp_path):
    first = min(heard)
    disguised = [
        u._replace(speaker="new", path=str(write_audio(tmp_path / f"{u.id}.wav", decode(u.path))))
        if u.speaker == first
        else u
        for u in rows
    ]
    assert isogloss.train(disguised, system(tuned.folder), **QUICK).record.held_out.speakers == 4


def test_heard_speakers_alone_cannot_be_calibrated_on(rows, tuned, heard):
    with pytest.raises(CorpusError, match="not fine-tuned on"):
        isogloss.train([u for u in rows if u.speaker in heard], system(tuned.folder), **QUICK)


def test_tests_refuse_those_that_only_the_encoder_heard(rows, held_out, tuned, heard):
    unheard, known = ([u for u in rows if (u.speaker in heard) == x] for x in (False, True))
    others = [u for u in held_out if u.dialect in ("caribbean", "scottish")]
    own = system(tuned.folder)
    model = isogloss.train(unheard, own, **QUICK)
    assert isogloss.evaluate(model, others).figures.recordings == len(others)
    with pytest.raises(CorpusError, match="trained on"):
        isogloss.evaluate(model, known)
    with pytest.raises(CorpusError, match="speaker ids were also in training"):
        isogloss.evaluate(model, [u._replace(speaker=min(heard)) for u in others])
    with pytest.raises(CorpusError, match="fine-tuned on 14 of these speakers"):
        isogloss.compare(rows, own, detector="energy")
    with pytest.raises(CorpusError, match="trained on"):
        isogloss.compare(unheard, own, test=known, detector="energy")


def test_an_encoder_without_its_record_is_refused(rows, tuned, tmp_path):
    shutil.copytree(tuned.folder, tmp_path / "x", ignore=shutil.ignore_patterns("heard.*"))
    with pytest.raises(isogloss.ModelError, match=r"has no heard\.safetensors"):
        isogloss.train(rows, system(tmp_path / "x"), **QUICK)


def test_a_bundle_carries_it(rows, tuned, tmp_path):
    folder = shutil.copytree(tuned.folder, tmp_path / "x")
    model = isogloss.train(rows, system(folder), **QUICK)
    expected = model.identify(SPEECH).probabilities
    isogloss.bundle(model).save(tmp_path / "bundle.isogloss")
    shutil.rmtree(folder)
    assert (
        isogloss.load_model(tmp_path / "bundle.isogloss").identify(SPEECH).probabilities == expected
    )


def test_a_killed_run_continues_to_the_same_weights(rows, base, tuned, tmp_path, empty_cache):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    manifest = write_manifest(tmp_path / "train.csv", rows)
    arguments = ["finetune", manifest, "-o", tmp_path / "x", "--base", base, *flags]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(command(*arguments), stderr=log)
    while (tmp_path / "log").read_text().count("Fine-tuning, to") < 2:
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert not (tmp_path / "x").exists()
    done = run_cli(*arguments)
    assert "Continuing an earlier run" in done.stderr and "--system encoder:model=" in done.stdout
    assert "on 18 speakers is unlikely to beat the frozen encoder" in done.stderr
    ours, whole = (load_file(x / "model.safetensors") for x in (tmp_path / "x", tuned.folder))
    for name, weight in whole.items():
        np.testing.assert_allclose(ours[name], weight, atol=1e-4)


def test_what_cannot_work_is_refused_before_the_long_work(rows, base, tmp_path):
    @contextmanager
    def no_work(stage, total):
        pytest.fail(stage)
        yield

    def attempt(corpus, folder, **options):
        isogloss.finetune(corpus, folder, base=str(base), progress=no_work, **options)

    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match="holds other things"):
        attempt(rows, tmp_path)
    with pytest.raises(OptionError, match="is the base encoder"):
        attempt(rows, base, overwrite=True)
    with pytest.raises(CorpusError, match="at least 5 speakers"):
        attempt(rows[:8] + rows[-8:], tmp_path / "x")
