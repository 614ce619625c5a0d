import csv
import gc
import os

import numpy as np
import psutil
import pytest
from helpers import SHARED, SPEECH, decode, long_speech, needs_shared, windows, write_audio
from numpy.linalg import norm
from scipy.signal import correlate

from isogloss import AudioError, Utterance
from isogloss.audio.decode import AudioFile
from isogloss.audio.samples import Samples
from isogloss.audio.survey import survey

AWKWARD = SHARED / "inputs" / "audio"
EXPECTED = (
    list(csv.DictReader((AWKWARD / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    if AWKWARD.is_dir()
    else [None]
)


def envelope(samples):
    level = samples[: len(samples) // 160 * 160].reshape(-1, 160).std(axis=1)
    return (level - level.mean()) / level.std()


@needs_shared
@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row and row["file"])
def test_awkward_files(row):
    if row["expect"] == "error":
        with pytest.raises(AudioError):
            decode(AWKWARD / row["file"], 8000)
        return
    samples = decode(AWKWARD / row["file"], 8000)
    assert len(samples) / 8000 == pytest.approx(float(row["seconds"]), abs=0.12)
    if row["expect"] == "no-speech":
        assert windows(samples, 8000) == []
    else:
        ours = envelope(samples)
        reference = envelope(decode(AWKWARD / "reference.wav", 8000)[: len(samples)])
        # Each half on its own, since joined files have padding in the middle.
        for half, expected in zip(*(np.array_split(x, 2) for x in (ours, reference)), strict=True):
            assert correlate(half, expected).max() > 0.8 * norm(half) * norm(expected)
        assert sum(window.speech_seconds for window in windows(samples, 8000)) > 2


@needs_shared
@pytest.mark.parametrize(
    "name", ["truncated.wav", "truncated.flac", "truncated.mp3", "wav_float_nan.wav"]
)
def test_damage_is_noted(name):
    with AudioFile(str(AWKWARD / name)) as file:
        list(file.read(16_000))
        assert file.notes


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.opus", "libopus"),
        ("a.m4a", "aac"), ("a.wav", "adpcm_ima_wav"), ("a.wav", "pcm_mulaw"),
    ],
)  # fmt: skip
def test_spans_match_the_whole_in_any_order(tmp_path, name, codec):
    path = write_audio(tmp_path / name, long_speech(4), codec=codec)
    whole = decode(path)
    with AudioFile(str(path)) as file:
        for start, end in [(3, 5), (4.5, 9.25), (0.25, 1), (11, 12), (0, 2)]:
            span = np.concatenate(list(file.read(16_000, start, end)))
            expected = whole[int(start * 16_000) : int(end * 16_000)]
            assert len(span) == len(expected)
            assert np.corrcoef(span, expected)[0, 1] > 0.98
            np.testing.assert_allclose(span, decode(path, 16_000, start, end), atol=0.02)
            assert file.notes == []


def test_spans_beyond_the_end():
    with pytest.raises(AudioError, match="starts at 99 s"):
        decode(SPEECH, 16_000, 99, 100)
    with AudioFile(str(SPEECH)) as file:
        assert list(file.read(16_000, 1, 99))
        assert "ends at 99 s" in file.notes[0]


def test_channels(tmp_path):
    speech = decode(SPEECH)
    inverted = write_audio(tmp_path / "a.wav", [speech, -0.9 * speech])
    np.testing.assert_allclose(decode(inverted), 0.95 * speech, atol=1e-6)
    np.testing.assert_allclose(decode(inverted, channel=1), -0.9 * speech, atol=1e-6)
    with pytest.raises(AudioError, match="no channel 2"):
        decode(inverted, channel=2)


def test_names_are_never_urls_and_playlists_are_never_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "real.wav", decode(SPEECH))
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile real.wav\n")
    for name in ("list.wav", "concat:real.wav|real.wav", "file:real.wav"):
        with pytest.raises(AudioError):
            decode(name)


def test_what_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    for name, message in [("pipe.wav", "regular"), (".", "regular"), ("no.wav", "no such file")]:
        with pytest.raises(AudioError, match=message):
            decode(tmp_path / name)


