import json

import numpy as np
import pytest
from helpers import QUICK, run_cli, write_manifest
from layouts import write_lines
from sklearn.metrics import balanced_accuracy_score

import isogloss
from isogloss.evaluation.score_files import read_scores

LOGS = np.log([[0.75, 0.25], [0.5, 0.5]])
(A, B), (C, D) = LOGS.tolist()


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("wide.csv", ["id,North,south,note", f"=u1,{A},{B},x", "", f"u2,{C},{D},"]),
        (
            "ours.csv",
            [
                '"id","truth","score_South","score_North"',
                f'"\'=u1",North,{B},{A}',
                f"u2,South,{D},{C}",
            ],
        ),
        (
            "excel.csv",
            ["Scores;;", "Utt ID;p_North;p_South", "=u1;0,75;0,25", "u2;0,5;0,5", "u3;;"],
        ),
        ("pandas.tsv", ["\tid\tNorth\tSouth", "0\t=u1\t0.75\t0.25", "1\tu2\t0.5\t0.5"]),
        ("order.csv", ["made by: a b c", "South,North,id", f"{B},{A},=u1", f"{D},{C},u2"]),
        ("spaces.txt", ["utt North South", f"=u1  {A} {B}", f"u2 {C} {D}"]),
        (
            "long.csv",
            [
                "id,dialect,score",
                f"=u1,North,{A}",
                f"=u1,South,{B}",
                f"u2,North,{C}",
                f"u2,South,{D}",
            ],
        ),
        ("scores", [f"North =u1 {A}", f"North u2 {C}", f"South =u1 {B}", f"South u2 {D}"]),
        (
            "x.jsonl",
            [
                {"id": "=u1", "probabilities": {"South": 0.25, "North": 0.75}},
                {"id": "u2", "probabilities": {"South": 0.5, "North": 0.5}},
                {"id": "u3"},
            ],
        ),
    ],
)
def test_every_form_gives_the_same_scores(name, lines, tmp_path):
    scores, _ = read_scores(write_lines(tmp_path / name, lines), ["North", "South"])
    assert scores.ids == ("=u1", "u2")
    np.testing.assert_allclose(scores.matrix, LOGS)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["id,North,South", "u1,1,nan"], "line 2: 'nan' is not a finite"),
        (["id,North,South", "u1,1,"], "no scores for"),
        (["id,North,South", "u0,1,2", "u1,1,"], "u1: South"),
        (["id,North,South", "u1,0,75,0,25"], "5 cells under 3"),
        (["id,North,South", "u1,1,2", "u1,2,1"], "scored twice"),
        ([], "no scores for"),
        (["id,North,South,West", "u1,1,2,3"], "is 'West' a dialect"),
    ],
)
def test_faults(lines, message, tmp_path):
    with pytest.raises(isogloss.CorpusError, match=message):
        read_scores(write_lines(tmp_path / "s.csv", lines), ["North", "South"])


def test_a_dialect_that_the_corpus_lacks_still_competes(tmp_path):
    path = write_lines(tmp_path / "s.csv", ["id,p_A,p_B,p_C", "1,0.3,0.1,0.6", "2,0.1,0.8,0.1"])
    rows = [isogloss.Utterance("1", "1.wav", "A"), isogloss.Utterance("2", "2.wav", "B")]
    assert isogloss.evaluate(path, rows).accuracy == 0.5


def noisy(corpus, seed, scale=1.0):
    truth = np.array([corpus.labels.index(u.dialect) for u in corpus])
    matrix = 1.2 * np.eye(4)[truth] + np.random.default_rng(seed).normal(size=(len(truth), 4))
    return isogloss.Scores(
        tuple(u.id for u in corpus)[::-1], corpus.labels[::-1], scale * matrix[::-1, ::-1]
    )


