"""Calls on a real server: Twilio's protocol and signature, two channels, and drift."""

import asyncio
import base64
import json
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clients import call, metric
from helpers import ROOT, SPEECH, g711, serving, speech_of, two_sided_call
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import isogloss
from isogloss.server import serve
from isogloss.server.calls import Calls

TOKEN = {"Authorization": "Bearer ours"}
AUTH_TOKEN, PUBLIC_URL = "an auth token", "wss://calls.example/accents/stream"
# From RequestValidator(AUTH_TOKEN).compute_signature(url, {}) in Twilio's own library, 9.13.
SIGNED = {"X-Twilio-Signature": "4lIcMqH1U0Y0Dey4/7U9U6YeoXw="}
WITH_A_SLASH, WITH_THE_PORT = "5APYmrLIiO8m6HdMRK427DAujPw=", "Bc9fg5acGjAkuG3Po0Z43C/ym0Y="
FOR_LOCALHOST, BY_ANOTHER_ACCOUNT = "g58BsStDSQ086fBrAgp0ZjmCE+M=", "Da8LicOU/wQfpukb6IE2Cs6HUfc="


@pytest.fixture(scope="module")
def phone_model(model):
    """One that takes telephone speech for usual, as it would after `adapt`."""
    gate = model.gate
    return replace(model, gate=replace(gate, intercept=gate.intercept + 50 * gate.spread))


