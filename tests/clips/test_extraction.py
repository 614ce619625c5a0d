import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import SPEECH, decode, write_audio

from isogloss import AudioError, Utterance
from isogloss.audio.windows import Analysis
from isogloss.clips.clip_set import ClipSet
from isogloss.clips.extraction import extract
from isogloss.frontends.mfcc import Mfcc, MfccOptions
from isogloss.frontends.sources import Sources
from isogloss.runtime.cache import entries
from isogloss.runtime.run import start_run
from isogloss.runtime.workers import Workers


@pytest.fixture
def computed(monkeypatch, empty_cache):
    """Grows by one for each window that the front end really runs on."""
    calls, original = [], Mfcc.extract
    monkeypatch.setattr(Mfcc, "extract", lambda *args: calls.append(1) or original(*args))
    return calls


def frames_of(path, rate=16_000, window=10, options=None, degradation=(), meanwhile=None, **span):
    front_end = Mfcc(options or MfccOptions())
    sources = Sources.of([front_end, Mfcc(front_end.options)])
    with start_run(Workers(1)) as run:
        utterance = Utterance("x", str(path), **span)
        (clip,) = ClipSet.open([utterance], sources, run, need_labels=False).clips
        if meanwhile:
            meanwhile()
        clip = replace(clip, utterance=utterance, degradation=degradation)
        (result,) = extract("", [clip], sources, Analysis(rate, window), run)
        if isinstance(result, AudioError):
            raise result
        windows = result.features[front_end.identity].read(run.cache)
        return np.concatenate([window["frames"] for window in windows])


def test_each_window_is_restyled_in_one_of_the_first_two_copies_and_in_no_other(tmp_path, computed):
    path = write_audio(tmp_path / "long.wav", np.tile(decode(SPEECH), 4))
    sources = Sources.of([Mfcc(MfccOptions())])
    with start_run(Workers(1)) as run:
        (clip,) = ClipSet.open([Utterance("x", str(path))], sources, run, need_labels=False).clips
        copies = [replace(clip, degradation=(0, number)) for number in (1, 2, 3)]
        extracted = extract("", [clip, *copies], sources, Analysis(16_000, 3), run)
    original, *lengths = (next(iter(x.features.values())).frames for x in extracted)
    first, second, third = (own != original for own in lengths)
    assert len(original) >= 4 and (first != second).all() and not third.any()
    assert (first[1:] != first[:-1]).all()
    assert first.tolist() == [copies[0].is_restyled(i) for i in range(len(original))]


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
