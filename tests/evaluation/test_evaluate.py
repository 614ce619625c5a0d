import json
import shutil

import numpy as np
import pytest
from helpers import QUICK, ROOT, decode, write_audio
from sklearn.metrics import balanced_accuracy_score

import isogloss
from isogloss import CorpusError, OptionError
from isogloss.core.options import CompareOptions
from isogloss.reports.plots import plot_comparison
from isogloss.reports.summaries import comparison_summary, evaluation_summary
from isogloss.systems.kld_gmm import KldGmm
from isogloss.training.recipe import make_recipe


def test_the_figure_is_that_of_the_answers(model, held_out):
    answers = [next(iter(r.probabilities)) for r in isogloss.identify(model, held_out)]
    expected = balanced_accuracy_score([u.dialect for u in held_out], answers)
    assert isogloss.evaluate(model, held_out).balanced_accuracy == pytest.approx(expected)


def test_shared_speakers_are_refused_with_the_way_out(model, training, held_out):
    same_id = [held_out[0]._replace(speaker=training[0].speaker.upper()), *held_out.utterances[1:]]
    with pytest.raises(CorpusError, match="--speakers-differ"):
        isogloss.evaluate(model, same_id)
    assert isogloss.evaluate(model, same_id, speakers_differ=True).figures.recordings == 48


@pytest.mark.parametrize("span", [{}, {"start": 1.0, "end": 2.5}, {"speaker": None}])
def test_a_training_recording_is_refused_under_any_name(model, training, held_out, tmp_path, span):
    path = shutil.copy(training[3].path, tmp_path / "new.opus")
    disguised = training[3]._replace(id="new", path=str(path), speaker="new")._replace(**span)
    with pytest.raises(CorpusError, match="trained on 1 of these"):
        isogloss.evaluate(model, [*held_out, disguised], speakers_differ=True)


def test_other_speakers_in_a_shared_file_are_a_fair_test(corpus, tmp_path):
    pieces = [decode(u.path) for u in corpus]
    path = str(write_audio(tmp_path / "broadcast.wav", np.concatenate(pieces)))
    ends = np.cumsum([len(piece) / 16_000 for piece in pieces]).tolist()
    spans = (
        u._replace(path=path, start=a, end=b)
        for u, a, b in zip(corpus, [0, *ends], ends, strict=False)
    )
    train, test = isogloss.Corpus(spans).split(0.25)
    assert isogloss.evaluate(isogloss.train(train, QUICK), test).balanced_accuracy > 0.4


def test_a_test_of_some_dialects_and_of_a_foreign_one(model, held_out):
    names = {"english": "English", "scottish": "welsh"}
    rows = [u._replace(dialect=names[u.dialect]) for u in held_out if u.dialect in names]
    evaluation = isogloss.evaluate(model, rows)
    assert list(evaluation.figures.recall) == ["english"]
    assert evaluation.outsiders["welsh"].recordings == 12
    assert evaluation.eer is None
    json.dumps(evaluation.to_dict(), allow_nan=False)
    with pytest.raises(CorpusError, match="None of the test's dialects"):
        isogloss.evaluate(model, [u._replace(dialect="welsh") for u in held_out])


