import csv
import json
from itertools import pairwise, product

import numpy as np
import pytest
import sounds
from helpers import SPEECH, decode, run_cli, write_audio
from layouts import write_lines

import isogloss
from isogloss.corpus.textgrid import parse_textgrid
from isogloss.corpus.turns import read_rttm
from isogloss.stats.smoothing import smooth

ORDER = ("scottish", "american", "caribbean")


@pytest.fixture(scope="module")
def spliced(held_out, tmp_path_factory):
    parts = [
        np.concatenate([decode(u.path) for u in held_out if u.dialect == x][:6]) for x in ORDER
    ]
    path = write_audio(
        tmp_path_factory.mktemp("spliced") / "an interview.wav", np.concatenate(parts)
    )
    return path, np.cumsum([0, *map(len, parts)]) / 16_000


def test_smoothing_finds_the_best_of_all_paths():
    random = np.random.default_rng(0)
    logs, priors, costs = random.normal(0, 2, (7, 3)), np.log([0.5, 0.3, 0.2]), random.random(7)

    def score(path):
        changes = sum(priors[b] - costs[t] for t, (a, b) in enumerate(pairwise(path), 1) if a != b)
        return priors[path[0]] + logs[range(7), path].sum() + changes

    assert tuple(smooth(logs, priors, costs)) == max(product(range(3), repeat=7), key=score)


def test_the_timeline_follows_the_splices_and_changes_nothing_else(energy_model, spliced):
    path, edges = spliced
    result = energy_model.identify(path, timeline=True)
    assert tuple(segment.dialect for segment in result.timeline) == ORDER
    np.testing.assert_allclose(
        [(s.start, s.end) for s in result.timeline], list(pairwise(edges)), atol=2
    )
    assert [result.shares[x] for x in ORDER] == pytest.approx(np.diff(edges) / edges[-1], abs=0.08)
    assert result.probabilities == energy_model.identify(path).probabilities
    (span,) = isogloss.identify(
        energy_model,
        isogloss.Utterance("x", str(path), start=edges[2]),
        timeline=True,
        only=ORDER[1:],
    )
    assert [(s.dialect, len(s.probabilities)) for s in span.timeline] == [
        ("caribbean", 2)
    ] and span.timeline[0].start >= edges[2] - 0.01


def test_music_and_long_pauses_get_no_dialect(energy_model, spliced):
    speech = decode(spliced[0], 16_000, 0, spliced[1][1])
    music = sounds.make(sounds.band, 20, 0)
    samples = np.r_[speech, np.zeros(10 * 16_000), speech, music * speech.std() / music.std()]
    timeline = energy_model.identify(samples, 16_000, timeline=True).timeline
    assert (
        timeline[0].dialect == timeline[1].dialect == "scottish"
        and timeline[1].start - timeline[0].end > 9
    )
    assert timeline[-1].dialect is None and timeline[-1].end - timeline[-1].start > 12
    assert (
        energy_model.identify(np.zeros(16_000), 16_000, timeline=True).to_dict()["timeline"] == ()
    )


def test_the_neural_detectors_timeline_follows_the_splices_and_skips_music(trusting_model, spliced):
    (path, edges), music = spliced, sounds.make(sounds.band, 20, 0)
    speech = decode(path)
    samples = np.r_[speech, music * speech.std() / music.std()]
    for voices in ("main", "mix"):
        timeline = trusting_model.identify(samples, 16_000, timeline=True, voices=voices).timeline
        times = np.arange(0, edges[-1], 0.1)
        starts, dialects = zip(*((x.start, x.dialect) for x in timeline), strict=True)
        answers = np.take(dialects, np.searchsorted(starts[1:], times, "right"))
        assert np.mean(answers == np.take(ORDER, edges[1:].searchsorted(times))) > 0.95
        assert timeline[-1].end == pytest.approx(edges[-1], abs=1)


def test_turns_give_an_answer_for_each_speaker_and_four_files(encoder_model, spliced, tmp_path):
    path, (_, a, b, c) = spliced
    turns = [
        ("ann", 0, a / 2),
        ("cy", b, c - b),
        ("bo", a - 2, b - a + 2),
        ("ann", a / 2 + 1, a / 2 - 1),
        ("di", 1, 0.2),
    ]
    rttm = write_lines(
        tmp_path / "t.rttm",
        [f"SPEAKER an_interview 1 {s} {d} <NA> <NA> {x} <NA> <NA>" for x, s, d in turns],
    )
    encoder_model.save(tmp_path / "m")
    arguments = (
        "identify",
        tmp_path / "m",
        path,
        "--turns",
        rttm,
        "--timeline-files",
        tmp_path / "out",
    )
    results = [json.loads(line) for line in run_cli(*arguments, "--json").stdout.splitlines()]
    assert [(r["speaker"], r["dialect"]) for r in results] == [
        ("ann", "scottish"),
        ("di", None),
        ("bo", "american"),
        ("cy", "caribbean"),
    ]
    assert a <= results[2]["timeline"][0]["start"] + 0.01 < a + 1  # the overlap is left out

    stem = tmp_path / "out/an interview"
    (spans,) = read_rttm(stem.with_suffix(".rttm")).values()
    tiers = dict(parse_textgrid(stem.with_suffix(".TextGrid").read_text()))
    with open(stem.with_suffix(".csv"), encoding="utf-8-sig") as file:
        last = list(csv.DictReader(file))[-1]
    segment = results[3]["timeline"][0]
    assert spans["caribbean"][0] == pytest.approx((segment["start"], segment["end"]))
    assert (segment["start"], segment["end"], "caribbean") in tiers["dialect of cy"]
    assert (last["speaker"], float(last["start"])) == ("cy", segment["start"])
    assert stem.with_suffix(".png").stat().st_size > 5000
    stem.with_suffix(".rttm").write_text("a linguist's own")
    assert "--overwrite" in run_cli(*arguments).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("SPEAKER other 1 0 1 - - a - -", "no turns for an interview"),
        ("SPEAKER x 1 0 -1 - - a", "line 1"),
        ("hello", "no SPEAKER lines"),
    ],
)
def test_bad_turns(model, spliced, tmp_path, line, message):
    with pytest.raises(isogloss.CorpusError, match=message):
        isogloss.identify(model, spliced[0], turns=write_lines(tmp_path / "t.rttm", [line]))


def test_turns_under_a_name_that_two_files_share(model, tmp_path):
    paths = [tmp_path / folder / "talk.opus" for folder in ("s1", "s2")]
    for path in paths:
        path.parent.mkdir()
        path.write_bytes(SPEECH.read_bytes())
    line, turns = "SPEAKER {} 1 0 3 <NA> <NA> {} <NA> <NA>\n".format, tmp_path / "t.rttm"
    turns.write_text(line("talk", "x"))
    with pytest.raises(isogloss.CorpusError, match="'talk' could be"):
        isogloss.identify(model, paths, turns=turns)
    turns.write_text(line("s1/talk.opus", "x") + line("s2/talk.opus", "y"))
    assert [r.speaker for r in isogloss.identify(model, tmp_path, turns=turns)] == ["x", "y"]
