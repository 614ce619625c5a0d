"""The routing tables of `evaluate`, against real streams and sums done by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import decode, run_cli, speech_of, two_sided_call, write_audio, write_manifest

import isogloss
from isogloss.evaluation.costs import as_costs
from isogloss.reports.summaries import evaluation_summary

RATES, DEADLINES = (0.02, 0.3), (2.5, 8, 10, 40)
COSTS = {"wrong": 10, "fallback": 2, "second": 0.1}


@pytest.fixture(scope="module")
def calls(held_out, tmp_path_factory):
    """A recording of about 15 s for each of six speakers. One is labelled wrongly."""
    folder, rows = tmp_path_factory.mktemp("calls"), []
    for speaker, dialect in sorted({(u.speaker, u.dialect) for u in held_out})[1::2]:
        path = write_audio(folder / f"{speaker}.wav", speech_of(held_out, speaker))
        rows.append(isogloss.Utterance(speaker, str(path), dialect, speaker))
    return [*rows[:-1], rows[-1]._replace(dialect="english")]


@pytest.fixture(scope="module")
def replayed(model, calls):
    return isogloss.evaluate(model, calls, error_rate=RATES, deadline=DEADLINES, costs=COSTS)


def commitment(stream, samples):
    for second in np.split(samples, range(16_000, len(samples), 16_000)):
        if stream.push(second).committed:
            return stream.committed
    return stream.finish().committed


def test_one_replay_gives_what_a_stream_for_each_setting_does(model, calls, replayed):
    reasons, sounds = set(), [decode(u.path) for u in calls]
    assert len(replayed.routing.streams) == 2 * len(RATES) * len(DEADLINES)
    for policy in replayed.routing.streams:
        options = {"error_rate": policy.error_rate, "deadline": policy.deadline}
        options["fallback"] = "anyone" if policy.at_deadline == "fallback" else None
        made = [commitment(model.stream(16_000, **options), sound) for sound in sounds]
        routed = np.array([x.dialect not in (None, "anyone") for x in made])
        wrong = routed & [x.dialect != u.dialect for x, u in zip(made, calls, strict=True)]
        seconds = np.array([x.seconds for x in made])
        assert (policy.routed, policy.mean_seconds) == pytest.approx(
            (routed.mean(), seconds.mean())
        )
        assert policy.median_seconds == np.sort(seconds)[2]
        assert policy.errors.value == (pytest.approx(wrong[routed].mean()) if any(routed) else None)
        assert policy.cost == pytest.approx(np.mean(10 * wrong + 2 * ~routed + 0.1 * seconds))
        reasons |= {x.reason for x in made}
    assert reasons == {"sure", "deadline"}
    assert replayed.routing.recommended.cost == min(x.cost for x in replayed.routing.streams)


def test_a_replay_takes_the_rows_side_of_a_call(model, corpus, tmp_path):
    sides = two_sided_call(corpus, echo=0.2)
    path = str(write_audio(tmp_path / "call.wav", sides))
    row = isogloss.Utterance("call", path, "american", "agent", channel=1)
    evaluation = isogloss.evaluate(model, [row], error_rate=0.3, deadline=12)
    live = commitment(model.stream(16_000, side=1, error_rate=0.3, deadline=12), sides.T)
    best = evaluation.routing.streams[1]
    assert (best.mean_seconds, best.errors.value) == (live.seconds, live.dialect != "american")


def test_each_threshold_routes_what_identify_answers_and_strangers_are_errors(model, held_out):
    some, only = held_out.utterances[::3], ["american", "english", "scottish"]
    routing = isogloss.evaluate(model, some, only=only).routing
    assert (routing.streams, routing.recommended) == ((), None)
    for threshold in routing.thresholds[::2]:
        results = isogloss.identify(model, some, only=only, min_confidence=threshold.min_confidence)
        wrong = [x.dialect != u.dialect for x, u in zip(results, some, strict=True) if x.dialect]
        assert threshold.routed == pytest.approx(len(wrong) / len(some))
        assert threshold.errors.value == (pytest.approx(np.mean(wrong)) if wrong else None)
    assert routing.thresholds[0].errors.value > 0


def test_scores_get_a_threshold_recommended_and_speakers_can_count_once():
    rows = [isogloss.Utterance(f"u{i}", "", "a", who) for i, who in enumerate("xxxyz")]
    chances = np.array([0.97, 0.97, 0.97, 0.25, 0.85])
    scores = isogloss.Scores([u.id for u in rows], ("a", "b"), np.log(np.c_[chances, 1 - chances]))
    routing = isogloss.evaluate(scores, rows, costs=COSTS, per_speaker=True).routing
    assert [x.routed for x in routing.thresholds] == pytest.approx(
        np.array([3, 3, 3, 2, 1, 1, 0]) / 3
    )
    assert routing.thresholds[0].errors.value == pytest.approx(1 / 3)
    assert (routing.recommended.min_confidence, routing.cost_of_no_routing) == (0.8, 2)
    assert routing.recommended.cost == pytest.approx(2 / 3)
    with pytest.raises(isogloss.OptionError, match="needs a model of audio"):
        isogloss.evaluate(scores, rows, replay=True)


def test_it_says_when_routing_does_not_pay(replayed):
    assert "Recommended" not in evaluation_summary(
        replace(replayed, routing=replace(replayed.routing, cost_of_no_routing=0.0))
    )


def test_the_most_particular_cost_holds(tmp_path):
    (tmp_path / "c.csv").write_text(
        "Outcome;Dialect;Answer;Cost;Note\nwrong;;;10;dear\nwrong;A;b;1\nwrong;a;;2\nwrong;;b;3\n\n"
        "fallback;;;0,5\nfallback;c;;0\nsecond;;;0,25\n"
    )
    costs = as_costs(tmp_path / "c.csv", "abc", "abc")
    cases = [("a", "a"), ("a", "b"), ("a", "c"), ("c", "b"), ("c", "a"), ("a", None), ("c", None)]
    assert [costs.of(*case) for case in cases] == [0, 1, 2, 3, 10, 0.5, 0]
    assert costs.of("a", "b", 4) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs the columns"),
        ("outcome,cost,dialekt\n", "needs the columns"),
        ("outcome,cost,accent\nsecond,1,A\n", "call it dialect or answer"),
        ("outcome,cost,cost\n", "first row has 'outcome', 'cost', 'cost'"),
        ("outcome,cost\nwrong,1\n", "needs a cost for fallback"),
        ("outcome,cost\nwrong,1\nwrong,2\n", "row 3: An earlier row"),
        ("outcome,cost\nwrong,1,5\n", "row 2: it has more cells"),
        ("outcome,cost\nwrnog,1\n", "Did you mean 'wrong'"),
        ("outcome,cost\nwrong,-1\n", "not '-1'"),
        ("outcome,cost\nwrong,nan\n", "not 'nan'"),
        ("outcome,cost,dialect\nwrong,1,z\n", "Unknown dialect 'z'"),
        ("outcome,cost,answer\nfallback,1,a\n", "Only a wrong outcome"),
        (None, "Cannot read"),
    ],
)
def test_a_faulty_table_of_costs(tmp_path, text, message):
    if text is not None:
        (tmp_path / "c.csv").write_text(text)
    with pytest.raises(isogloss.OptionError, match=message):
        as_costs(tmp_path / "c.csv", "ab", "ab")


@pytest.mark.parametrize(
    "options", [{"deadline": 0}, {"replay": False, "deadline": 5}, {"replay": True, "cut": 3}]
)
def test_a_replay_that_cannot_be_done_is_refused(model, calls, options):
    with pytest.raises(isogloss.OptionError):
        isogloss.evaluate(model, calls, **options)


def test_the_command_its_report_and_its_files(model_file, calls, replayed, tmp_path):
    write_manifest(tmp_path / "test.csv", calls)
    (tmp_path / "costs.csv").write_text("outcome,cost\nwrong,10\nfallback,2\nsecond,0.1\n")
    flags = [f"--error-rate={x}" for x in RATES] + [f"--deadline={x}" for x in DEADLINES]
    flags += ["--costs", "costs.csv", "--json", "--report", "report.html"]
    done = run_cli("evaluate", model_file, "test.csv", *flags, cwd=tmp_path)
    assert json.loads(done.stdout)["routing"] == replayed.to_dict()["routing"]
    best = replayed.routing.recommended
    advice = f"--error-rate {best.error_rate:g} --deadline {best.deadline:g}"
    page = (tmp_path / "report.html").read_text()
    assert advice in evaluation_summary(replayed) and advice in page
    assert 'id="thresholds"' in page and 'id="streams"' in page
