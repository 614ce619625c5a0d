"""A corpus's own columns in the outputs, rows by speaker, vectors, and annotated copies."""

import csv
import json
import shutil

import numpy as np
import pytest
from helpers import QUICK, decode, run_cli, write_audio
from praatio import textgrid
from published import elan, table
from pympi import Eaf
from scipy.special import softmax
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import isogloss
from isogloss import CorpusError, OptionError, Utterance
from isogloss.reports.export import write_textgrid


@pytest.fixture(scope="module")
def survey(held_out, tmp_path_factory):
    speakers = sorted({u.speaker for u in held_out})
    rows = [
        (
            u.path,
            u.dialect,
            u.speaker,
            20 + 3 * (n := speakers.index(u.speaker)),
            ["=Ayr", "Öl"][n % 2],
            "007",
            "x",
        )
        for u in held_out
    ]
    header = "path,dialect,speaker,age,town,code,status"
    return table(tmp_path_factory.mktemp("survey") / "survey.csv", header, rows)


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_columns_travel_into_answers(model_file, survey, tmp_path):
    for _ in range(2):  # the second replaces the first, as an output of its own kind
        done = run_cli("identify", model_file, survey, "--json", "--csv", tmp_path / "a.csv")
        assert done.returncode == 0
    rows = zip(
        read_csv(survey), read_csv(tmp_path / "a.csv"), done.stdout.splitlines(), strict=True
    )
    for given, row, line in rows:
        assert json.loads(line)["columns"] == {k: v for k, v in given.items() if k != "path"}
        assert (row["speaker"], row["age"], row["code"]) == (given["speaker"], given["age"], "007")
        assert (row["corpus_dialect"], row["corpus_status"]) == (given["dialect"], "x")
        assert row["town"] in ("'=Ayr", "Öl")
    assert isogloss.evaluate(tmp_path / "a.csv", survey).figures.recordings == len(read_csv(survey))


def test_figures_by_any_column(model, survey, tmp_path):
    evaluation = isogloss.evaluate(model, survey, by=["Town", "age"])
    own = [u for u in isogloss.load_corpus(survey) if dict(u.columns)["town"] == "Öl"]
    group, alone = evaluation.by["town"]["Öl"], isogloss.evaluate(model, own)
    assert (group.recordings, group.balanced_accuracy.value) == (len(own), alone.balanced_accuracy)
    assert list(evaluation.to_dict()["by"]["age"]) == [
        "20 to 26",
        "29 to 35",
        "38 to 44",
        "47 to 53",
    ]
    isogloss.export_report(evaluation, tmp_path / "out")
    assert [row["town"] for row in read_csv(tmp_path / "out/by-1.csv")] == ["'=Ayr", "Öl"]
    for name in ("scores", "speakers", "errors"):
        assert read_csv(tmp_path / f"out/{name}.csv")[0]["code"] == "007"
    isogloss.write_report(evaluation, tmp_path / "r.html")
    assert "By <bdi>town" in (tmp_path / "r.html").read_text()
    with pytest.raises(CorpusError, match="Did you mean 'town'"):
        isogloss.evaluate(model, survey, by=["twon"])


def test_short_reprs_and_notebook_views(model, training, survey):
    evaluation, results = isogloss.evaluate(model, survey), isogloss.identify(model, survey)
    comparison = isogloss.compare(training, QUICK, test=survey, by=["town"])
    result = next(results)
    assert all(len(repr(x)) < 120 for x in (evaluation, comparison, results, result))
    assert comparison.to_dict()["systems"][0]["by"]["town"]["Öl"]["recordings"] == 24
    assert "Balanced accuracy" in evaluation._repr_html_() and "Öl" in comparison._repr_html_()
    assert "&lt;b&gt;" in isogloss.Result("<b>", None, "error")._repr_html_()


