"""What each interface says of a recording with two people."""

import json
import subprocess
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from helpers import (
    QUICK,
    command,
    run_cli,
    serving,
    speech_of,
    take_turns,
    write_audio,
    write_manifest,
)
from layouts import write_lines

import isogloss
from isogloss.core.utterance import Interval
from isogloss.corpus.textgrid import parse_textgrid
from isogloss.reports.export import write_textgrid
from isogloss.reports.summaries import adaptation_summary, evaluation_summary, model_summary


def someone(corpus, dialect, place=0):
    return speech_of(corpus, sorted({u.speaker for u in corpus if u.dialect == dialect})[place])


@pytest.fixture(scope="module")
def interview(held_out, tmp_path_factory):
    samples, is_main = take_turns(someone(held_out, "scottish"), someone(held_out, "caribbean", -1))
    return write_audio(tmp_path_factory.mktemp("talk") / "talk.wav", samples), samples, is_main


@pytest.fixture(scope="module")
def encoder_file(encoder_model, tmp_path_factory):
    encoder_model.save(path := tmp_path_factory.mktemp("model") / "m.isogloss")
    return path


def turns_of(is_main):
    edges = np.r_[0, np.flatnonzero(np.diff(is_main)) + 1, len(is_main)] / 16_000
    spans = list(zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True))
    return {"Ann": spans[::2], "Interviewer": spans[1::2]}


def test_the_answer_is_the_main_voices_and_all_are_listed(encoder_model, interview):
    path, samples, is_main = interview
    result, alone = encoder_model.identify(path), encoder_model.identify(samples[is_main], 16_000)
    assert [(x.speaker, x.dialect) for x in result.voices] == [
        ("voice1", "scottish"),
        ("voice2", "caribbean"),
    ]
    assert result.probabilities == pytest.approx(alone.probabilities, abs=0.05)
    assert result.speech_seconds == pytest.approx(alone.speech_seconds, abs=0.7)
    assert "voices" not in alone.to_dict() and result.speaker is None
    rows = list(isogloss.identify(encoder_model, path, voices="each"))
    assert [(x.speaker, x.probabilities, x.voices) for x in rows] == [
        (x.speaker, x.probabilities, None) for x in result.voices
    ]
    mixed = encoder_model.identify(path, voices="mix")
    assert mixed.voices is None
    assert mixed.speech_seconds == pytest.approx(sum(x.speech_seconds for x in rows), abs=0.1)


