import multiprocessing
import shutil
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sounds
from helpers import QUICK, decode, probabilities, write_audio, write_whisper

import isogloss
from isogloss import CorpusError, OptionError, Utterance
from isogloss.audio import sources
from isogloss.corpus.corpus import speaker_of
from isogloss.frontends.encoder import Encoder
from isogloss.runtime.cache import entries
from isogloss.systems.gmm_svm import GmmSvm

SEVERAL = ["gmm-svm:mixtures=8", "kld-gmm:mixtures=8,iterations=2", "pooled:augment=1"]


def saved(model, path):
    model.save(path)
    return path.read_bytes()


def test_the_held_out_estimate_beats_guessing(model):
    figures = model.record.held_out
    assert figures.metrics["balanced_accuracy"].low > 0.3
    assert figures.metrics["cllr"].value < 2
    assert (figures.recordings, figures.speakers) == (144, 36)


def test_labels_that_mean_nothing_give_no_confidence(training):
    """Voices are easy to recognise, so any leak between folds would show here."""
    speakers = {}
    for u in sorted(training, key=lambda u: u.dialect):
        speakers.setdefault(u.speaker, "xyz"[len(speakers) % 3])
    model = isogloss.train([u._replace(dialect=speakers[u.speaker]) for u in training], QUICK)
    metrics = model.record.held_out.metrics
    assert metrics["balanced_accuracy"].value < 0.5
    assert metrics["cllr"].value == pytest.approx(np.log2(3), abs=0.15)


def test_copies_of_a_held_out_speaker_are_held_out_too(training, monkeypatch):
    seen, fit = [], GmmSvm.fit
    monkeypatch.setattr(GmmSvm, "fit", lambda s, data, v: seen.append(data) or fit(s, data, v))
    isogloss.train(training, "gmm-svm:mixtures=4,augment=1")
    (data,) = seen
    assert len(data.entries) == 2 * len(training)
    assert len(set(data.speakers)) == len(set(map(speaker_of, training)))
    for subset in data.subsets[:-1]:
        assert set(data.speakers[subset]).isdisjoint(data.speakers[~subset])
    # Each clip is held out once with its fold, and once with its dialect.
    for subsets in (data.subsets[:5], data.subsets[5:]):
        assert ((~subsets).sum(axis=0) == 1).all()


def test_jobs_executor_cache_and_row_order_do_not_change_the_model(training, tmp_path, empty_cache):
    training = isogloss.Corpus(training.utterances[::2])
    expected = saved(isogloss.train(training, SEVERAL, jobs=1), tmp_path / "m")
    assert (
        saved(isogloss.train(training.utterances[::-1], SEVERAL, jobs=2), tmp_path / "m")
        == expected
    )
    shutil.rmtree(empty_cache)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert saved(isogloss.train(training, SEVERAL, executor=pool), tmp_path / "m") == expected
    assert saved(isogloss.train(training, SEVERAL, seed=1), tmp_path / "m") != expected


def test_one_encoder_pass_serves_every_system(training, tmp_path, monkeypatch, empty_cache):
    calls, extract = [], Encoder.extract_many
    monkeypatch.setattr(Encoder, "extract_many", lambda e, w: calls.extend(w) or extract(e, w))
    on = f"frames=encoder,model={write_whisper(tmp_path / 'w')}"
    model = isogloss.train(
        training, [f"pooled:{on}", f"gmm-svm:{on},mixtures=4", f"kld-gmm:{on},mixtures=4"]
    )
    assert len(calls) == len(entries()) - 2 * len(training)  # the rest: sketches, fingerprints
    calls.clear()
    model.identify(training[0].path)
    assert len(calls) == 1


def test_narrowband_training_makes_bandwidth_irrelevant(training, held_out, tmp_path):
    def narrow(u):
        path = write_audio(tmp_path / f"{u.id}.wav", decode(u.path, 8000), source_rate=8000)
        return u._replace(path=str(path))

    one_narrow_dialect = [narrow(u) if u.dialect == "english" else u for u in training]
    model = isogloss.train(one_narrow_dialect, QUICK)
    assert model.analysis.rate == 8000
    wide, thin = (
        probabilities(model, isogloss.identify(model, c)) for c in (held_out, map(narrow, held_out))
    )
    assert np.abs(wide - thin).mean() < 0.03


