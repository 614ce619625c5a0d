"""Deadlines, fallbacks and overturned commitments; and two bare channels in a pipe."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from helpers import command, g711, speech_of, two_sided_call

import isogloss
from isogloss.core.result import Commitment
from isogloss.inference.commitment import CommitmentRule
from isogloss.reports.results import ResultTable

NEVER = 1e-12  # an error rate that no answer meets


@pytest.fixture(scope="module")
def speech(corpus):
    return speech_of(corpus, "synthetic-m23")


def test_at_a_deadline_the_best_answer_is_that_of_all_the_audio_so_far(model, speech):
    unhurried = model.stream(16_000, error_rate=NEVER)
    looks = {unhurried.push(second).seconds for second in speech[:240_000].reshape(15, -1)}
    assert unhurried.finish().committed is None
    deadline = max(set(range(1, 15)) - looks)  # where it would not have looked
    expected = model.identify(speech[: 16_000 * deadline], 16_000)
    stream = model.stream(16_000, error_rate=NEVER, deadline=deadline - 0.5)
    assert stream.push(speech[: 16_000 * deadline - 1]).committed is None
    stream.push(speech[16_000 * deadline - 1 :])
    assert stream.committed == Commitment("scottish", deadline, expected.speech_seconds, "deadline")


def test_a_sure_answer_does_not_wait_for_the_deadline_nor_yield_to_the_fallback(model, speech):
    plain = model.stream(16_000, error_rate=0.3).push(speech).committed
    hurried = model.stream(16_000, error_rate=0.3, deadline=12, fallback="anyone").push(speech)
    assert hurried.committed == plain and plain.reason == "sure" and plain.seconds < 12


@pytest.mark.parametrize(
    ("fallback", "dialect"), [(None, None), ("anyone", "anyone"), ("ENGLISH", "english")]
)
def test_silence_gets_the_fallback_or_nothing_and_speech_overturns_neither(
    model, speech, fallback, dialect
):
    stream = model.stream(16_000, deadline=2, fallback=fallback)
    stream.push(np.r_[np.zeros(32_000), speech[:80_000]])
    assert stream.finish().dialect == "scottish"
    assert stream.committed == Commitment(dialect, 2, 0, "deadline")


def test_a_stream_that_ends_before_its_deadline_commits_then(model, speech):
    stream = model.stream(16_000, error_rate=NEVER, deadline=60)
    assert stream.push(speech[:56_000]).committed is None
    committed = stream.finish().committed
    assert (committed.dialect, committed.seconds, committed.reason) == ("scottish", 3.5, "deadline")


def test_an_uncalibrated_model_is_never_sure_but_meets_its_deadline(model, speech):
    raw = replace(model, options=replace(model.options, calibrate=False))
    assert (
        raw.stream(16_000, error_rate=0.9, deadline=6).push(speech).committed.reason == "deadline"
    )


def test_another_speaker_overturns_a_commitment(model, corpus, speech):
    stream = model.stream(16_000, error_rate=0.3)
    first = stream.push(speech[:96_000]).committed
    assert (first.dialect, first.overturned) == ("scottish", False)
    stream.push(np.tile(speech_of(corpus, "synthetic-m05"), 2))
    final = stream.finish()
    assert final.dialect == "caribbean" and final.committed == replace(first, overturned=True)
    assert "now overturned" in ResultTable(["stream"], model.labels).row(final)


def test_overturned_follows_the_latest_look():
    rule, marks = CommitmentRule(0.05, None, None, calibrated=True), []
    before = isogloss.Result("", None, "ok", committed=Commitment("a", 1, 1))
    for status, order in [("ok", "ba"), ("ok", "ab"), ("unknown", "ab"), ("uncertain", "ab")]:
        look = isogloss.Result("", None, status, None, dict(zip(order, (0.6, 0.4), strict=True)))
        before = rule.apply(look, before)
        marks.append(before.committed.overturned)
    assert marks == [True, False, True, False]


@pytest.mark.parametrize(
    "options",
    [{"deadline": 0}, {"deadline": np.nan}, {"fallback": "x"}, {"deadline": 5, "fallback": " "}],
)
def test_mistakes(model, options):
    with pytest.raises(isogloss.OptionError, match=r"deadline|fallback"):
        model.stream(16_000, **options)


def test_a_pipe_of_two_alaw_channels_with_a_deadline(model, model_file, corpus, tmp_path):
    data, path = g711(tmp_path, two_sided_call(corpus, echo=0.1), "alaw")
    flags = "--live --json --raw alaw --sample-rate 8000 --channels 2 --error-rate 1e-12"
    flags += " --deadline 4 --fallback anyone"
    done = subprocess.run(
        command("identify", model_file, "-", *flags.split()), input=data, capture_output=True
    )
    finals = [json.loads(line) for line in done.stdout.splitlines()][-2:]
    for final, expected in zip(finals, isogloss.identify(model, path), strict=True):
        assert (final["channel"], final["final"]) == (expected.channel, True)
        assert final["probabilities"] == pytest.approx(expected.probabilities, abs=1e-4)
        assert (final["committed"]["dialect"], final["committed"]["seconds"]) == ("anyone", 4)
