import json
import subprocess
import tracemalloc

import numpy as np
import pytest
from helpers import command, decode, g711, long_speech, run_cli, write_audio

import isogloss
from isogloss.inference.commitment import is_sure


def fed(stream, data, sizes):
    edges, results = np.cumsum(np.resize(sizes, len(data) // min(max(sizes), 100) + 1)), []
    for start, end in zip(np.r_[0, edges], np.r_[edges, len(data)], strict=True):
        if start < len(data):
            results.append(stream.push(data[start:end]))
    return list({id(result): result for result in results}.values()), stream.finish()


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_chunks_leave_no_trace_and_the_end_agrees_with_identify(model, rate, tmp_path):
    samples = (decode(write_audio(tmp_path / "x.wav", long_speech(8)), rate) * 32767).astype("<i2")
    finals = [
        fed(model.stream(rate, timeline=True), data, sizes)[1]
        for data, sizes in (
            (samples, [len(samples)]),
            (samples, [160, 0, 1, 7001]),
            (samples.tobytes(), [333]),
            (samples / 32768, [5000]),
        )
    ]
    assert all(final == finals[0] for final in finals) and finals[0].final
    whole = model.identify(samples, rate, timeline=True)
    assert finals[0].probabilities == pytest.approx(whole.probabilities, abs=1e-5)
    assert (finals[0].seconds, finals[0].speech_seconds, finals[0].shares) == (
        whole.seconds,
        whole.speech_seconds,
        whole.shares,
    )


def test_each_running_result_is_that_of_the_audio_so_far(model):
    samples = long_speech(8)
    running, _ = fed(model.stream(16_000), samples, [1600])
    assert running[0].status == "no_speech" and running[1].seconds == 1 and len(running) > 6
    for result in running[1:]:
        expected = model.identify(samples[: round(16_000 * result.seconds)], 16_000)
        assert result.probabilities == pytest.approx(expected.probabilities) and not result.final


@pytest.mark.parametrize("law", ["mulaw", "alaw"])
def test_g711_is_decoded_as_ffmpeg_does(model, tmp_path, law):
    data, path = g711(tmp_path, long_speech(2), law)
    _, final = fed(model.stream(8000, encoding=law), data, [160])
    assert final.probabilities == pytest.approx(model.identify(path).probabilities, abs=1e-5)


def test_commitments_keep_their_error_rate_and_a_stricter_one_waits(trusting_model, held_out):
    waits = {0.3: [], 0.1: []}
    for speaker in {u.speaker for u in held_out}:
        own = [u for u in held_out if u.speaker == speaker]
        samples = np.concatenate([decode(u.path) for u in own])
        for rate, found in waits.items():
            running, final = fed(trusting_model.stream(16_000, error_rate=rate), samples, [16_000])
            assert {result.committed for result in running} <= {None, final.committed}
            found.append((final.committed or final).seconds)
            assert final.committed is None or final.committed.dialect == own[0].dialect
    assert all(np.less_equal(*waits.values())) and np.mean(waits[0.3]) < 6


@pytest.mark.parametrize(("other", "sure"), [(None, True), (0.03, True), (0.06, False)])
def test_a_commitment_counts_the_chance_of_another_dialect(other, sure):
    result = isogloss.Result("", None, "ok", "a", {"a": 0.999, "b": 0.001}, other=other)
    assert is_sure(result, result, 0.05) is sure


def test_mistakes(model):
    stream = model.stream(16_000)
    with pytest.raises(isogloss.AudioError, match="one channel"):
        stream.push(np.zeros((100, 2)))
    assert stream.push(np.full(20_000, np.nan)).status == stream.finish().status == "no_speech"
    with pytest.raises(isogloss.IsoglossError, match="finished"):
        stream.push([0.0])
    with pytest.raises(isogloss.OptionError):
        model.stream(16_000, error_rate=5)
    with pytest.raises(isogloss.AudioError, match="sample rate"):
        model.stream(16)


def test_a_long_stream_takes_no_more_memory(model):
    stream, samples, peaks = model.stream(16_000), long_speech(8), []
    tracemalloc.start()
    for repeats in (3, 20):
        for _ in range(repeats):
            stream.push(samples)
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("name", "codec"), [("x.wav", "pcm_s16le"), ("x.mp3", "mp3"), ("x.m4a", "aac")]
)
def test_a_pipe_gives_what_its_file_does(model, model_file, tmp_path, name, codec):
    path = write_audio(tmp_path / name, long_speech(30 if name == "x.m4a" else 3), codec=codec)

    def piped(*flags):
        done = subprocess.run(
            command("identify", model_file, "-", "--json", *flags),
            input=path.read_bytes(),
            capture_output=True,
        )
        return [json.loads(line) for line in done.stdout.splitlines()]

    expected = model.identify(path)
    assert [result["probabilities"] for result in piped()] == [expected.probabilities]
    live = piped("--live")[-1]
    assert (
        "as it arrives" in live["message"]
        if name == "x.m4a"
        else live["dialect"] == expected.dialect and live["final"]
    )


@pytest.mark.parametrize("raw", [True, False])
def test_a_live_pipe_answers_before_it_ends(model_file, tmp_path, raw):
    data = write_audio(tmp_path / "x.wav", long_speech(8), codec="pcm_s16le").read_bytes()
    flags = ("--raw", "pcm16", "--sample-rate", 16_000) * raw
    with subprocess.Popen(
        command("identify", model_file, "-", "--live", "--json", *flags),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdin.write(data[: 4 * 32_000])
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["final"] is False
        rest, _ = process.communicate(data[4 * 32_000 :])
    assert json.loads(rest.splitlines()[-1])["final"] and process.returncode == 0


def test_an_empty_or_textual_pipe_is_an_error(model_file):
    for text, flags in (("", ()), ("hello", ()), ("hello", ("--live",))):
        done = run_cli("identify", model_file, "-", "--json", *flags, input=text)
        assert done.returncode == 2 and json.loads(done.stdout)["status"] == "error"


def test_a_busy_stream_looks_less_often_and_keeps_its_answers_and_its_deadline(model):
    samples = long_speech(12)[: 40 * 16_000]

    def looks(busy):
        stream = model.stream(16_000, error_rate=1e-12, deadline=17)
        results = [stream.push(second, busy=busy) for second in np.split(samples, 40)]
        return {x.seconds: x for x in results}, stream.finish()

    (usual, end), (few, busy_end) = looks(False), looks(True)
    assert 4 <= len(few) <= len(usual) / 2
    assert busy_end == end and end.committed.seconds == 17
    for seconds, result in few.items():
        expected = model.identify(samples[: round(seconds * 16_000)], 16_000)
        assert result.probabilities == pytest.approx(expected.probabilities)