@pytest.fixture(scope="module")
def running(phone_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "phone.isogloss"
    phone_model.save(path)
    secrets = {"ISOGLOSS_TOKEN": "ours", "ISOGLOSS_TWILIO_TOKEN": AUTH_TOKEN}
    with serving(path, "--twilio-url", PUBLIC_URL, "--idle-seconds", 2, **secrets) as (address, _):
        yield address


@pytest.fixture
def server(running):
    yield running
    deadline = time.monotonic() + 10
    while metric(running, "isogloss_active", **TOKEN):  # every place is given back
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def caller(corpus, tmp_path_factory):
    speech = speech_of(corpus, "synthetic-m23")[: 8 * 16_000]
    return g711(tmp_path_factory.mktemp("caller"), speech)[0]


def frames(sid, tracks, stop=True, **parameters):
    """A call as Twilio's documentation has it. A track sends no packet that is all silence."""
    start = {
        "accountSid": "AC1",
        "streamSid": "MZ1",
        "callSid": sid,
        "tracks": list(tracks),
        "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
        "customParameters": {name: str(value) for name, value in parameters.items()},
    }
    events, length = [("start", start)], max(map(len, tracks.values()))
    for at in range(0, length, 160):
        for track, data in tracks.items():
            packet = data[at : at + 160]
            if packet.strip(b"\xff") or at + 160 >= length:
                media = {"track": track, "chunk": str(at // 160 + 1), "timestamp": str(at // 8)}
                events.append(("media", media | {"payload": base64.b64encode(packet).decode()}))
    events.insert(3, ("dtmf", {"track": "inbound_track", "digit": "1"}))
    events.insert(5, ("mark", {"name": "greeting"}))
    events += [("stop", {"accountSid": "AC1", "callSid": sid})] * stop
    yield json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"})
    for number, (event, body) in enumerate(events, 1):
        yield json.dumps(
            {"event": event, "sequenceNumber": str(number), event: body, "streamSid": "MZ1"}
        )


def play(url, messages, headers=SIGNED, **options):
    """Send until the server closes. Gives what it sent, and its closing code."""
    replies = []
    with connect(url, additional_headers=headers, proxy=None, max_queue=None, **options) as client:
        try:
            for message in messages:
                client.send(message)
        except ConnectionClosed:
            pass
        try:
            while True:
                replies.append(json.loads(client.recv(30)))
        except ConnectionClosed as closed:
            return replies, closed.rcvd.code


def answer(server, sid, query=""):
    code, reply = call(server, f"/calls/{sid}?{query}", **TOKEN)
    assert code == 200, reply
    return reply


def from_library(model, data, name, encoding="mulaw", **options):
    stream = model.stream(8000, encoding=encoding, **options)
    stream.push(data)
    return json.loads(json.dumps(replace(stream.finish(), id=name).to_dict()))


@pytest.mark.parametrize("speaker", ["m05", "m16", "f07"])
def test_a_recorded_call_gives_the_librarys_answer(server, phone_model, corpus, tmp_path, speaker):
    data, path = g711(tmp_path, speech_of(corpus, f"synthetic-{speaker}"))
    messages = frames(speaker, {"inbound": data}, error_rate=0.3, deadline=6, prior="english=0.1")
    assert play(f"ws://{server}/stream", messages) == ([], 1000)  # Twilio is sent nothing
    found, prior = answer(server, speaker), {"english": 0.1}
    assert found == from_library(
        phone_model, data, speaker, error_rate=0.3, deadline=6, prior=prior
    )
    whole = phone_model.identify(path, prior=prior)
    assert found["probabilities"] == pytest.approx(whole.probabilities, abs=1e-4)
    assert found["committed"]["seconds"] <= 6


@pytest.mark.parametrize("echo", [0, 0.2])
def test_both_tracks_are_aligned_and_lose_each_others_echo(
    server, phone_model, corpus, tmp_path, echo
):
    data, path = g711(tmp_path, two_sided_call(corpus, echo))
    tracks = {"outbound": data[1::2], "inbound": data[::2]}
    play(f"ws://{server}/stream", frames("both", tracks))
    for side, track in enumerate(["inbound", "outbound"]):
        found = answer(server, "both", f"track={track}")
        assert found == from_library(phone_model, data, "both", side=side)
        whole = phone_model.identify(path, channel=side)
        assert found["probabilities"] == pytest.approx(whole.probabilities, abs=1e-4)
        if echo:
            alone = from_library(phone_model, tracks[track], "")
            assert found["speech_seconds"] < alone["speech_seconds"] - 2
    play(f"ws://{server}/stream", frames("both", tracks, side=0))
    assert answer(server, "both")["channel"] == 0
    assert call(server, "/calls/both?track=outbound", **TOKEN)[0] == 404


def test_a_router_can_wait_for_the_commitment_from_before_the_stream_starts(server, caller):
    assert call(server, "/calls/soon?wait=0.05", **TOKEN)[0] == 404
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(answer, server, "soon", "wait=30")
        while not metric(server, 'isogloss_active{kind="wait"}', **TOKEN):
            time.sleep(0.01)
        options = {"error_rate": 1e-12, "deadline": 3, "fallback": "anyone"}
        with connect(f"ws://{server}/stream", additional_headers=SIGNED, proxy=None) as client:
            for message in frames("soon", {"inbound": caller}, stop=False, **options):
                client.send(message)
            found = waiting.result()
    assert found["final"] is False  # the call went on
    assert [found["committed"][key] for key in ("dialect", "seconds", "reason")] == [
        "anyone",
        3,
        "deadline",
    ]


def test_until_committed_closes_the_stream_so_that_the_twiml_goes_on(server, caller):
    messages = frames("brief", {"inbound": caller}, stop=False, deadline=3, until="committed")
    assert play(f"ws://{server}/stream", messages) == ([], 1000)
    found = answer(server, "brief")
    assert found["final"] and found["committed"]["seconds"] == found["seconds"] <= 3


def test_a_stream_that_breaks_off_or_stalls_still_has_its_answer(server, caller):
    with connect(f"ws://{server}/stream", additional_headers=SIGNED, proxy=None) as client:
        for message in frames("gone", {"inbound": caller}, False, deadline=60, error_rate=1e-12):
            client.send(message)
    found = answer(server, "gone", "wait=30")
    assert (found["final"], found["committed"]["seconds"]) == (True, 8)
    counted = metric(server, "isogloss_results_total", **TOKEN)
    messages = frames("stalled", {"inbound": caller}, stop=False, deadline=60)
    assert play(f"ws://{server}/stream", messages) == ([], 4408)
    found = answer(server, "stalled")
    assert found["final"] and found["committed"] and "stalled" in found["notes"][0]
    assert metric(server, "isogloss_results_total", **TOKEN) == counted


def test_a_client_with_our_token_gets_results_and_may_use_the_query(server, caller):
    url = f"ws://{server}/stream?sample_rate=16000&only=english,scottish&deadline=2"
    replies, _ = play(url, frames("relayed", {"inbound": caller}, dedline=1), TOKEN)
    assert len(replies) > 2 and replies[-1] == answer(server, "relayed")
    assert sorted(replies[-1]["probabilities"]) == ["english", "scottish"]
    assert (replies[-1]["seconds"], replies[-1]["committed"]["seconds"]) == (8, 2)
    assert replies[-1]["notes"] == ["ignored the parameters dedline"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"only": "scotish,english"}, "Did you mean 'scottish'"),
        ({"deadline": "soon"}, "deadline"),
        ({"side": 1}, "both_tracks"),
    ],
)
def test_a_wrong_parameter_is_told_to_whoever_asks_for_the_answer(server, parameters, message):
    messages = frames("wrong", {"inbound": bytes(160)}, **parameters)
    assert play(f"ws://{server}/stream", messages) == ([], 4422)
    found = answer(server, "wrong", "wait=30")
    assert found["status"] == "error" and message in found["message"]


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ('"event": "media"', '"event', 4400, "Invalid JSON"),
        ('"payload": "', '"payload": "A', 4400, "payload"),
        ('"track": "inbound"', '"track": "outbound"', 4400, "did not announce"),
        ('"timestamp": "0"', '"timestamp": "999999999"', 4422, "timestamp"),
        ("audio/x-mulaw", "audio/opus", 4400, "encoding"),
        ('"start": ', '"begin": ', 4400, "begins with"),
    ],
)
def test_damaged_messages_are_refused(server, old, new, code, message):
    messages = (x.replace(old, new) for x in frames("damaged", {"inbound": bytes(150)}))
    replies, closed = play(f"ws://{server}/stream", messages, TOKEN)
    assert closed == code and message in replies[-1]["detail"]


