import os
from pathlib import Path

import numpy as np
import pytest
from helpers import SPEECH, check_front_end, decode, write_audio, write_whisper
from token_data import write_but

from isogloss import AudioError, Utterance
from isogloss.audio.windows import Analysis
from isogloss.frontends import FRONT_ENDS
from isogloss.frontends.extraction import Clip, extract, fingerprints
from isogloss.frontends.mfcc import Mfcc, MfccOptions
from isogloss.runtime.cache import entries
from isogloss.runtime.workers import Workers
from isogloss.workflows.arguments import running


@pytest.mark.parametrize("name", sorted(FRONT_ENDS.keys() - {"given", "sphinx", "ctc"}))
@pytest.mark.parametrize("rate", [8000, 16_000])
def test_contract(name, rate, tmp_path):
    kind = FRONT_ENDS[name]
    values = {"model": str(write_whisper(tmp_path / "w"))} if name == "encoder" else {}
    values |= {"tokens": str(write_but(tmp_path / "b")), "soft": True} if name == "but" else {}
    check_front_end(kind(kind.options_type.parse(values)), rate)


@pytest.fixture
def computed(monkeypatch, empty_cache):
    """Grows by one for each window that the front end really runs on."""
    calls, original = [], Mfcc.extract
    monkeypatch.setattr(Mfcc, "extract", lambda *args: calls.append(1) or original(*args))
    return calls


def frames_of(path, rate=16_000, window=10, options=None, degradation=(), meanwhile=None, **span):
    front_end = Mfcc(options or MfccOptions())
    with running(Workers(1)) as (cache, workers):
        fingerprint = fingerprints([str(path)], workers)[str(path)]
        if meanwhile:
            meanwhile()
        clip = Clip(Utterance("x", str(path), **span), fingerprint, degradation)
        (result,) = extract(
            [clip], [front_end, Mfcc(front_end.options)], Analysis(rate, window), cache, workers
        )
        if isinstance(result, AudioError):
            raise result
        return np.concatenate([w["frames"] for w in result.entries[front_end.identity].read(cache)])


def test_the_same_sound_is_computed_once_whatever_its_name(tmp_path, computed):
    (tmp_path / "renamed").write_bytes(SPEECH.read_bytes())
    np.testing.assert_array_equal(frames_of(SPEECH), frames_of(tmp_path / "renamed"))
    assert len(computed) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"rate": 8000}, {"window": 3},
        {"options": MfccOptions(mean_norm=False)}, {"start": 0.5}, {"end": 2.0},
        {"channel": 0}, {"degradation": (0, 1)},
    ],
)  # fmt: skip
def test_any_changed_setting_misses(computed, change):
    frames_of(SPEECH)
    computed.clear()
    frames_of(SPEECH, **change)
    assert computed


def test_a_file_changed_under_the_same_size_and_date_misses(tmp_path, computed):
    path = write_audio(tmp_path / "a.wav", decode(SPEECH))
    before, status = frames_of(path), path.stat()
    write_audio(path, decode(SPEECH)[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert not np.array_equal(frames_of(path), before)


def test_a_file_changed_after_hashing_is_not_cached(tmp_path, computed):
    path = write_audio(tmp_path / "a.wav", decode(SPEECH))
    with pytest.raises(AudioError, match="changed while"):
        frames_of(path, meanwhile=lambda: write_audio(path, decode(SPEECH)[:30_000]))
    assert entries() == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-8],
        lambda data: data[:2000] + bytes(len(data) - 2000),
        lambda data: bytes(len(data)),
        lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:],
        lambda data: b"\xff" * len(data),
    ],
)
def test_a_damaged_entry_is_recomputed(computed, damage):
    before = frames_of(SPEECH)
    (path,) = (Path(name) for *_, name in entries())
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(frames_of(SPEECH), before)
    assert len(computed) == 2
