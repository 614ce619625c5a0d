"""Corpora in which each dialect has a channel of its own."""

import numpy as np
import pytest
from helpers import decode, write_audio
from scipy.signal import butter, lfilter, sosfilt

import isogloss
from isogloss.reports.summaries import model_summary

CHANNELS = (
    lambda x, random: x + random.normal(0, 0.1 * x.std(), len(x)),
    lambda x, random: sosfilt(butter(2, [400, 4500], "bandpass", fs=16_000, output="sos"), x),
    lambda x, random: x + 0.4 * np.r_[np.zeros(1300), x[:-1300]],
    lambda x, random: lfilter([1], [1, -0.7], x) / 4,
)


def recorded(corpus, folder, turn):
    random = np.random.default_rng(0)
    for u in corpus:
        channel = CHANNELS[(corpus.labels.index(u.dialect) + turn) % len(CHANNELS)]
        path = write_audio(folder / f"{u.id}.wav", channel(decode(u.path), random))
        yield u._replace(path=str(path))


@pytest.fixture(scope="module")
def confounded(training, tmp_path_factory):
    return list(recorded(training, tmp_path_factory.mktemp("confounded"), 0))


def test_the_default_learns_the_dialect_and_not_its_channel(confounded, held_out, tiny, tmp_path):
    swapped = list(recorded(held_out, tmp_path, 1))
    default, plain = (
        isogloss.train(confounded, f"encoder:model={tiny}{options}", audit=False, other=False)
        for options in ("", ",invariance=0")
    )
    default.save(tmp_path / "model.isogloss")
    default = isogloss.load_model(tmp_path / "model.isogloss")
    evaluation = isogloss.evaluate(default, swapped)
    assert evaluation.balanced_accuracy > 0.8 and evaluation.cllr < 1
    assert isogloss.evaluate(plain, swapped).balanced_accuracy < evaluation.balanced_accuracy - 0.25
    assert "recorded in different ways" in model_summary(default)
    assert not plain.record.transplanted


def test_dialects_that_were_recorded_alike_trade_nothing(encoder_model):
    assert not encoder_model.record.transplanted
    assert encoder_model.calibration.weights.min() >= 0


def test_a_comparison_leaves_other_systems_as_they_would_be_alone(confounded):
    plain, guarded = "gmm-svm:mixtures=16", "gmm-svm:mixtures=16,augment=1,invariance=5"
    together, alone = (isogloss.compare(confounded, x, folds=2) for x in ([plain, guarded], plain))
    np.testing.assert_allclose(
        together.trials[plain].likelihoods, alone.trials[plain].likelihoods, atol=1e-4
    )
