from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from helpers import SPEECH, decode, draw_frames, parse_choice, windows

from isogloss import CorpusError
from isogloss.clips.clip import Features
from isogloss.runtime.files import make_key
from isogloss.runtime.run import start_run
from isogloss.runtime.workers import Workers
from isogloss.stats.gmm import Gmm
from isogloss.systems import SYSTEMS
from isogloss.systems.data import CopyPair, TrainingData

SHARED = np.array([[0, 0], [12, 0], [0, 12]])
DISTINCT = np.array([[[24, 0], [0, 24], [24, 24]], [[-14, 0], [0, -14], [-14, -14]]])
CLIPS = 24
TRAINED = [name for name in SYSTEMS if name != "classifier"]  # which is tested among the extras


def planted(label):
    return Gmm(np.full(6, 1 / 6), np.vstack([SHARED, DISTINCT[label]]), np.ones((6, 2)))


def window(label, seed=99):
    return {"frames": draw_frames(np.random.default_rng(seed), planted(label), 300)}


@contextmanager
def planted_data(genders=("",) * CLIPS, truth=None):
    """Two dialects with three clusters in common, and three of their own."""
    sounds = np.arange(CLIPS) % 2
    with start_run(Workers(2)) as (cache, workers):
        entries = []
        for clip, label in enumerate(sounds):
            entries.append(
                Features(make_key("planted", clip), np.array([3.0]), np.array([300]), voices=(0,))
            )
            with cache.write(entries[-1].key) as append:
                append(window(label, clip))
        subsets = np.array([np.arange(CLIPS) < 16, np.ones(CLIPS, bool)])
        truth = sounds if truth is None else truth
        yield TrainingData(
            entries,
            ("a", "b"),
            truth,
            np.arange(CLIPS),
            np.array(genders),
            subsets,
            0,
            cache,
            workers,
        )


def fit(text, **data):
    (spec,) = parse_choice(text).parts
    with planted_data(**data) as training:
        return spec.system(), list(spec.system().fit(training, spec.candidates))


def small(name):
    if SYSTEMS[name].reads == "tokens":
        return f"{name}:frames=mfcc,units=9"
    return f"{name}:mixtures=6" if "mixtures" in SYSTEMS[name].options_type.describe() else name


def test_frames_in_pauses_change_no_score_and_get_no_credit(encoder_model):
    part = encoder_model.identifier("cpu").parts[0]
    (heard,) = windows(np.r_[decode(SPEECH), np.zeros(16_000), decode(SPEECH)[:20_000]])
    features = part.source.extract(heard)
    pause = ~features["speech"]
    # A frame is two hops, and counts as speech if either does.
    quiet = ~heard.speech
    assert pause.mean() == pytest.approx(np.mean(quiet[1:] & quiet[:-1]), abs=0.015)
    changed = features | {x: np.where(pause[:, None], 9, features[x]) for x in ("frames", "lower")}
    score = part.system.scorer(part.parameters)
    np.testing.assert_allclose(score(changed, None), score(features, None), atol=1e-6)
    parts, mixtures, *_ = part.system.attributor(part.parameters)(features, None)
    assert pause.any() and not parts[pause].any()
    np.testing.assert_array_equal(mixtures[:, 0] < 0, pause)


def test_a_window_is_paired_with_its_copy_while_their_cuts_agree():
    lengths = [[500, 480, 300], [200], [498, 482, 250, 50], [200]]
    entries = [Features("", np.ones(len(own)), np.array(own)) for own in lengths]
    copies = [CopyPair(0, 2, [False] * 4), CopyPair(1, 3, [False])]
    data = replace(TrainingData.plain(entries, None, None), copies=copies)
    assert data.window_pairs() == [(0, 4), (1, 5), (3, 8)]


def test_only_a_restyled_window_may_have_another_length_than_its_original():
    lengths = [[500, 480, 300], [700, 482, 250], [200], [280, 150]]
    entries = [Features("", np.ones(len(own)), np.array(own)) for own in lengths]
    copies = [CopyPair(0, 1, [True, False, False]), CopyPair(2, 3, [True, False])]
    data = replace(TrainingData.plain(entries, None, None), copies=copies)
    assert data.window_pairs() == [(0, 3), (1, 4)]