def test_cuts_and_speaker_averages(model, held_out):
    pieces = sum(len(decode(u.path)) // 32_000 for u in held_out)
    cut = isogloss.evaluate(model, held_out, cut=2)
    assert cut.figures.recordings == pieces
    assert evaluation_summary(cut).startswith(f"{pieces} pieces of up to 2 s from")
    uneven = [u for u in held_out if u.speaker == held_out[0].speaker or u.id.endswith("0")]
    right = {}
    for u, result in zip(uneven, isogloss.identify(model, uneven), strict=True):
        right.setdefault(u.speaker, []).append(next(iter(result.probabilities)) == u.dialect)
    expected = np.mean([np.mean(own) for own in right.values()])
    assert isogloss.evaluate(model, uneven, per_speaker=True).accuracy == pytest.approx(expected)


@pytest.fixture(scope="module")
def closed_set(training):
    """Like compare's models, it does not learn `other`."""
    return isogloss.train(training, QUICK, other=False)


def test_compare_on_a_test_corpus_is_train_then_evaluate(closed_set, training, held_out):
    comparison = isogloss.compare(training, [QUICK, "pooled:augment=1"], test=held_out)
    assert list(comparison.figures) == [QUICK, "pooled:augment=1", "fusion"]
    assert comparison.figures[QUICK] == isogloss.evaluate(closed_set, held_out).figures
    with pytest.raises(CorpusError, match="trained on"):
        isogloss.compare(training, QUICK, test=training)


def test_a_fold_column_is_used_and_each_fold_is_a_fresh_training(closed_set, training, held_out):
    rows = [
        u._replace(fold=fold) for fold, side in (("a", training), ("b", held_out)) for u in side
    ]
    folded = isogloss.compare(rows, QUICK).scores[QUICK]
    expected = isogloss.evaluate(closed_set, held_out).scores
    # Only the short excerpts' bounded sample could differ, and this corpus is within the bound.
    np.testing.assert_allclose(folded.aligned(expected.ids, expected.labels), expected.matrix)


def test_compare_tells_real_differences_from_noise(corpus, tmp_path):
    comparison = isogloss.compare(
        corpus, [QUICK, f"{QUICK},relevance=4.1", "gmm:mixtures=1"], folds=3
    )
    clear = {frozenset((d.first, d.second)): d.exceeds_noise for d in comparison.differences}
    assert clear[frozenset((QUICK, "gmm:mixtures=1"))]
    assert not clear[frozenset((QUICK, f"{QUICK},relevance=4.1"))]
    plot_comparison(comparison, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_trains_once(training, held_out, tmp_path, monkeypatch):
    fits, fit = [], KldGmm.fit
    monkeypatch.setattr(KldGmm, "fit", lambda s, data, v: fits.append(v) or fit(s, data, v))
    recipe = tmp_path / "r.toml"
    recipe.write_text(
        'calibrate = false\n[[system]]\nname = "kld-gmm"\nmixtures = 8\nnr = [0, 0.25, 0.5]'
    )
    comparison = isogloss.compare(training, test=held_out, recipe=recipe)
    assert fits == [[0, 0.25, 0.5]]
    assert len({figures.metrics["cllr"].value for figures in comparison.figures.values()}) == 3
    plot_comparison(comparison, tmp_path / "plot.svg")
    assert ">nr</text>" in (tmp_path / "plot.svg").read_text()
    with pytest.raises(OptionError, match="is for `isogloss compare`"):
        isogloss.train(training, recipe=recipe)


@pytest.mark.parametrize("path", sorted((ROOT / "recipes").glob("*.toml")), ids=lambda p: p.name)
def test_the_recipes_parse(path):
    assert len(make_recipe(isogloss.Corpus([]), None, None, path, {}, CompareOptions).choices) > 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cutt = 3", "Did you mean 'cut'"),
        ("[system]\nname = 'gmm'", r"\[\[system\]\]"),
        ("[[system]]\nnr = 0", "needs a name"),
        ("[[system]]\nname = 'gmm'\nnr = 0", "Unknown option 'nr'"),
        ("name = gmm", "line 1"),
    ],
)
def test_a_bad_recipe_names_its_file(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(OptionError, match=rf"r\.toml: .*{message}"):
        make_recipe(isogloss.Corpus([]), None, None, tmp_path / "r.toml", {}, CompareOptions)


def test_one_speaker_a_dialect_gives_no_interval_and_no_winner(training, held_out):
    chosen = {u.dialect: u.speaker for u in held_out}
    test = [u for u in held_out if chosen[u.dialect] == u.speaker]
    comparison = isogloss.compare(training, [QUICK, "pooled"], test=test)
    accuracy = comparison.figures[QUICK].metrics["balanced_accuracy"]
    assert accuracy.value > 0.25 and accuracy.low is accuracy.high is None
    assert not any(difference.exceeds_noise for difference in comparison.differences)
    assert "(no interval)" in comparison_summary(comparison)