def test_scores_are_joined_by_id_evaluated_as_they_are_and_fused(corpus):
    first, second = noisy(corpus, 0), noisy(corpus, 1, scale=100)
    answers = np.array(first.labels)[first.matrix.argmax(axis=1)][::-1]
    assert isogloss.evaluate(first, corpus).balanced_accuracy == pytest.approx(
        balanced_accuracy_score([u.dialect for u in corpus], answers)
    )
    assert isogloss.evaluate(second, corpus).cllr > 10
    figures = isogloss.compare(corpus, scores={"a": first, "b": second}).figures
    cllr = {title: own.metrics["cllr"].value for title, own in figures.items()}
    assert cllr["fusion"] + 0.2 < min(cllr["a"], cllr["b"]) and cllr["b"] < 2


def test_they_join_our_systems_on_the_rows_that_all_have(corpus):
    scores = noisy(corpus, 0)
    found = isogloss.compare(
        corpus,
        QUICK,
        scores={"a": isogloss.Scores(scores.ids[1:], scores.labels, scores.matrix[1:])},
    )
    assert list(found.figures) == [QUICK, "a", "fusion"] and [
        row.utterance.id for row in found.skipped
    ] == [scores.ids[0]]
    assert {own.recordings for own in found.figures.values()} == {len(corpus) - 1}


def test_exported_scores_and_identify_output_evaluate_as_the_model_does(
    model_file, held_out, tmp_path
):
    manifest = write_manifest(tmp_path / "test.csv", held_out)
    expected = json.loads(
        run_cli("evaluate", model_file, manifest, "--json", "--export", tmp_path / "x").stdout
    )
    run_cli("identify", model_file, manifest, "--csv", tmp_path / "answers.csv")
    for path in (tmp_path / "x/scores.csv", tmp_path / "answers.csv"):
        found = json.loads(run_cli("evaluate", path, manifest, "--json").stdout)
        assert found["confusion"] == expected["confusion"] and found["cllr"] == pytest.approx(
            expected["cllr"], abs=1e-4
        )


@pytest.mark.parametrize(
    ("rows", "reading"),
    [
        (["u1,75,25", "u2,50,50"], "probabilities in percent"),
        (["u1,75%,25%", "u2,50 %,50 %"], "probabilities in percent"),
        (["u1,0.75,0.25", "u3,0,0", "u2,0.5,0.5"], "probabilities, without its rows of zeros (1)"),
        ([f"u1,{A},{B}", f"u2,{C},{D}"], "natural-log likelihoods"),
    ],
)
def test_the_reading_is_right_and_is_stated(rows, reading, tmp_path):
    path = write_lines(tmp_path / "s.csv", ["id,North,South", *rows])
    corpus = [isogloss.Utterance(f"u{i}", f"{i}.wav", x) for i, x in ((1, "North"), (2, "South"))]
    evaluation = isogloss.evaluate(path, corpus)
    assert evaluation.cllr == pytest.approx(-np.log2([0.75, 0.5]).mean())
    assert evaluation.to_dict()["notes"] == [f"{path} is read as {reading}."]


@pytest.mark.parametrize(
    "rows", [["u1,0.9,0.3", "u2,0.4,0.4"], ["u1,75,25", "u2,5,5"], ["u1,1,0", "u2,1,0", "u3,-1,1"]]
)
def test_a_doubtful_scale_must_be_stated(rows, tmp_path):
    path = write_lines(tmp_path / "s.csv", ["id,North,South", *rows])
    with pytest.raises(isogloss.CorpusError, match=r"add up to .*--score-scale"):
        read_scores(path, ["North", "South"])
    assert read_scores(path, ["North", "South"], "log")[0].matrix[0, 0] == float(
        rows[0].split(",")[1]
    )
    if len(rows) == 2:
        np.testing.assert_allclose(
            read_scores(path, ["North", "South"], "probability")[0].matrix, LOGS
        )


def test_labels_may_differ_in_case_between_training_test_and_scores(training, held_out):
    scores = noisy(held_out, 0)
    expected = isogloss.compare(training, QUICK, test=held_out, scores={"a": scores}).figures
    titled = {"a": isogloss.Scores(scores.ids, tuple(map(str.title, scores.labels)), scores.matrix)}
    test = [u._replace(dialect=u.dialect.upper()) for u in held_out]
    assert isogloss.compare(training, QUICK, test=test, scores=titled).figures == expected
    alone = isogloss.compare(training, test=test, scores=titled).figures["a"]
    assert alone.confusion == expected["a"].confusion
