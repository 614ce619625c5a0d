import csv
import json

import numpy as np
import pytest
from helpers import SHARED, SPEECH, decode, needs_shared, run_cli, write_audio

import isogloss
from isogloss.corpus.textgrid import parse_textgrid
from isogloss.reports.export import write_csv


@pytest.fixture(scope="module")
def voices(held_out):
    def speech(dialect):
        return np.concatenate([decode(u.path) for u in held_out if u.dialect == dialect])[:640_000]

    return speech("english"), speech("caribbean")


def stereo(name, a, b):
    quiet, hiss = np.zeros_like(a), np.random.default_rng(0).normal(0, 1e-3, len(a))
    turns = np.arange(len(a)) // 50_000 % 2
    first, second = np.r_[a, quiet], np.r_[quiet, b]
    return {
        "turns": [a * turns + hiss, 0.1 * b * (1 - turns)],
        "both at once": [a, b],
        "a late reply with crosstalk": [first + 0.02 * second, second + 0.02 * first],
        "the same twice": [a, a],
        "inverted and quieter": [a, -0.2 * a],
        "two microphones": [a + hiss, 0.6 * np.roll(a, 200) + 0.3 * np.roll(a, 900)],
        "one side silent": [a, quiet],
        "one side hiss": [hiss, a],
        "both people in both": [
            a * turns + 0.6 * b * (1 - turns),
            0.6 * a * turns + b * (1 - turns),
        ],
    }[name]


@pytest.mark.parametrize("name", ["turns", "both at once", "a late reply with crosstalk"])
def test_a_two_sided_call_gets_an_answer_for_each_side(model, voices, tmp_path, name):
    sides = np.array(stereo(name, *voices), np.float32)
    path = write_audio(tmp_path / "call.wav", sides)
    results = list(isogloss.identify(model, path))
    assert [(r.id, r.channel) for r in results] == [("call", 0), ("call", 1)]
    assert results == [model.identify(path, channel=channel) for channel in (0, 1)]
    assert [r.channel for r in isogloss.identify(model, path, channel="mix")] == [None]
    for audio, rate in ((path, None), (sides.T, 16_000)):
        with pytest.raises(isogloss.AudioError, match="its own answer"):
            model.identify(audio, rate)


@pytest.mark.parametrize(
    "name",
    [
        "the same twice",
        "inverted and quieter",
        "two microphones",
        "one side silent",
        "one side hiss",
        "both people in both",
    ],
)
def test_other_stereo_is_mixed_unless_asked(model, voices, tmp_path, name):
    path = write_audio(tmp_path / "a.wav", stereo(name, *voices))
    assert [r.channel for r in isogloss.identify(model, path)] == [None]
    assert [r.channel for r in isogloss.identify(model, path, channel="each")] == [0, 1]


@needs_shared
def test_the_awkward_files_get_their_statuses(model):
    folder = SHARED / "inputs" / "audio"
    rows = csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t")
    expected = {str(folder / row["file"]): row["expect"].replace("-", "_") for row in rows}
    results = list(isogloss.identify(model, folder))
    assert {r.path: "same_speech" if r.probabilities else r.status for r in results} == expected
    assert [r.id for r in results if r.channel is not None] == ["sphere_call_2ch"] * 2


def test_ids_stay_text_in_csv_and_an_edited_textgrid_is_not_overwritten(model_file, tmp_path):
    (tmp_path / "m.csv").write_text(f"id,path,start,end\n=1+1,{SPEECH},0,2\nb,{SPEECH},1.5,3\n")
    arguments = (
        "identify",
        model_file,
        "m.csv",
        "--json",
        "--csv",
        "out.csv",
        "--textgrids",
        "grids",
    )
    first, second = map(json.loads, run_cli(*arguments, cwd=tmp_path).stdout.splitlines())
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == ["'=1+1", "b"]
    assert float(rows[1]["p_english"]) == second["probabilities"]["english"]
    tiers = parse_textgrid((tmp_path / "grids" / f"{SPEECH.stem}.TextGrid").read_text())
    assert [[x[:2] for x in own if x.text] for _, own in tiers] == [[(0, 2)], [(1.5, 3)]]
    assert tiers[0][1][0].text == (first["dialect"] or f"({first['status']})")
    assert run_cli(*arguments, cwd=tmp_path).returncode == 0
    with (tmp_path / "grids" / f"{SPEECH.stem}.TextGrid").open("a") as file:
        file.write("! checked by ear\n")
    again = run_cli(*arguments, cwd=tmp_path)
    assert (again.returncode, again.stdout) == (2, "") and "changed since" in again.stderr


@pytest.mark.parametrize("text", ["=cmd|' /C calc'!A0", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1"])
def test_no_cell_starts_a_formula_but_numbers_stay_numbers(tmp_path, text):
    write_csv(tmp_path / "a.csv", [[text, -1.5, 'a",=1']])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)) == [[f"'{text}", -1.5, 'a",=1']]