def test_pooled_turns_down_what_another_style_moves_and_not_what_a_channel_does():
    (spec,) = parse_choice("pooled:use=last-mean").parts
    with planted_data() as data:
        plain = spec.system().fit_embedding(data)["scale"]
        means = np.array([next(x.read(data.cache))["frames"].mean(axis=0) for x in data.entries])
        copies = [CopyPair(0, 1, [True]), CopyPair(2, 5, [True]), CopyPair(3, 4, [False])]
        turned = spec.system().fit_embedding(replace(data, copies=copies))["scale"]
    moved = ((means[1] - means[0]) ** 2 + (means[5] - means[2]) ** 2) * plain**2
    np.testing.assert_allclose(turned / plain, 1 / (1 + 5 * moved / moved.mean()), rtol=1e-4)


@pytest.mark.parametrize("name", TRAINED)
def test_contract(name):
    system, fitted = fit(small(name))
    assert len(fitted) == 2
    for parameters in fitted:
        assert all(value.dtype.kind in "fiu" for value in parameters.values())
        for label in (0, 1):
            scores = system.scorer(parameters)(window(label), None)
            assert scores.shape == (len(system.grid), 2)
            assert (scores.argmax(axis=1) == label).all()
            last = system.scorer(system.chosen(parameters, len(scores) - 1))(window(label), None)
            np.testing.assert_allclose(last, scores[-1:], atol=1e-4)


@pytest.mark.parametrize("name", TRAINED)
def test_a_fit_never_sees_the_labels_outside_its_subset(name):
    flipped = np.where(np.arange(CLIPS) < 16, np.arange(CLIPS), np.arange(CLIPS) + 1) % 2
    (system, honest), (_, tampered) = fit(small(name)), fit(small(name), truth=flipped)

    def scores(parameters):
        return system.scorer(parameters)(window(0), None)

    np.testing.assert_allclose(scores(honest[0]), scores(tampered[0]), atol=1e-5)
    assert np.abs(scores(honest[1]) - scores(tampered[1])).max() > 0.01


@pytest.mark.parametrize("init", ["ubm", "independent"])
def test_kld_gmm_is_gmm_at_nr_zero(init):
    def scores(text):
        system, fitted = fit(f"{text}mixtures=6,init={init}")
        return system.scorer(fitted[-1])(window(0), None)

    np.testing.assert_array_equal(scores("kld-gmm:nr=0,"), scores("gmm:"))
    np.testing.assert_allclose(scores("kld-gmm:")[:1], scores("gmm:"), rtol=1e-5)


@pytest.mark.parametrize("divergence", ["weighted", "unweighted"])
def test_exactly_the_shared_clusters_are_general(divergence):
    system, fitted = fit(f"kld-gmm:mixtures=6,nr=0.5,init=independent,divergence={divergence}")
    parameters = fitted[-1]
    assert parameters["evaluated"].tolist() == [3]
    for label in (0, 1):
        means = np.rint(parameters["means"][0, label]).tolist()
        assert sorted(means[3:]) == sorted(SHARED.tolist())
        assert sorted(means[:3]) == sorted(DISTINCT[label].tolist())
    # The weights are not renormalised: a frame at a distinct cluster keeps its density.
    score = system.scorer(parameters)({"frames": DISTINCT[0, :1].astype(np.float32)}, None)
    deviation = np.sqrt(parameters["variances"][0, 0, 0].prod())
    assert score[0, 0] == pytest.approx(np.log(1 / 6 / (2 * np.pi * deviation)), abs=0.15)


def test_genders_are_modelled_apart_and_mixed_when_unknown():
    system, fitted = fit(
        "gmm:mixtures=6,gender=known", genders=["female", "female", "male", "male"] * 6
    )
    assert fitted[-1]["means"].shape == (2, 2, 6, 2)
    female, male, unknown = (
        300 * system.scorer(fitted[-1])(window(0), gender) for gender in ("female", "male", None)
    )
    assert not np.allclose(female, male)
    np.testing.assert_allclose(unknown, np.logaddexp(female, male) - np.log(2))


def test_a_gender_with_too_few_speakers_gets_no_model():
    _, fitted = fit("gmm:mixtures=6", genders=["female"] * 2 + ["male"] * 22)
    assert fitted[-1]["means"].shape == (1, 2, 6, 2)


def test_too_few_frames():
    with pytest.raises(CorpusError, match=r"'a' has 2400 frames.*mixtures=240"):
        fit("gmm:mixtures=512")