def test_bad_rows_are_listed_together_and_counted(training, tmp_path, caplog):
    silent = write_audio(tmp_path / "silent.wav", np.zeros(16_000))
    (tmp_path / "page.wav").write_text("<html>")
    shutil.copy(training[0].path, tmp_path / "copy.opus")
    bad = [
        Utterance(name, str(tmp_path / name), training[0].dialect, "someone")
        for name in ("absent.wav", "page.wav", "silent.wav", "copy.opus")
    ]
    model = isogloss.train([*training, *bad, Utterance("unlabelled", str(silent))], QUICK)
    assert (model.record.skipped, model.record.unreadable) == (5, 2)
    (message,) = caplog.messages
    for reason in (
        "no such file",
        "not audio",
        "no speech",
        "the same audio as",
        "no dialect label",
    ):
        assert reason in message


def test_without_speaker_ids_it_says_what_the_figure_means(training, caplog):
    model = isogloss.train([u._replace(speaker=None) for u in training], QUICK)
    assert model.record.without_speaker == len(training)
    assert f"about {model.record.held_out.speakers} voices, inferred" in caplog.text


def test_one_voice_without_ids_gives_an_upper_bound(training, caplog):
    speakers = training[0].speaker, training[-1].speaker
    rows = [u._replace(speaker=None) for u in training if u.speaker in speakers]
    model = isogloss.train(rows, "gmm:mixtures=2")
    assert model.record.held_out.speakers_from == "recordings" and "too good" in caplog.text


def test_two_speakers_a_dialect_are_enough_to_finish(training):
    speakers = {
        d: sorted({u.speaker for u in training if u.dialect == d})[:2] for d in training.labels[:2]
    }
    model = isogloss.train(
        [u for u in training if u.speaker in speakers.get(u.dialect, [])], "gmm-svm"
    )
    assert max(model.identify(training[0].path).probabilities.values()) < 0.95


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda u: u._replace(dialect="x"), "only one dialect"),
        (lambda u: u._replace(dialect=None), "no dialect labels"),
        (lambda u: u._replace(speaker=u.dialect), "at least 2 speakers"),
        (lambda u: u._replace(path=Path(u.path).name), "cannot be read. Is the corpus where"),
    ],
)
def test_a_hopeless_corpus_fails_before_any_extraction(training, empty_cache, change, message):
    with pytest.raises(CorpusError, match=message):
        isogloss.train(map(change, training))
    assert entries() == []
    assert not list(empty_cache.glob("encoders/*"))


def test_a_misspelt_keyword_is_refused(training):
    with pytest.raises(OptionError, match="Did you mean 'seed'"):
        isogloss.train(training, QUICK, sed=1)


def test_the_estimate_leaves_out_music_as_the_shipped_model_does(training, tiny, tmp_path):
    """Two of the recordings are a speaker's four clips after half a minute on hold."""
    rows = list(training.utterances[::2])
    for seed, utterance in enumerate((rows[0], rows[-1])):
        speech = np.concatenate(
            [decode(u.path) for u in training if u.speaker == utterance.speaker]
        )
        music = sounds.make(sounds.KINDS[-1 - seed], 30, seed)
        path = write_audio(
            tmp_path / f"{seed}.wav", np.r_[music * speech.std() / music.std(), speech]
        )
        rows.append(utterance._replace(id=f"on hold {seed}", path=str(path)))
    model = isogloss.train(rows, f"pooled:frames=encoder,model={tiny}", audit=False)
    assert max(band.shortest for band in model.record.held_out.by_duration) < 45
    assert model.record.held_out.refused == 0


def test_a_recording_is_opened_twice_and_decoded_once(training, empty_cache, monkeypatch):
    opened, original = Counter(), sources.open_binary
    for module in ("audio.decode", "clips.clip_set"):
        monkeypatch.setattr(
            f"isogloss.{module}.open_binary", lambda path: opened.update([path]) or original(path)
        )
    isogloss.train(training.utterances[::2], "pooled:augment=2")
    # A sample is also opened to choose the analysis.
    assert set(opened.values()) == {2, 3} and list(opened.values()).count(3) <= 60