def test_one_row_for_each_speaker_from_all_their_speech(model, model_file, survey, tmp_path):
    corpus = isogloss.load_corpus(survey)
    lost = Utterance("lost", "absent.wav", speaker=corpus[0].speaker)
    error, *results = isogloss.identify(model, [*corpus, lost], per_speaker=True)
    assert error.status == "error"
    assert [x.speaker for x in results] == list(dict.fromkeys(u.speaker for u in corpus))
    singles = list(isogloss.identify(model, [u for u in corpus if u.speaker == results[0].speaker]))
    assert results[0].recordings == 4 and results[0].columns["code"] == "007"
    assert results[0].speech_seconds == pytest.approx(sum(x.speech_seconds for x in singles))
    logs = np.array([list(x.log_likelihoods.values()) for x in results])
    chances = [[x.probabilities[label] for label in model.labels] for x in results]
    np.testing.assert_allclose(softmax(logs, axis=1), chances, atol=1e-4)
    # The cache's path to the same sums.
    np.testing.assert_allclose(
        isogloss.embed(model, corpus, per_speaker=True).log_likelihoods, logs, atol=1e-4
    )

    done = run_cli("identify", model_file, survey, "--per-speaker", "--csv", tmp_path / "a.csv")
    rows = read_csv(tmp_path / "a.csv")
    assert len(done.stdout.splitlines()) == 1 + len(rows) == 1 + len(results)
    assert float(rows[0][f"ll_{model.labels[0]}"]) == pytest.approx(logs[0, 0])
    with pytest.raises(OptionError):
        isogloss.identify(model, corpus, per_speaker=True, timeline=True)


def test_without_ids_a_recordings_turns_are_one_speaker(model, held_out):
    turns = [
        Utterance(f"t{i}", held_out[0].path, start=i * 1.5, end=i * 1.5 + 1.5) for i in range(2)
    ]
    first, second = isogloss.identify(model, [*turns, held_out[5].path], per_speaker=True)
    assert (first.id, first.recordings, second.recordings) == (held_out[0].id, 2, 1)


def test_vectors_hold_the_dialect(model, model_file, survey, tmp_path):
    assert run_cli("embed", model_file, survey, "--dims", "12", cwd=tmp_path).returncode == 0
    rows = read_csv(tmp_path / "vectors.csv")
    assert [row["path"] for row in rows] == [row["path"] for row in read_csv(survey)]
    vectors = np.array([[row[f"v{i + 1}"] for i in range(12)] for row in rows], float)
    dialects = [row["dialect"] for row in rows]
    assert cross_val_score(KNeighborsClassifier(3), vectors, dialects, cv=3).mean() > 0.5
    np.testing.assert_allclose(np.corrcoef(vectors.T), np.eye(12), atol=1e-6)
    assert isogloss.embed(model, survey, per_speaker=True).vectors.shape == (12, 11)


def test_answers_join_a_copy_of_the_users_own_annotation(model_file, held_out, tmp_path):
    (home := tmp_path / "home").mkdir()
    for name in ("talk", "grid", "bare"):
        write_audio(home / f"{name}.wav", decode(held_out[0].path))
    elan(home / "talk.eaf", {"ann": [(0.1, 1, "héllo")], "dialect": [(0, 1, "mine")]})
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("dialect", [(0.25, 1, 'say "x"')], 0, 9))
    grid.addTier(textgrid.PointTier("tones", [(0.5, "H*")], 0, 9))
    grid.addTier(textgrid.IntervalTier("empty", [], 0, 9))
    grid.save(str(home / "grid.TextGrid"), "short_textgrid", includeBlankSpaces=True)
    before, files = shutil.copytree(home, tmp_path / "before"), sorted(home.glob("*.wav"))

    assert (
        run_cli("identify", model_file, *files, "--annotate", home, "--overwrite").returncode == 2
    )
    done = run_cli("identify", model_file, *files, "--json", "--annotate", tmp_path / "out")
    answer = json.loads(done.stdout.splitlines()[0])["dialect"]
    assert all(x.read_bytes() == (home / x.name).read_bytes() for x in before.iterdir())
    copy = textgrid.openTextgrid(str(tmp_path / "out/grid.TextGrid"), False)
    assert copy.tierNames == ("dialect", "tones", "empty", "dialect 2")
    assert copy.tiers[:3] == grid.tiers and copy.tiers[3].entries[0].label == answer
    eaf = Eaf(str(tmp_path / "out/talk.eaf"))
    assert list(eaf.get_tier_names()) == ["ann", "dialect", "dialect 2"]
    assert eaf.get_annotation_data_for_tier("ann") == [(100, 1000, "héllo")]
    assert eaf.get_annotation_data_for_tier("dialect 2")[0][2] == answer
    assert eaf.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "../home/talk.wav"
    assert (tmp_path / "out/bare.TextGrid").is_file()


def test_praatio_reads_a_time_of_one_sample(tmp_path):
    write_textgrid(
        tmp_path / "a.TextGrid", {"x": [isogloss.core.utterance.Interval(6.25e-5, 1, "a")]}
    )
    (tier,) = textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), False).tiers
    assert tuple(tier.entries[0]) == (6.25e-5, 1, "a")
