"""The server on loopback: uploads beside the library, and how many live streams keep up."""

import asyncio
import http.client
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import DEMO, RATE, best_time, speech, write_clips
from websockets.asyncio.client import connect

import isogloss

_CALL_SECONDS, _LATE_SECONDS = 30, 2.0


def _upload(address: str, path: Path) -> float:
    start, connection = time.perf_counter(), http.client.HTTPConnection(address)
    connection.request("POST", "/identify", path.read_bytes())
    assert connection.getresponse().status == 200
    connection.close()
    return time.perf_counter() - start


async def _call(address: str, data: bytes, delay: float) -> list[float]:
    """Sends 20 ms at a time, in real time. Returns how long after its audio each result came."""
    await asyncio.sleep(delay)
    url = f"ws://{address}/stream?sample_rate={RATE}"
    async with connect(url, proxy=None, ping_timeout=None) as socket:
        start, size = time.perf_counter(), 2 * RATE // 50

        async def talk() -> None:
            for i in range(len(data) // size):
                await asyncio.sleep(start + (i + 1) / 50 - time.perf_counter())
                await socket.send(data[i * size :][:size])
            await socket.send("end")

        talking = asyncio.create_task(talk())
        lags = [time.perf_counter() - start - json.loads(x)["seconds"] async for x in socket]
        await talking
    return lags


async def _calls(address: str, count: int) -> list[list[float]]:
    """New calls keep arriving, as at a switchboard: `count` are in progress in the middle."""
    sounds = (speech(count * _CALL_SECONDS) * 32767).astype("<i2").reshape(count, -1)
    delays = np.arange(round(1.5 * count)) * _CALL_SECONDS / count
    calls = (_call(address, sounds[i % count].tobytes(), delay) for i, delay in enumerate(delays))
    return await asyncio.gather(*calls)


def server(folder: Path, model: Path | None = None) -> None:
    if model is None:
        isogloss.train(DEMO, window=10).save(model := folder / "model")
    loaded, clips = isogloss.load_model(model), write_clips(folder, 200)
    list(isogloss.identify(loaded, clips[:4]))
    library = best_time(lambda: list(isogloss.identify(loaded, clips)), 1, warm=False)
    command = [
        sys.executable,
        "-m",
        "isogloss",
        "serve",
        model,
        "--port",
        "0",
        "--max-streams",
        "200",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split("//")[1].strip()
            for clients, some in ((1, clips[:50]), (4, clips)):
                start = time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    waits = list(pool.map(lambda path: _upload(address, path), some))
                rate = len(some) / (time.perf_counter() - start)
                median, slowest = 1000 * np.quantile(waits, [0.5, 0.99])
                print(
                    f"{clients} clients, 10 s uploads: {rate:.1f} a second, "
                    f"{rate * library / len(clips):.0%} of the library; "
                    f"median {median:.0f} ms, 99th percentile {slowest:.0f} ms",
                    flush=True,
                )
            for count in (8, 16, 24, 36, 48, 60, 80, 128):
                lags = asyncio.run(_calls(address, count))
                lag, each = np.quantile(np.concatenate(lags), 0.99), np.mean([*map(len, lags)])
                print(
                    f"{count} live calls of {_CALL_SECONDS} s: {each:.1f} results each, "
                    f"99% within {lag:.1f} s",
                    flush=True,
                )
                if lag > _LATE_SECONDS:
                    break
        finally:
            process.terminate()
