"""A test never holds what training heard, and a model file gives nobody away."""

import hashlib
import logging
from dataclasses import replace

import numpy as np
import pytest
from helpers import QUICK, ROOT, decode, write_audio
from token_data import write_token_files

import isogloss
from isogloss import CorpusError
from isogloss.model import provenance

CODINGS = [
    ("mp3", 22_050, "mp3", 32_000),
    ("wav", 8_000, "pcm_mulaw", None),
    ("m4a", 16_000, "aac", 24_000),
    ("opus", 16_000, "libopus", 12_000),
]


def disguised(rows, folder):
    """Each through another codec, quieter, less its first moments, and under new ids."""
    copies = []
    for i, u in enumerate(rows):
        suffix, *coding = CODINGS[i % len(CODINGS)]
        path = write_audio(folder / f"{i}.{suffix}", decode(u.path)[1234 * (i % 5) :] / 5, *coding)
        copies.append(u._replace(id=f"new{i}", path=str(path), speaker=f"new {u.speaker}"))
    return copies


@pytest.fixture(scope="module")
def copies(training, tmp_path_factory):
    return disguised(training.utterances[::6], tmp_path_factory.mktemp("copies"))


@pytest.mark.parametrize("options", [{}, {"cut": 2}, {"speakers_differ": True}])
def test_re_encoded_training_audio_is_refused(model_file, held_out, copies, empty_cache, options):
    with pytest.raises(CorpusError, match="trained on 24 of these recordings under other names"):
        isogloss.evaluate(isogloss.load_model(model_file), [*held_out, *copies], **options)


def test_compare_refuses_it_in_a_test_and_skips_it_among_folds(training, held_out, copies):
    with pytest.raises(CorpusError, match="under other names"):
        isogloss.compare(training, QUICK, test=[*held_out, copies[0]])
    comparison = isogloss.compare([*training, *copies], QUICK, folds=2)
    assert len(comparison.utterances) == len(training) and len(comparison.skipped) == len(copies)


def test_a_stray_copy_is_left_out(model, held_out, copies, monkeypatch):
    monkeypatch.setattr(provenance, "_MOST_COPIES", 0.05)
    evaluation = isogloss.evaluate(model, [*held_out, copies[0]])
    assert [row.utterance.id for row in evaluation.skipped] == ["new0"]
    assert evaluation.figures == isogloss.evaluate(model, held_out).figures


def test_what_a_model_was_adapted_on_counts_too(held_out, tmp_path):
    model = isogloss.adapt(
        isogloss.load_model(ROOT / "tests/golden/v2-acoustic.isogloss"), held_out
    )
    with pytest.raises(CorpusError, match="trained on 8 of these"):
        isogloss.evaluate(model, disguised(held_out.utterances[::6], tmp_path))


def test_two_sides_of_a_call_in_two_files_are_no_copies(held_out, tmp_path):
    first, second = (decode(u.path) for u in (held_out[0], held_out[-1]))
    a, b = np.r_[first, 0 * second], np.r_[0 * first, second]
    sides = [
        u._replace(path=str(write_audio(tmp_path / f"{u.id}.wav", own + 0.05 * other)))
        for u, own, other in ((held_out[0], a, b), (held_out[-1], b, a))
    ]
    assert isogloss.audit(sides)["duplicates"].verdict == "clear"


def test_training_lines_under_new_ids_are_refused(tmp_path):
    lines = isogloss.load_corpus(write_token_files(tmp_path))
    with pytest.raises(CorpusError, match="trained on 60 of these"):
        isogloss.evaluate(isogloss.train(lines, "prlm"), [u._replace(id=f"x{u.id}") for u in lines])


def test_a_guessed_id_cannot_be_confirmed_on_another_account(
    model_file, training, held_out, tmp_path, monkeypatch, caplog
):
    model, name = isogloss.load_model(model_file), training[0].speaker
    guess = hashlib.sha256(model.provenance.salt.tobytes() + name.encode()).digest()[:8]
    assert int.from_bytes(guess) not in model.provenance.speakers.tolist()
    test = [held_out[0]._replace(speaker=name), *held_out.utterances[1:]]
    with pytest.raises(CorpusError, match="also in training"):
        isogloss.evaluate(model, test)

    monkeypatch.setenv("ISOGLOSS_HOME", str(tmp_path / "elsewhere"))
    with caplog.at_level(logging.WARNING):
        (note,) = isogloss.evaluate(model, test).notes
    assert "only the recordings are checked" in note and note in caplog.text
    with pytest.raises(CorpusError, match="trained on 1 of these"):
        isogloss.evaluate(model, [training[0], *held_out])


def test_the_secret_is_private_and_a_read_only_account_still_trains(
    training, tmp_path, monkeypatch
):
    monkeypatch.setenv("ISOGLOSS_HOME", str(tmp_path / "home"))
    isogloss.train(training, "pooled").save(tmp_path / "m")
    secret = tmp_path / "home/secret"
    assert (
        secret.stat().st_mode & 0o077 == 0
        and secret.read_bytes() not in (tmp_path / "m").read_bytes()
    )
    monkeypatch.setenv("ISOGLOSS_HOME", str(secret / "not a folder"))
    assert len(isogloss.train(training, "pooled").provenance.speakers) == 36


def test_an_earlier_formats_speakers_are_still_known_and_adapting_keys_them(training, held_out):
    old = isogloss.load_model(ROOT / "tests/golden/v2-acoustic.isogloss")
    adapted = isogloss.adapt(old, held_out.utterances[:8])
    assert not np.isin(old.provenance.speakers, adapted.provenance.speakers).any()
    for model in (old, adapted):
        with pytest.raises(CorpusError, match="also in training"):
            isogloss.evaluate(model, [held_out[-1]._replace(speaker=training[0].speaker)])
    assert "no fingerprints" in isogloss.evaluate(old, held_out).notes[0]


def test_landmarks_that_do_not_fit_are_refused(model):
    with pytest.raises(ValueError, match="does not fit"):
        replace(model.provenance, landmark_starts=model.provenance.landmark_starts * 2)
