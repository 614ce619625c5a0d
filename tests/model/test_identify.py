import numpy as np
import pytest
import sounds
from helpers import SPEECH, decode, probabilities, write_audio, write_manifest
from scipy.special import softmax

import isogloss
from isogloss import AudioError, OptionError


@pytest.fixture(params=["model", "encoder_model"])
def any_model(request):
    return request.getfixturevalue(request.param)


def test_one_file_or_many_and_one_job_or_two_agree(any_model, held_out):
    some = held_out.utterances[::4]
    together = list(isogloss.identify(any_model, some, jobs=2))
    assert together == list(isogloss.identify(any_model, some, jobs=1))
    assert together == [any_model.identify(u.path) for u in some]


def test_identify_gives_the_scores_that_evaluate_measures(any_model, held_out):
    scores = isogloss.evaluate(any_model, held_out).scores
    expected = softmax(scores.aligned([u.id for u in held_out], any_model.labels), axis=1)
    ours = probabilities(any_model, isogloss.identify(any_model, held_out))
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_an_array_is_a_file(model, tmp_path):
    samples = decode(SPEECH, 44_100)
    path = write_audio(tmp_path / "a.wav", samples, 44_100, source_rate=44_100)
    assert model.identify(samples, 44_100).probabilities == model.identify(path).probabilities
    with pytest.raises(OptionError, match="needs its rate"):
        model.identify(samples)


def test_level_changes_nothing(any_model):
    loud, quiet = (any_model.identify(decode(SPEECH) * gain, 16_000) for gain in (1, 0.01))
    assert quiet.probabilities == pytest.approx(loud.probabilities, abs=0.03)


def test_all_the_speech_is_used(encoder_model, held_out):
    def speech(dialect):
        return np.concatenate([decode(u.path) for u in held_out if u.dialect == dialect])

    first, rest = speech("english")[: 31 * 16_000], np.tile(speech("caribbean"), 2)
    result = encoder_model.identify(np.concatenate([first, rest]), 16_000)
    assert encoder_model.identify(first, 16_000).dialect == "english"
    assert result.dialect == "caribbean"
    assert sum(voice.speech_seconds for voice in result.voices) > 0.75 * result.seconds
    mixed = encoder_model.identify(np.concatenate([first, rest]), 16_000, voices="mix")
    assert mixed.dialect == "caribbean" and mixed.speech_seconds > 0.75 * mixed.seconds


def test_two_seconds_are_less_sure_than_many(any_model, held_out):
    doubts = []
    for speaker in {u.speaker for u in held_out}:
        samples = np.concatenate([decode(u.path) for u in held_out if u.speaker == speaker])
        results = (any_model.identify(x, 16_000) for x in (samples[:32_000], samples))
        doubts.append([1 - max(result.probabilities.values()) for result in results])
    short, long = np.mean(doubts, axis=0)
    assert short > 1.3 * long


def test_statuses(model, tmp_path):
    speech = decode(SPEECH)
    assert model.identify(np.zeros(16_000), 16_000).to_dict()["status"] == "no_speech"
    assert model.identify(np.zeros(0), 16_000).seconds == 0
    short = model.identify(speech[:6000], 16_000)
    assert (short.status, short.dialect, short.probabilities) == ("too_short", None, None)
    unsure = model.identify(speech, 16_000, min_confidence=1)
    assert (unsure.status, unsure.dialect) == ("uncertain", None)
    assert sum(unsure.probabilities.values()) == pytest.approx(1)
    with pytest.raises(AudioError):
        model.identify(tmp_path / "absent.wav")


@pytest.mark.parametrize("kind", sounds.KINDS)
def test_what_is_not_speech_never_gets_a_dialect(any_model, kind):
    for seed, seconds in enumerate([1.5, 3, 5, 12]):
        result = any_model.identify(sounds.make(kind, seconds, seed), sounds.RATE)
        assert result.status in ("no_speech", "too_short", "unknown")
        assert (result.probabilities is not None) == (result.status == "unknown")


