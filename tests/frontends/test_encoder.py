import os

import ml_dtypes
import numpy as np
import pytest
from helpers import SPEECH, decode, windows, write_whisper

from isogloss import IsoglossError, ModelError, OptionError
from isogloss.core import extras
from isogloss.frontends import encoder
from isogloss.frontends.encoder import Encoder, EncoderOptions
from isogloss.frontends.encoder.checkpoint import find_checkpoint
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.runtime import files


def prepared(model, weights=None, **options):
    encoder._load.cache_clear()  # as in a new process
    front_end = Encoder(EncoderOptions(str(model), **options), weights)
    front_end.prepare("cpu")
    return front_end


def frames(front_end):
    return front_end.extract(windows(decode(SPEECH))[0])["frames"] / 16


def test_int8_stays_close_to_float32(tiny):
    exact, quick = prepared(tiny, precision="float32"), prepared(tiny)
    assert exact.identity != quick.identity
    assert np.linalg.norm(frames(quick) - frames(exact)) < 0.2 * np.linalg.norm(frames(exact))


def test_narrowband_audio_gives_the_lower_bands_of_the_same_spectrogram():
    wide, narrow = log_mel(decode(SPEECH), 16_000, 80), log_mel(decode(SPEECH, 8000), 8000, 80)
    assert np.abs(wide[:300, :55] - narrow[:300, :55]).mean() < 0.005
    assert np.ptp(narrow[:, 64:]) == 0


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_checkpoints_with_128_bands(tmp_path, dtype):
    full = prepared(write_whisper(tmp_path / "a", bands=128), precision="float32")
    half = prepared(write_whisper(tmp_path / "b", bands=128, dtype=dtype), precision="float32")
    np.testing.assert_allclose(frames(half), frames(full), atol=0.15)


@pytest.mark.parametrize("damage", ["cut", "zeroed", "flipped"])
def test_a_damaged_conversion_is_made_again(tmp_path, empty_cache, damage):
    folder = write_whisper(tmp_path / "w", width=128)
    before = frames(prepared(folder))
    (graph,) = empty_cache.glob("encoders/*.onnx")
    data = bytearray(whole := graph.read_bytes())
    middle = len(data) // 2
    if damage == "cut":
        del data[5000:]
    else:
        data[middle : middle + 4096] = bytes(4096) if damage == "zeroed" else b"\x07" * 4096
    graph.write_bytes(data)
    np.testing.assert_array_equal(frames(prepared(folder)), before)
    assert [path.read_bytes() for path in empty_cache.glob("encoders/*.onnx")] == [whole]


def test_without_a_change_time_new_weights_under_an_old_date_are_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "HAS_CHANGE_TIME", False)
    weights = write_whisper(tmp_path / "w") / "model.safetensors"
    before, status = prepared(weights.parent).weights, weights.stat()
    weights.write_bytes((write_whisper(tmp_path / "other", seed=1) / weights.name).read_bytes())
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert prepared(weights.parent).weights != before


@pytest.mark.parametrize(
    "name", ["vocab.json", "preprocessor_config.json", "processor_config.json"]
)
def test_a_checkpoints_other_files_are_part_of_what_it_is(tmp_path, name):
    folder = write_whisper(tmp_path / "w")
    (folder / name).write_text('{"a": 1}')
    before = find_checkpoint(str(folder))
    (folder / name).write_text('{"a": 2}')
    after = find_checkpoint(str(folder))
    assert before.settings != after.settings and before.checksum == after.checksum


def test_changed_weights_are_another_front_end_and_a_mismatch_for_a_model(tmp_path):
    before = prepared(write_whisper(tmp_path / "w"))
    assert prepared(write_whisper(tmp_path / "w", seed=1)).identity != before.identity
    with pytest.raises(ModelError, match="checksum differs"):
        prepared(tmp_path / "w", before.weights)


def test_bad_checkpoints(tmp_path, monkeypatch):
    folder = write_whisper(tmp_path / "w")
    with pytest.raises(OptionError, match="has 2"):
        prepared(folder, layer=3)
    with pytest.raises(ModelError, match="neither a folder nor a hub name"):
        prepared("whisper-base")
    (folder / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(ModelError, match="not a complete speech encoder"):
        prepared(folder)
    (folder / "config.json").write_text('{"model_type": "hubert", "num_hidden_layers": 2}')
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(IsoglossError, match=r'pip install ".\[torch\]"'):
        prepared(folder)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ModelError, match="Pickled weights are never loaded"):
        prepared(folder)


def test_only_a_deep_encoder_merges_frames_and_they_keep_their_times(tmp_path):
    folder = write_whisper(tmp_path / "w", layers=12)
    plain, merged = prepared(folder), prepared(folder, merge_frames=True)
    assert plain.identity != merged.identity
    ours = frames(merged)
    assert ours.shape == frames(plain).shape
    np.testing.assert_array_equal(ours[:-1:2], ours[1::2])
    with pytest.raises(OptionError, match="layer 7 or higher"):
        prepared(folder, layer=6, merge_frames=True)
