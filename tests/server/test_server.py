"""A real server on loopback, started by the command."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from clients import call, metric
from helpers import SPEECH, decode, long_speech, run_cli, serving, write_audio
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

TOKEN = "a long/random=token"
LIMITS = (
    "--max-megabytes",
    3,
    "--max-minutes",
    2,
    "--idle-seconds",
    2,
    "--max-queue",
    4,
    "--max-streams",
    2,
)


@pytest.fixture(scope="module")
def running(model_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with serving(model_file, *LIMITS, ISOGLOSS_CACHE=str(folder), TMPDIR=str(folder)) as (
        address,
        process,
    ):
        yield address, process
    assert not any(path.is_file() for path in folder.rglob("*"))  # nothing was kept


@pytest.fixture
def server(running):
    yield running[0]
    deadline = time.monotonic() + 10
    while metric(running[0], "isogloss_active") and time.monotonic() < deadline:
        time.sleep(0.05)
    assert metric(running[0], "isogloss_active") == 0  # every place was given back


def begun(address, text):
    host, port = address.split(":")
    client = socket.create_connection((host, int(port)), timeout=20)
    client.sendall(text if isinstance(text, bytes) else text.encode())
    return client


def head(address, size):
    return f"POST /identify HTTP/1.1\r\nHost: {address}\r\nContent-Length: {size}\r\n\r\n".encode()


def test_an_upload_gets_the_command_lines_answer(server, model_file):
    flags = ("--only", "english,scottish", "--prior", "english=0.8", "--timeline", "--json")
    expected = json.loads(run_cli("identify", model_file, SPEECH, *flags).stdout) | {"path": None}
    query = "only=english,scottish&prior=english=0.8&timeline=true"
    assert call(server, f"/identify?{query}&id={SPEECH.stem}", SPEECH.read_bytes()) == (
        200,
        expected,
    )
    form = (
        b'--x\r\nContent-Disposition: form-data; name="prior"\r\n\r\nenglish=0.8\r\n'
        b'--x\r\nContent-Disposition: form-data; name="file"; filename="../%s"\r\n'
        b"\r\n%s\r\n--x--\r\n"
    ) % (SPEECH.name.encode(), SPEECH.read_bytes())
    path = "/identify?only=english&only=scottish&timeline=1"
    assert call(server, path, form, Content_Type="multipart/form-data; boundary=x") == (
        200,
        expected,
    )


def test_a_two_sided_call(server, held_out, tmp_path):
    a, b = (decode(held_out[i].path) for i in (0, -1))
    body = write_audio(
        tmp_path / "c.wav", [np.r_[a, 0 * b], np.r_[0 * a, b]], codec="pcm_s16le"
    ).read_bytes()
    counts = ("isogloss_results_total", "isogloss_audio_seconds_total", "isogloss_confidence_count")
    before = [metric(server, name) for name in counts]
    assert "two-sided" in call(server, "/identify", body)[1]["detail"]
    assert [metric(server, name) for name in counts] == before  # it was refused
    assert [side["channel"] for side in call(server, "/identify?channel=auto", body)[1]] == [0, 1]
    assert call(server, "/identify?channel=1", body)[1]["channel"] == 1


def test_descriptions(server, model):
    assert call(server, "/health") == (200, {"status": "ok"})
    described = call(server, "/model")[1]
    assert (described["labels"], described["limits"]["max_queue"]) == (list(model.labels), 4)
    assert "Result" in call(server, "/openapi.json")[1]["components"]["schemas"]
    before = metric(server, "isogloss_results_total")
    call(server, "/identify", SPEECH.read_bytes())
    assert metric(server, "isogloss_results_total") == before + 1


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("", b"", 422, "empty"),
        ("", str(SPEECH).encode(), 422, "not audio"),
        ("", f"ffconcat version 1.0\nfile '{SPEECH}'\n".encode(), 422, "not audio"),
        (f"?path={SPEECH}", b"x", 422, "path: Extra inputs"),
        ("?only=scotish,english", b"x", 422, "Did you mean 'scottish'"),
        ("?prior=english=nan", b"x", 422, "Priors"),
        ("?channel=3", SPEECH.read_bytes(), 422, "no channel 3"),
        ("", bytes(3_000_001), 413, "3 MB"),
        ("", iter([bytes(1_000_000)] * 4), 413, "3 MB"),
    ],
    ids=range(9),
)
def test_refusals(server, path, body, status, message):
    code, reply = call(server, f"/identify{path}", body)
    assert code == status and message in reply["detail"]


def test_long_audio_is_refused_whatever_its_header_says(server, tmp_path):
    data = bytearray(
        write_audio(tmp_path / "x.flac", np.zeros(16_000 * 200), codec="flac").read_bytes()
    )
    assert call(server, "/identify", bytes(data))[0] == 413
    data[22:26] = (16_000).to_bytes(4)
    assert call(server, "/identify", bytes(data))[0] == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_other_sites_are_refused(server, headers):
    assert call(server, "/identify", SPEECH.read_bytes(), **headers)[0] == 403
    assert call(server, "/model", Origin=f"http://{server}")[0] == 200
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://{server}/stream?sample_rate=8000", origin="http://other.example", proxy=None)


def test_a_token(model_file):
    done = run_cli("serve", model_file, "--host", "0.0.0.0")
    assert done.returncode == 2 and "ISOGLOSS_TOKEN" in done.stderr
    with serving(model_file, ISOGLOSS_TOKEN=TOKEN) as (address, _):
        for path, body in (
            ("/model", None),
            ("/metrics", None),
            ("/identify", SPEECH.read_bytes()),
        ):
            assert (
                call(address, path, body)[0]
                == call(address, path, body, Authorization="Bearer é")[0]
                == 401
            )
            assert call(address, path, body, Authorization=f"Bearer {TOKEN}")[0] == 200
        assert call(address, "/health")[0] == 200
        with pytest.raises(InvalidStatus, match="401"):
            connect(f"ws://{address}/stream?sample_rate=8000", proxy=None)


def test_stalled_clients_are_dropped_and_a_full_queue_refuses(server):
    silent, halfway = begun(server, ""), begun(server, "POST /identify HTTP/1.1\r\nHo")
    stalled = [begun(server, head(server, 1000) + b"RIFF") for _ in range(4)]
    while metric(server, "isogloss_active") < 4:
        time.sleep(0.01)
    assert call(server, "/identify", b"x")[0] == 503 and call(server, "/health")[0] == 200
    assert all(client.recv(100).startswith(b"HTTP/1.1 408") for client in stalled)
    assert silent.recv(100) == halfway.recv(100) == b""


def test_under_overload_every_accepted_request_gets_its_own_answer(
    server, running, model, held_out, tmp_path
):
    expected = [model.identify(u.path).probabilities for u in held_out]
    long = write_audio(tmp_path / "long.wav", long_speech(20), codec="pcm_s16le").read_bytes()

    def client(i):
        u = held_out[i % len(held_out)]
        if i % 7 == 0:
            begun(server, head(server, len(long)) + long[: None if i % 2 else 5000]).close()
        if i % 5 == 0:
            assert call(server, "/identify", bytes(range(256)) * 50)[0] in (422, 503)
        code, reply = call(server, f"/identify?id={i}", Path(u.path).read_bytes())
        assert code == 503 or (reply["id"], reply["probabilities"]) == (
            str(i),
            expected[i % len(held_out)],
        )
        assert call(server, "/health")[0] == 200
        return code

    memory = []
    for count in (200, 600):
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(client, range(count))) == {200, 503}
        memory.append(psutil.Process(running[1].pid).memory_info().rss)
    assert memory[1] < 1.15 * memory[0]


def test_a_stream_gives_the_librarys_results(server, model):
    data = (long_speech(4) * 32767).astype("<i2").tobytes()
    stream = model.stream(16_000, only=["american", "english"], error_rate=0.3)
    stream.push(data)
    with connect(
        f"ws://{server}/stream?sample_rate=16000&only=american,english&error_rate=0.3", proxy=None
    ) as client:
        for start in range(0, len(data), 641):
            client.send(data[start : start + 641])
        client.send("end")
        results = list(map(json.loads, client))
    assert len(results) > 4 and results[-1] == stream.finish().to_dict()


def test_a_stream_with_a_backlog_is_not_taken_for_dead(model_file, tmp_path):
    """Its pongs wait behind its audio. Uvicorn's patience is cut from 40 s, to keep this short."""
    (tmp_path / "sitecustomize.py").write_text(
        "import functools, uvicorn\n"
        "hasty = dict(ws_ping_interval=0.1, ws_ping_timeout=0.1)\n"
        "uvicorn.Config = functools.partial(uvicorn.Config, **hasty)"
    )
    data = (long_speech(8)[: 25 * 16_000] * 32767).astype("<i2").tobytes()
    with serving(model_file, PYTHONPATH=str(tmp_path)) as (address, _):
        url = f"ws://{address}/stream?sample_rate=16000"
        with connect(url, proxy=None, max_queue=None) as client:
            for message in [*[data] * 40, "end"]:
                client.send(message)
            assert json.loads(list(client)[-1])["seconds"] == 1000