def test_music_beside_speech_is_left_out_in_every_workflow(encoder_model, held_out, tmp_path):
    speech = np.concatenate([decode(u.path) for u in held_out if u.dialect == "scottish"][:4])
    music = sounds.make(sounds.band, 30, 0)
    samples = np.r_[music * speech.std() / music.std(), speech]
    path = write_audio(tmp_path / "on hold.wav", samples)
    alone, result = encoder_model.identify(speech, 16_000), encoder_model.identify(path)
    assert result.dialect == alone.dialect == "scottish" and "music" in result.notes[0]
    assert result.speech_seconds == pytest.approx(alone.speech_seconds, abs=3) and not alone.notes

    rows = [held_out[0], isogloss.Utterance("call", str(path), "scottish", "caller")]
    scores = isogloss.evaluate(encoder_model, rows).scores.aligned(["call"], encoder_model.labels)
    np.testing.assert_allclose(probabilities(encoder_model, [result]), softmax(scores), atol=1e-6)
    account = isogloss.explain_recording(encoder_model, path, clips=False)
    total = account.constant["scottish"] + sum(s.evidence["scottish"] for s in account.stretches)
    assert total == pytest.approx(account.log_likelihoods["scottish"], abs=1e-4)
    stream = encoder_model.stream(16_000)
    stream.push(samples)
    assert stream.finish().probabilities == pytest.approx(result.probabilities, abs=1e-6)


def test_a_scrap_of_speech_in_minutes_of_music(encoder_model, energy_model):
    speech, music = decode(SPEECH), np.tile(sounds.make(sounds.band, 30, 0), 4)
    samples = np.r_[speech, music * speech.std() / music.std()]
    result, alone = encoder_model.identify(samples, 16_000), encoder_model.identify(SPEECH)
    assert result.dialect == alone.dialect and result.notes[0].endswith("s of music or noise")
    assert result.speech_seconds == pytest.approx(alone.speech_seconds, abs=0.5)
    # Where only the distance from the training speech tells music, a scrap may pass by chance.
    result = energy_model.identify(samples, 16_000)
    assert (result.status, result.notes) == ("unknown", ())


def test_candidates_and_priors_follow_bayes_rule(model):
    p = model.identify(SPEECH).probabilities
    two = model.identify(SPEECH, only=["English ", "scottish"]).probabilities
    assert two["english"] == pytest.approx(p["english"] / (p["english"] + p["scottish"]))
    assert set(two) == {"english", "scottish"}
    weighted = model.identify(SPEECH, prior={"english": 0.7}).probabilities["english"]
    assert weighted == pytest.approx(
        0.7 * p["english"] / (0.7 * p["english"] + 0.1 * (1 - p["english"]))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": ["english", "welsh"]}, "Unknown dialect 'welsh'"),
        ({"only": ["english"]}, "At least two"),
        ({"prior": {"english": 70}}, "add up to 70"),
        ({"prior": {"english": -1}}, "negative"),
        ({"prior": {"english": float("nan")}}, "negative"),
        ({"min_confidence": 80}, "from 0 to 1"),
    ],
)
def test_bad_requests_fail_at_once(model, options, message):
    with pytest.raises(OptionError, match=message):
        isogloss.identify(model, SPEECH, **options)


def test_mixed_inputs_keep_their_order_and_a_bad_one_ends_nothing(
    model, held_out, tmp_path, empty_cache
):
    manifest = write_manifest(tmp_path / "m.csv", held_out.utterances[:2], ["path"])
    results = list(isogloss.identify(model, [tmp_path / "absent.wav", manifest, SPEECH]))
    assert [r.id.partition("#")[0] for r in results] == [
        "absent",
        held_out[0].id,
        held_out[1].id,
        SPEECH.stem,
    ]
    assert [r.status == "error" for r in results] == [True, False, False, False]
    assert not empty_cache.exists()


def test_a_side_of_a_call(model, held_out, tmp_path):
    sides = [decode(u.path)[:48_000] for u in (held_out[0], held_out[-1])]
    call = write_audio(tmp_path / "call.wav", sides)
    for channel, side in enumerate(sides):
        (result,) = isogloss.identify(model, call, channel=channel)
        assert (result.channel, result.probabilities) == (
            channel,
            model.identify(side, 16_000).probabilities,
        )


def test_sixteen_bit_samples_in_any_container(model):
    samples = (decode(SPEECH) * 32767).astype(np.int16)
    expected = pytest.approx(model.identify(samples, 16_000).probabilities, abs=1e-3)
    shifted = samples.astype(np.int64) + 32768
    for form in (
        samples.tolist(),
        samples.astype("i8"),
        samples.astype("i4"),
        shifted.astype("u4"),
    ):
        stream = model.stream(16_000)
        stream.push(form)
        assert (
            model.identify(form, 16_000).probabilities == expected == stream.finish().probabilities
        )
    with pytest.raises(AudioError, match="not an array"):
        model.identify([[1, 2], [3]], 16_000)