@pytest.mark.parametrize("seed", range(20))
def test_a_corrupted_file_decodes_or_raises_our_error(tmp_path, seed):
    random = np.random.default_rng(seed)
    name, codec = [
        ("a.wav", "pcm_s16le"),
        ("a.mp3", "libmp3lame"),
        ("a.flac", "flac"),
        ("a.m4a", "aac"),
    ][seed % 4]
    path = write_audio(tmp_path / name, decode(SPEECH), codec=codec)
    data = np.fromfile(path, np.uint8)
    data[random.integers(0, random.choice([48, len(data)]), 6)] = random.integers(0, 256, 6)
    data.tofile(path)
    try:
        assert np.isfinite(decode(path)).all()
    except AudioError as error:
        assert str(error)


def test_arrays_of_any_type_and_layout():
    speech = decode(SPEECH)
    for array in (
        speech.astype(float),
        (speech * 32768).astype(np.int16),
        np.c_[speech, speech],
        [speech],
    ):
        mono = np.concatenate(list(Samples(np.asarray(array), 16_000).read(16_000)))
        np.testing.assert_allclose(mono, speech, atol=1e-4)
    with pytest.raises(AudioError, match="sample rate of 16 Hz"):
        list(Samples(speech, 16).read(16_000))


def test_bandwidth_is_measured_not_read_from_the_header(tmp_path):
    wide = write_audio(tmp_path / "wide.wav", decode(SPEECH))
    narrow = write_audio(tmp_path / "narrow.wav", decode(SPEECH, 8000), 44_100, source_rate=8000)
    assert survey(Utterance("", str(narrow))).narrowband
    assert not survey(Utterance("", str(wide))).narrowband


@pytest.mark.parametrize("end", [None, 1.0], ids=["whole", "abandoned"])
def test_a_closed_file_leaves_nothing_for_the_collector(end):
    """It cannot see FFmpeg's memory, so whatever waits for it piles up in a server."""
    decode(SPEECH)
    gc.collect()
    gc.disable()
    try:
        decode(SPEECH, 16_000, 0, end)
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_resampling_starts_no_threads():
    before = {thread.id for thread in psutil.Process().threads()}
    blocks = Samples(np.zeros(200_000), 44_100).read(16_000)
    next(blocks)
    assert {thread.id for thread in psutil.Process().threads()} <= before


@pytest.mark.parametrize("suffix", ["flac", "wav", "mp3", "aac", "opus", "ac3", "amr", "shn"])
def test_a_file_of_zeros_is_an_error_whatever_it_is_called(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(bytes(4096))
    with pytest.raises(AudioError):
        decode(tmp_path / f"a.{suffix}")


def test_a_header_followed_by_zeros_is_an_error(tmp_path):
    path = write_audio(tmp_path / "a.flac", decode(SPEECH), codec="flac")
    path.write_bytes(path.read_bytes()[:200].ljust(path.stat().st_size, b"\0"))
    with pytest.raises(AudioError):
        decode(path)


@pytest.mark.parametrize("name", ["a.opus libopus", "a.mp3 mp3", "a.m4a aac", "a.flac flac"])
def test_what_was_read_before_changes_no_sample(tmp_path, name):
    name, codec = name.split()
    path = write_audio(tmp_path / name, long_speech(3), codec=codec)
    with AudioFile(str(path)) as file:
        for span in [(0, None), (0, 2), (0.3, None), (4.21, 6), (0, None), (1.5, 3), (7, None)]:
            samples = np.concatenate(list(file.read(16_000, *span)))
            np.testing.assert_array_equal(samples, decode(path, 16_000, *span))


def test_a_file_that_only_looks_like_a_wav_sets_off_no_warning(tmp_path, recwarn):
    path = write_audio(tmp_path / "a.mp3", decode(SPEECH), codec="mp3")
    path.write_bytes(b"\0" * 8 + b"WAVE" + path.read_bytes()[12:])
    assert len(decode(path)) > 16_000 and not recwarn.list


def test_samples_of_64_bits(tmp_path):
    path = write_audio(tmp_path / "a.wav", decode(SPEECH), codec="pcm_s64le")
    np.testing.assert_allclose(decode(path), decode(SPEECH), atol=1e-6)


def test_a_negative_channel_is_refused(tmp_path):
    path = write_audio(tmp_path / "a.wav", [decode(SPEECH)] * 2)
    with pytest.raises(AudioError, match="no channel -1"):
        decode(path, channel=-1)