def test_stream_limits(server):
    url = f"ws://{server}/stream?sample_rate=8000&encoding=mulaw"
    for wrong in (
        "?sample_rate=8",
        "?sample_rate=8000&encoding=mp3",
        "?sample_rate=8000&fallback=x",
    ):
        with pytest.raises(InvalidStatus, match="422"):
            connect(f"ws://{server}/stream{wrong}", proxy=None)
    with connect(f"ws://{server}/stream", proxy=None) as client:  # which might have been Twilio
        client.send(b"\xff" * 160)
        assert "sample_rate" in json.loads(client.recv())["detail"]
        with pytest.raises(ConnectionClosed, match="4422"):
            client.recv()
    with connect(url, proxy=None) as idle, connect(url, proxy=None) as endless:
        with pytest.raises(InvalidStatus, match="503"):
            connect(url, proxy=None)
        endless.send(b"\xff" * 1_000_000)
        for client, code, message in ((endless, 4413, "2 minutes"), (idle, 4408, "stalled")):
            assert message in json.loads(client.recv())["detail"]
            with pytest.raises(ConnectionClosed, match=str(code)):
                client.recv()
    with connect(url, proxy=None) as dropped:
        dropped.send(b"\xff" * 80_000)
        dropped.socket.shutdown(socket.SHUT_RDWR)


def test_stopping_during_a_stalled_upload_prints_no_traceback(model_file):
    with serving(model_file) as (address, process):  # which checks what is printed
        host, port = address.split(":")
        with socket.create_connection((host, int(port))) as client:
            head = f"POST /identify HTTP/1.1\r\nHost: {address}\r\nContent-Length: 9999\r\n\r\nRIFF"
            client.sendall(head.encode())
            time.sleep(0.5)
            process.terminate()
            assert b" 503 " in client.recv(1000)
            process.wait(30)
