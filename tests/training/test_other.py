"""Dialects that a model never heard, on Markov chains of phones and on synthetic speech."""

import csv
import json

import numpy as np
import pytest
from helpers import DEMO, QUICK, run_cli, write_manifest
from token_data import strings

import isogloss
from isogloss import CorpusError, OptionError, Utterance
from isogloss.core.utterance import Stream
from isogloss.training.other import sample_set_aside

SYSTEMS = ["prsvm:tokens=phones,order=2", "prlm:tokens=phones,order=2"]


def lines(dialects, seed, count=480):
    texts, truth = strings(count, dialects=8, seed=seed, length=(150, 250), contrast=0.8)
    return [
        Utterance(f"{seed}-{i}", "", f"d{k}", f"{seed}-{i}", streams=(Stream("phones", text),))
        for i, (text, k) in enumerate(zip(texts, truth, strict=True))
        if k in dialects
    ]


def unknown(model, rows, **options):
    return np.mean([x.status == "unknown" for x in isogloss.identify(model, rows, **options)])


@pytest.fixture(scope="module", params=SYSTEMS)
def five(request):
    return isogloss.train(lines(range(5), 0), request.param)


def test_most_strangers_get_no_dialect_and_few_others_are_lost(five):
    known, strangers = lines(range(5), 1), lines(range(5, 8), 1)
    assert unknown(five, known) <= 0.08
    assert unknown(five, strangers) > 0.5
    assert unknown(five, strangers, prior={"other": 0}) < 0.1
    evaluation = isogloss.evaluate(five, known + strangers)
    refused = [each.refused for each in evaluation.outsiders.values()]
    assert np.mean(refused) == pytest.approx(unknown(five, strangers))
    assert np.mean([each.confident for each in evaluation.outsiders.values()]) <= 0.05
    assert evaluation.open_set_cavg.value < 0.05
    assert isogloss.evaluate(five, known).open_set_cavg is None


def test_statuses_follow_from_the_probabilities(five):
    for result in isogloss.identify(five, lines(range(8), 2, 80), min_confidence=0.9):
        assert sum(result.probabilities.values()) == pytest.approx(1)
        best = (1 - result.other) * max(result.probabilities.values())
        expected = "unknown" if result.other > best else "uncertain" if best < 0.9 else "ok"
        assert result.status == expected


def test_the_prior_moves_other_by_its_odds_and_nothing_else(five):
    rows = lines([6], 2, 16)
    results = (isogloss.identify(five, rows, prior={"Other": x}) for x in (0.2, 0.5))
    for low, high in zip(*results, strict=True):
        assert high.other / (1 - high.other) == pytest.approx(4 * low.other / (1 - low.other))
        assert high.probabilities == low.probabilities
    with pytest.raises(OptionError, match="less than 1"):
        isogloss.identify(five, rows, prior={"other": 1})


def test_it_is_saved_and_survives_adapting(five, tmp_path):
    rows = lines(range(8), 2, 40)
    five.save(tmp_path / "model")
    again = isogloss.load_model(tmp_path / "model")
    assert list(isogloss.identify(again, rows)) == list(isogloss.identify(five, rows))
    assert again.record.other == five.record.other
    adapted = isogloss.adapt(again, lines(range(5), 3, 160), ignore_labels=True)
    assert unknown(adapted, lines(range(5), 1)) <= 0.08
    assert unknown(adapted, lines(range(5, 8), 1)) > 0.5


def test_two_dialects_need_rows_set_aside():
    kept, aside = lines([0, 1], 0), lines(range(2, 6), 0)
    plain = isogloss.train(kept, SYSTEMS[0])
    assert "other" not in next(isogloss.identify(plain, kept[:1])).to_dict()
    with pytest.raises(OptionError, match="no example"):
        isogloss.identify(plain, kept[:1], prior={"other": 0.2})

    model = isogloss.train(isogloss.Corpus(kept, aside), SYSTEMS[0])
    assert model.labels == ("d0", "d1")
    assert model.record.held_out.recordings == len(kept)
    assert unknown(model, lines([0, 1], 1)) <= 0.08
    assert unknown(model, lines(range(2, 8), 1)) > 0.7
    with pytest.raises(CorpusError, match="trained on"):
        isogloss.evaluate(model, lines([0, 1], 1) + aside)
    assert isogloss.train(isogloss.Corpus(kept, aside), SYSTEMS[0], other=False).open_set is None


def test_a_dialect_that_is_called_other_keeps_its_prior():
    rows = [u._replace(dialect="other") if u.dialect == "d0" else u for u in lines(range(3), 0)]
    model = isogloss.train(rows, SYSTEMS[1])
    (result,) = isogloss.identify(model, rows[:1], prior={"other": 0})
    assert result.probabilities["other"] == 0 < result.other


def test_the_sample_is_bounded_wide_and_without_known_speakers():
    kept = lines([0, 1], 0, 160)
    aside = [
        u._replace(speaker=f"{u.dialect}-{i % 7}") for i, u in enumerate(lines(range(2, 8), 0))
    ]
    aside.append(kept[0]._replace(id="mimic", dialect="d9"))
    sample = sample_set_aside(isogloss.Corpus(kept, aside), 0)
    assert len(sample) == len({u.speaker for u in sample}) == len(kept) / 2
    assert {u.dialect for u in sample} == {f"d{k}" for k in range(2, 8)}
    assert sample == sample_set_aside(isogloss.Corpus(kept, aside[::-1]), 0)


def test_keep_teaches_other_from_the_command_line(training, held_out, tmp_path):
    lost = Utterance("lost", str(tmp_path / "lost.wav"), "welsh", "nobody")
    manifest, model = write_manifest(tmp_path / "x.csv", [*training, lost]), tmp_path / "model"
    keep = ",".join(training.labels[:2])
    done = run_cli("train", manifest, "-o", model, "--system", QUICK, "--keep", keep)
    assert done.returncode == 0
    assert "recordings set aside" in done.stdout
    test = write_manifest(tmp_path / "test.csv", held_out)
    done = run_cli("identify", model, test, "--json", "--csv", tmp_path / "answers.csv")
    others = np.array([json.loads(line)["other"] for line in done.stdout.splitlines()])
    known = np.isin([u.dialect for u in held_out], training.labels[:2])
    assert others[~known].mean() > others[known].mean() + 0.1
    with open(tmp_path / "answers.csv", encoding="utf-8-sig") as file:
        assert [float(row["other"]) for row in csv.DictReader(file)] == others.tolist()
    assert run_cli("identify", model, test, "--csv", tmp_path / "answers.csv").returncode == 0
    assert "open-set Cavg" in run_cli("evaluate", model, test).stdout


def test_rows_set_aside_stay_with_the_training_side_and_its_channel():
    corpus = isogloss.load_corpus(DEMO, keep=["american", "scottish"])
    assert len(corpus) + len(corpus.set_aside) == len(isogloss.load_corpus(DEMO))
    training, test = corpus.on_channel(0).split()
    assert {u.channel for u in training.set_aside} == {0}
    assert not test.set_aside