def test_the_timeline_follows_the_turns(encoder_model, encoder_file, interview, tmp_path):
    path, _, is_main = interview
    turns = sorted(span for own in turns_of(is_main).values() for span in own)
    timeline = encoder_model.identify(path, timeline=True).timeline
    np.testing.assert_allclose([(x.start, x.end) for x in timeline], turns, atol=0.6)
    assert [x.speaker for x in timeline] == ["voice1", "voice2"] * (len(turns) // 2)
    done = run_cli("identify", encoder_file, path, "--timeline-files", tmp_path / "out")
    assert "[voice1 of 2]" in done.stdout and "\n  voice2  " in done.stdout
    tiers = parse_textgrid((tmp_path / "out" / "talk.TextGrid").read_text())
    assert [name for name, _ in tiers] == ["dialect of voice1", "dialect of voice2"]


def test_live_audio_finds_the_same_voices(encoder_model, interview):
    samples, stream = np.tile(interview[1], 7), encoder_model.stream(16_000)
    running = [stream.push(second) for second in np.array_split(samples, len(samples) // 9000)]
    for result in (running[len(running) // 5], stream.finish()):
        expected = encoder_model.identify(samples[: round(16_000 * result.seconds)], 16_000)
        assert result.voices == expected.voices and len(result.voices) == 2
    assert stream.committed.dialect == "scottish"


@pytest.mark.parametrize("form", ["rttm", "tiers", "one tier", "folder"])
def test_turns_overrule_the_detector_in_any_form(model, interview, tmp_path, form):
    path, samples, is_main = interview
    turns, grid = turns_of(is_main), tmp_path / "talk.TextGrid"
    rows = sorted(Interval(*span, name) for name, own in turns.items() for span in own)
    lines = [f"SPEAKER talk 1 {a} {b - a} <NA> <NA> {x} <NA> <NA>" for a, b, x in rows]
    tiers = {name: [Interval(*span, "words") for span in own] for name, own in turns.items()}
    write_textgrid(grid, {"Speaker": rows} if form == "one tier" else tiers)
    given = {"rttm": write_lines(tmp_path / "t.txt", lines), "folder": tmp_path}.get(form, grid)
    ann, other = isogloss.identify(model, path, turns=given)
    assert (ann.speaker, other.speaker) == ("Ann", "Interviewer")
    assert ann.probabilities == pytest.approx(
        model.identify(samples[is_main], 16_000).probabilities
    )
    (main,) = isogloss.identify(model, path, turns=given, voices="main")
    assert [(x.speaker, x.probabilities) for x in main.voices] == [
        (x.speaker, x.probabilities) for x in (ann, other)
    ]


def test_what_cannot_be_done_is_refused(model, encoder_model, interview, training):
    assert (model.analysis.detector, encoder_model.analysis.detector) == ("energy", "neural")
    for call, message in (
        (lambda: model.identify(interview[0], voices="main"), "--detector neural"),
        (lambda: encoder_model.identify(interview[0], voices="each"), "isogloss.identify"),
        (lambda: encoder_model.identify(interview[0], voices="all"), "voices=all"),
        (lambda: encoder_model.stream(8000, voices="each"), "main voice"),
        (lambda: encoder_model.stream(8000, side=2), "0 or 1"),
        (lambda: isogloss.train(training, QUICK, voices="each"), "main or mix"),
        (lambda: isogloss.train(training, QUICK, voices="main", detector="energy"), "cannot find"),
        (lambda: isogloss.train(training, QUICK, voices="mix", turns="a.rttm"), "Choose one"),
    ):
        with pytest.raises(isogloss.OptionError, match=message):
            call()


@pytest.fixture(scope="module")
def towns(corpus, tiny, tmp_path_factory):
    """One dialect split in two, each half with an interviewer of its own; and the turns."""
    folder, rows, lines = tmp_path_factory.mktemp("towns"), [], []
    interviewers = someone(corpus, "caribbean"), someone(corpus, "scottish", -1)
    for i in range(12):
        questions = np.roll(interviewers[i % 2], -15_000 * i)
        samples, is_main = take_turns(someone(corpus, "american", i), questions)
        path = write_audio(folder / f"r{i}.wav", samples)
        rows.append(isogloss.Utterance(f"r{i}", str(path), f"town{i % 2}", f"s{i}"))
        for name, own in turns_of(is_main).items():
            lines += [f"SPEAKER r{i} 1 {a} {b - a} <NA> <NA> {name} <NA> <NA>" for a, b in own]
    return rows, write_lines(folder / "turns.rttm", lines)


def test_training_leaves_out_the_interviewer_and_says_so(towns):
    rows, turns = towns

    def trained(**options):
        return isogloss.train(rows, "gmm-svm:mixtures=16,augment=1", audit=False, **options)

    def seconds(model):
        return sum(own.speech_seconds for own in model.record.dialects.values())

    mixed, found, given = trained(), trained(voices="main"), trained(turns=turns)
    accuracy = [x.record.held_out.metrics["balanced_accuracy"].value for x in (mixed, found, given)]
    assert accuracy[0] > 0.8 and max(accuracy[1:]) < 0.7
    assert seconds(found) == pytest.approx(seconds(given), rel=0.1)
    assert found.record.left_out.other_voices == pytest.approx(
        seconds(mixed) - seconds(given), rel=0.2
    )
    assert "s of other voices (1" in model_summary(found)


def test_evaluate_and_adapt_use_the_main_voice(encoder_model, held_out, tmp_path):
    rows = []
    for i, dialect in enumerate(["american", "english", "scottish"] * 2):
        samples, _ = take_turns(
            someone(held_out, dialect, i // 3), someone(held_out, "caribbean", -1 - i % 3)
        )
        rows.append(
            isogloss.Utterance(
                f"{i}", str(write_audio(tmp_path / f"{i}.wav", samples)), dialect, f"n{i}"
            )
        )
    evaluation = isogloss.evaluate(encoder_model, rows)
    answers = {x.id: x.probabilities for x in isogloss.identify(encoder_model, rows)}
    for name, logs in zip(evaluation.scores.ids, evaluation.scores.matrix, strict=True):
        expected = [answers[name][label] for label in encoder_model.labels]
        np.testing.assert_allclose(np.exp(logs) / np.exp(logs).sum(), expected, atol=1e-4)
    assert evaluation.accuracy == 1 and "of other voices" in evaluation_summary(evaluation)
    pieces = isogloss.evaluate(encoder_model, rows, cut=3)
    assert pieces.accuracy > 0.9 and pieces.figures.recordings >= 15
    adapted = isogloss.adapt(encoder_model, rows).record.adaptations[0]
    assert "of other voices" in adaptation_summary(adapted)


def test_the_audit_names_the_interviewers(towns, tmp_path):
    done = run_cli("audit", write_manifest(tmp_path / "m.csv", towns[0]), "--json")
    check = json.loads(done.stdout)["recurring_voice"]
    assert check["verdict"] == "problem"
    assert [item.split(":")[0] for item in check["items"]] == ["town0", "town1"]
    assert isogloss.audit(towns[0], detector="energy")["recurring_voice"].verdict == "untestable"


def test_the_server_and_its_page_tell_of_every_voice(encoder_model, encoder_file, interview, page):
    path, expected = interview[0], encoder_model.identify(interview[0])
    with serving(encoder_file) as (address, _):
        url = f"http://{address}"
        upload = Request(
            f"{url}/identify?voices=each", path.read_bytes(), {"Content-Type": "audio/wav"}
        )
        rows = json.load(build_opener(ProxyHandler({})).open(upload))
        assert [x["probabilities"] for x in rows] == [x.probabilities for x in expected.voices]
        page.goto(url)
        page.set_input_files("input[type=file]", path)
        for dialect in ("scottish", "caribbean"):
            page.get_by_role("heading", name=dialect).wait_for()


def test_a_side_is_judged_without_the_others_echo(encoder_model, encoder_file, interview, tmp_path):
    _, samples, is_main = interview
    agent = samples * is_main  # who speaks more, so that even the echo outlasts the caller
    caller = samples * ~is_main + np.random.default_rng(0).normal(0, 1e-4, len(samples))
    call = np.c_[agent, caller + 0.1 * np.pad(agent, (3200, 0))[: len(agent)]].astype(np.float32)
    path, alone = write_audio(tmp_path / "c.wav", call.T), encoder_model.identify(caller, 16_000)
    assert encoder_model.identify(call[:, 1], 16_000).dialect == "scottish" != alone.dialect
    stream = encoder_model.stream(16_000, side=1)
    data = (call * 32767).astype("<i2").tobytes()
    for first in range(0, len(data), 999):
        stream.push(data[first : first + 999])
    answers = [
        x.to_dict() for x in (list(isogloss.identify(encoder_model, path))[1], stream.finish())
    ]
    for flags in ((), ("--live",)):
        piped = subprocess.run(
            command("identify", encoder_file, "-", "--json", *flags),
            input=path.read_bytes(),
            capture_output=True,
        )
        answers.append(json.loads(piped.stdout.splitlines()[-1]))
    for answer in answers:
        assert answer["channel"] == 1 and "voices" not in answer
        assert answer["probabilities"] == pytest.approx(alone.probabilities, abs=0.05)
