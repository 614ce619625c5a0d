"""`until_sure`: a sample of a long recording stands for it only where the rest would agree."""

import json

import numpy as np
import pytest
from helpers import SPEECH, decode, run_cli, speech_of, take_turns, write_audio

import isogloss
from isogloss.audio.windows import End, Window
from isogloss.inference.decision import Decision
from isogloss.inference.sampling import Thinner, is_settled, of_main_voice, samples_of
from isogloss.inference.scorer import Rows
from isogloss.inference.track import ScoredWindow


def minutes_of(corpus, dialect, minutes):
    speech = np.concatenate([decode(u.path) for u in corpus if u.dialect == dialect])
    return np.resize(speech, round(minutes * 60 * 16_000))


@pytest.fixture(scope="module")
def lecture(training, tmp_path_factory):
    """Ten minutes, of which the first is someone else's introduction."""
    parts = [minutes_of(training, "american", 1), minutes_of(training, "scottish", 9)]
    path = tmp_path_factory.mktemp("long") / "lecture.flac"
    return write_audio(path, np.concatenate(parts), codec="flac")


@pytest.mark.parametrize(("start", "end"), [(0, 540), (100, 3700), (0, 48 * 3600)])
def test_samples_are_spread_over_the_recording_and_stay_a_small_part_of_it(start, end):
    samples = [np.array(spans) for spans in samples_of(start, end)]
    assert 0 < sum(np.diff(spans).sum() for spans in samples) < 0.4 * (end - start)
    for spans in samples:
        assert (np.diff([start, *spans.ravel(), end]) > -0.011).all()
        assert np.diff([start, *spans[:, 0], end]).max() < 2 * (end - start) / len(spans)
    assert not any(samples_of(start, start + 500))


def test_a_clear_recording_gets_its_answer_from_a_sample(model, model_file, lecture):
    (whole,) = isogloss.identify(model, lecture)
    short, quick, missing = isogloss.identify(
        model, [SPEECH, lecture, lecture.with_name("gone.wav")], until_sure=True
    )
    assert (quick.dialect, quick.seconds) == (whole.dialect, whole.seconds) == ("scottish", 600)
    assert quick.speech_seconds <= 160 and "sure after 160 s" in quick.notes[0]
    assert [short] == list(isogloss.identify(model, SPEECH)) and missing.status == "error"
    assert model.identify(lecture, until_sure=True, jobs=1) == quick
    printed = run_cli("identify", model_file, lecture, "--until-sure", "--json").stdout
    assert json.loads(printed)["probabilities"] == quick.probabilities


def test_a_close_call_is_heard_whole(model, training):
    halves = np.concatenate([minutes_of(training, x, 4.6) for x in ("american", "scottish")])
    assert model.identify(halves, 16_000, until_sure=True) == model.identify(halves, 16_000)


def test_a_file_that_is_cut_short_is_not_given_its_headers_length(model, lecture, tmp_path):
    (cut := tmp_path / "cut.flac").write_bytes(lecture.read_bytes()[: lecture.stat().st_size // 2])
    assert model.identify(cut, until_sure=True) == model.identify(cut)


def test_a_file_that_is_longer_than_its_header_says_is_heard_whole(model, lecture, tmp_path):
    data = bytearray(lecture.read_bytes())
    data[22:26] = (550 * 16_000).to_bytes(4)  # the count of samples in FLAC's STREAMINFO
    (longer := tmp_path / "longer.flac").write_bytes(data)
    assert model.identify(longer, until_sure=True).seconds == 600


@pytest.mark.parametrize(("counts", "settled"), [((15, 1), True), ((9, 8), False), ((5, 0), False)])
def test_the_main_voice_must_be_settled_too(model, counts, settled):
    def window(voice):
        scores, five = np.eye(len(model.labels))[voice][None, None], np.array([5.0])
        return ScoredWindow(Rows(scores, np.array([1e-3]), five, five), None, voice)

    windows = [window(voice) for voice, count in enumerate(counts) for _ in range(count)]
    assert is_settled(windows, End(), model, Decision.make(model.labels)) == settled


def test_thinned_windows_keep_each_voices_share_of_the_speech():
    random = np.random.default_rng(0)
    voices, hops = random.integers(3, size=200), random.integers(100, 900, 200)
    steps = [
        Window(np.empty(0), 16_000, np.ones(n, bool), np.arange(n), voice)
        for voice, n in zip(voices.tolist(), hops, strict=True)
    ]
    thinner = Thinner(5)
    *passed, end = thinner.thin([*steps, End(same_as=(0, 1, 1))])
    assert len(passed) == np.ceil(np.bincount(voices) / 5).sum()
    windows = thinner.weighted(
        [ScoredWindow(Rows(*np.ones((4, 1))), None, x.voice) for x in passed]
    )
    found = np.bincount([x.voice for x in windows], [x.rows.seconds[0] for x in windows])
    np.testing.assert_allclose(found, np.bincount(voices, hops) / 100 / 5)
    assert {x.voice for x in of_main_voice(windows, end)} == {1, 2}


def test_of_two_who_speak_about_as_much_the_main_one_is_found_without_scoring_all(
    trusting_model, training, monkeypatch
):
    """Its sizes are scaled down, so that three minutes count as a long recording."""
    monkeypatch.setattr("isogloss.inference.sampling._FIRST_SPANS", 4)
    monkeypatch.setattr("isogloss.inference.sampling._THINNED_SECONDS", 40)
    monkeypatch.setattr("isogloss.inference.sampling._LEAST_WINDOWS", 5)
    first, second = (
        next(u for u in training if (u.dialect, u.gender) == who)
        for who in (("scottish", "male"), ("american", "female"))
    )
    speech = (np.resize(speech_of(training, u.speaker), 100 * 16_000) for u in (first, second))
    samples, _ = take_turns(*speech, (5, 4.5))
    result = trusting_model.identify(samples, 16_000, until_sure=True)
    assert "sure after 48 s from across the recording" in result.notes
    whole = trusting_model.identify(samples, 16_000)
    assert result.seconds == whole.seconds and len(whole.voices) == 2
    for ours, theirs in zip(result.voices, whole.voices, strict=True):
        assert ours.dialect == theirs.dialect
        assert ours.speech_seconds == pytest.approx(theirs.speech_seconds / 4, abs=0.02)


@pytest.mark.parametrize("option", ["timeline", "per_speaker"])
def test_what_needs_all_the_audio_is_refused(model, option):
    with pytest.raises(isogloss.OptionError, match="need all of it"):
        isogloss.identify(model, SPEECH, until_sure=True, **{option: True})
