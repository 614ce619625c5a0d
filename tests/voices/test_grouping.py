import numpy as np
import pytest
from helpers import QUICK
from sklearn.metrics import completeness_score, homogeneity_score

import isogloss
from isogloss.corpus.programmes import with_programmes
from isogloss.reports.summaries import comparison_summary, model_summary
from isogloss.voices import grouping
from isogloss.voices.voiceprints import Voiceprint


def without_ids(utterances):
    return isogloss.Corpus(u._replace(speaker=None) for u in utterances)


@pytest.mark.parametrize("most", [4000, 120])
def test_planted_voices_are_never_split(most, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_CLUSTERED", most)
    random = np.random.default_rng(0)
    truth = random.permutation(np.arange(400) % 16)
    centres = random.standard_normal((16, 60))
    prints = [Voiceprint(centres[k] + random.standard_normal((2, 60)), 300) for k in truth]
    groups = grouping.group_voices(prints, truth % 2)
    assert completeness_score(truth, groups) > 0.99 and homogeneity_score(truth, groups) > 0.9


def test_identical_prints_are_one_voice():
    prints = [Voiceprint(np.ones((2, 60)), 300)] * 5
    assert len(set(grouping.group_voices(prints, np.zeros(5)))) == 1


def test_without_ids_no_voice_stands_on_both_sides_of_a_split(corpus):
    speakers = {u.id: u.speaker for u in corpus}
    training, test = without_ids(corpus).split(test=0.25)
    assert not {speakers[u.id] for u in training} & {speakers[u.id] for u in test}
    assert training.labels == test.labels == corpus.labels and len(test) < len(training)


def test_without_ids_the_estimate_is_that_of_new_voices(model, training):
    def estimate(trained):
        return trained.record.held_out.metrics["balanced_accuracy"].value

    inferred = isogloss.train(without_ids(training), QUICK)
    by_clip = isogloss.train([u._replace(speaker=u.id) for u in training], QUICK)
    assert estimate(inferred) < estimate(model) + 0.04 < estimate(by_clip)
    voices = inferred.record.held_out.speakers
    assert 12 <= voices <= 36 and f"about {voices} voices, inferred" in model_summary(inferred)


def test_a_corpus_own_folds_stand_without_ids(training):
    speakers = sorted({u.speaker for u in training})
    rows = without_ids(u._replace(fold=str(speakers.index(u.speaker) % 3)) for u in training)
    comparison = isogloss.compare(rows, "gmm:mixtures=4")
    assert len(comparison.utterances) == len(rows) and comparison.protocol.startswith("3 ")
    assert "voices, inferred" in comparison_summary(comparison)


def test_the_audit_finds_one_person_under_two_ids_or_on_both_sides(corpus, tiny):
    twice = corpus[0].speaker
    halves = [u for u in corpus if u.speaker == twice][:2]
    renamed, rest = (
        [u._replace(speaker="alias") for u in halves],
        [u for u in corpus if u not in halves],
    )
    assert f"alias ({corpus[0].dialect}) = {twice} ({corpus[0].dialect})" in (
        isogloss.audit(rest + renamed)["shared_voice"].items
    )
    overlap = isogloss.audit(rest, test=renamed)["overlap"]
    assert overlap.items == (f"the voice of alias in the test is that of {twice}",)


@pytest.mark.parametrize(
    ("pattern", "programmes"),
    [
        ("news{p}_{n:04}", 6),
        ("{p}a7f0c_{n}.25_{m}.5", 6),
        ("set_1Show{letter}_{n}_Ann_{p}_F", 6),
        ("_{p}_Cue_{n}", 6),
        ("utt{m:05}", 0),
        ("row{m}", 0),
        ("{m}x", 0),
    ],
)
def test_programmes_are_read_from_ids(pattern, programmes):
    rows = [
        isogloss.Utterance(pattern.format(p=p, n=n, m=10 * p + n, letter="ABCDEF"[p]), "", "North")
        for p in range(6)
        for n in range(10)
    ]
    groups = np.array([u.group or "" for u in with_programmes(rows)]).reshape(6, 10)
    assert len(set(groups.ravel()) - {""}) == programmes and (groups == groups[:, :1]).all()


def test_lines_with_no_programme_give_an_upper_bound(tmp_path):
    random = np.random.default_rng(0)
    rows = [
        isogloss.Utterance(f"utt{i}", "", "AB"[i % 2], streams=(isogloss.Stream("phones", text),))
        for i in range(40)
        for text in [" ".join(random.choice(list("abcdef" + "ab"[i % 2] * 3), 60))]
    ]
    assert "An upper bound" in model_summary(isogloss.train(rows))
    assert "upper bound" in comparison_summary(isogloss.compare(rows))
    named = [u._replace(id=f"show{i % 10}_{i}") for i, u in enumerate(rows)]
    assert "10 programmes, by their ids" in model_summary(isogloss.train(named))