def test_the_signature_opens_a_twilio_stream_and_nothing_else(server):
    def opens(signature, path="/stream"):
        host, port = server.split(":")
        with socket.create_connection((host, int(port))) as line:
            try:  # to the name that FOR_LOCALHOST was made for
                messages = frames("signed", {"inbound": bytes(160)})
                headers = {"X-Twilio-Signature": signature}
                return play(f"ws://localhost{path}", messages, headers, sock=line)[1] == 1000
            except InvalidStatus as refused:
                assert refused.response.status_code == 401
                return False

    right = SIGNED["X-Twilio-Signature"]
    assert opens(right) and opens(WITH_A_SLASH) and opens(WITH_THE_PORT)
    assert not any(map(opens, [FOR_LOCALHOST, BY_ANOTHER_ACCOUNT, "", "é"]))
    assert not opens(right, "/stream?sample_rate=8000")
    assert play(f"ws://{server}/stream", [bytes(160)]) == ([], 4400)
    for path in ("/calls/signed", "/model", "/metrics", "/stream"):
        assert call(server, path, **SIGNED)[0] == 401
    described = json.dumps(call(server, "/model", **TOKEN))
    assert AUTH_TOKEN not in described and PUBLIC_URL not in described


def test_through_a_tls_proxy(server, phone_model, caller, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=proxy"
    request += " -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)

    async def copy(reader, writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.close()

    async def proxy(listener):
        """For one connection. Like a real one, it takes its prefix off the path."""
        arrived = asyncio.Queue()
        await asyncio.start_server(
            lambda *ends: arrived.put_nowait(ends), sock=listener, ssl=context
        )
        reader, writer = await arrived.get()
        back, onward = await asyncio.open_connection(*server.split(":"))
        onward.write((await reader.readline()).replace(b"/accents", b""))
        await asyncio.gather(copy(reader, onward), copy(back, writer))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"wss://127.0.0.1:{listener.getsockname()[1]}/accents/stream"
        thread = threading.Thread(target=asyncio.run, args=[proxy(listener)], daemon=True)
        thread.start()
        trusting = ssl.create_default_context(cafile=certificate)
        assert play(url, frames("tls", {"inbound": caller}), ssl=trusting) == ([], 1000)
        thread.join(10)
    assert answer(server, "tls") == from_library(phone_model, caller, "tls")


@pytest.mark.parametrize(
    ("token", "twilio_token", "url", "message"),
    [
        ("ours", AUTH_TOKEN, None, "go together"),
        ("ours", None, PUBLIC_URL, "go together"),
        ("ours", AUTH_TOKEN, "https://calls.example/stream", "wss://"),
        ("ours", AUTH_TOKEN, f"{PUBLIC_URL}?deadline=5", "without a query"),
        (None, AUTH_TOKEN, PUBLIC_URL, "ISOGLOSS_TOKEN"),
    ],
)
def test_half_a_twilio_setup_is_refused(model, token, twilio_token, url, message):
    with pytest.raises(isogloss.OptionError, match=message):
        serve(model, token, twilio_token, twilio_url=url, port=0)


def test_ended_calls_are_forgotten_by_age_and_by_number_and_open_ones_never():
    result = isogloss.Result("", None, "no_speech")

    async def run():
        calls = Calls(keep_seconds=0.05, most_ended=2)

        def known():
            return [name for name in "abcd" if calls.latest(name, "inbound")]

        for name in "abc":
            with calls.answering(name, ["inbound"]) as answers:
                answers.update({"inbound": result})
        assert known() == ["b", "c"]
        with calls.answering("c", ["inbound"]) as answers:  # a second stream of that call
            answers.update({"inbound": result})
            await asyncio.sleep(0.1)
            assert known() == ["c"]
        await asyncio.sleep(0.1)
        assert known() == []

    with ThreadPoolExecutor() as pool:  # a browser's event loop may be running on this thread
        pool.submit(asyncio.run, run()).result()


def test_two_alaw_channels_on_one_socket(server, phone_model, corpus, tmp_path):
    data, _ = g711(tmp_path, two_sided_call(corpus, echo=0.1), "alaw")
    url = f"ws://{server}/stream?sample_rate=8000&encoding=alaw&channels=2&deadline=5"
    chunks = [data[at : at + 3333] for at in range(0, len(data), 3333)]
    replies, _ = play(url, [*chunks, "end"], TOKEN)
    assert replies[-2:] == [
        from_library(phone_model, data, "stream", "alaw", side=side, deadline=5) for side in (0, 1)
    ]
    assert {reply["channel"] for reply in replies[:-2]} == {0, 1}


def test_the_histograms_count_each_result_in_the_buckets_that_the_model_has(
    server, phone_model, held_out
):
    def buckets():
        families = text_string_to_metric_families(call(server, "/metrics", **TOKEN)[1])
        samples = (sample for family in families for sample in family.samples)
        return {(x.name, x.labels["le"]): x.value for x in samples if "le" in x.labels}

    some, before = held_out.utterances[::4], buckets()
    for utterance in some:
        call(server, "/identify", Path(utterance.path).read_bytes(), **TOKEN)
    after, results = buckets(), list(isogloss.identify(phone_model, some))
    expected = {
        "confidence": [max(x.probabilities.values()) * (1 - x.other) for x in results],
        "novelty": [x.novelty for x in results],
        "other": [x.other for x in results],
    }
    usual = call(server, "/model", **TOKEN)[1]["usual"]
    assert usual.keys() == expected.keys()
    for name, values in expected.items():
        for edge in [*usual[name]["buckets"], "+Inf"]:
            key = f"isogloss_{name}_bucket", edge
            assert after[key] - before[key] == np.sum(np.array(values) <= float(edge))


def test_the_usual_values_are_those_of_unheard_speakers_and_follow_adapting(
    model, training, held_out
):
    heard = np.mean([x.novelty for x in isogloss.identify(model, training.utterances[::4])])
    usual = model.record.usual["novelty"]
    assert usual.recordings == len(training) and heard < usual.mean
    assert usual.median == pytest.approx(0, abs=0.01)
    old = isogloss.load_model(ROOT / "tests/golden/v2-acoustic.isogloss")
    assert old.record.usual is None and old.identify(SPEECH).confidence > 0
    some = held_out.utterances[::4]
    adapted = isogloss.adapt(model, some)
    results = list(isogloss.identify(adapted, some))
    for name, found in adapted.record.usual.items():
        values = np.array([getattr(result, name) for result in results])
        assert (found.mean, found.median) == pytest.approx(
            (values.mean(), np.median(values)), abs=1e-3
        )
