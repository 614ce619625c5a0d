"""A new system is one class and one line of registration."""

import numpy as np
import pytest
from helpers import QUICK, SPEECH, long_speech

import isogloss
from isogloss.systems import SYSTEMS
from isogloss.systems.base import Attribution, System


class Spread(System):
    """One Gaussian of zero mean for each dialect: no mixtures, and nothing to sweep."""

    name = "spread"

    def fit(self, data, values):
        frames = [np.vstack([w["frames"] for w in x.read(data.cache)]) for x in data.entries]
        squares = np.array([(own**2).mean(axis=0) for own in frames])
        for subset in data.subsets:
            own = [
                squares[subset & (data.truth == k)].mean(axis=0) for k in range(len(data.labels))
            ]
            yield {"spreads": np.array(own)}

    def attributor(self, parameters):
        def attribute(features, gender):
            frames, spreads = features["frames"], parameters["spreads"]
            logs = -(frames**2 @ (1 / spreads).T + np.log(spreads).sum(axis=1)) / 2
            return Attribution(logs / len(frames))

        return attribute

    def scorer(self, parameters):
        attribute = self.attributor(parameters)
        return lambda features, gender: attribute(features, gender).parts.sum(axis=0)[None]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(SYSTEMS, Spread.name, Spread)


def test_it_trains_saves_identifies_and_explains_itself(training, held_out, tmp_path):
    trained = isogloss.train(training, "spread:cepstra=16")
    trained.save(tmp_path / "m")
    model = isogloss.load_model(tmp_path / "m")
    assert model.identify(SPEECH) == trained.identify(SPEECH)
    assert isogloss.evaluate(model, held_out).balanced_accuracy > 0.3

    result = model.identify(long_speech(4), 16_000, timeline=True)
    assert result.timeline[-1].end > 10 and sum(result.shares.values()) == pytest.approx(
        1, abs=0.01
    )

    found = isogloss.explain_recording(model, SPEECH)
    added = np.array([list(stretch.evidence.values()) for stretch in found.stretches])
    total = added.sum(axis=0) + list(found.constant.values())
    np.testing.assert_allclose(total, list(found.log_likelihoods.values()), atol=1e-6)
    assert added.std(axis=0).min() > 0 and isogloss.write_account(found, tmp_path / "x").exists()


def test_it_fuses_and_a_corpus_is_explained_by_the_systems_that_can(training):
    model = isogloss.train(training, ["spread", QUICK])
    assert {section.source for section in isogloss.explain(model, training).sections} == {"mfcc"}
