import tracemalloc

import numpy as np
import pytest
import sounds
from helpers import SHARED, decode, needs_shared, speech_of, take_turns
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

import isogloss
from isogloss.audio.windows import Analysis
from isogloss.voices import diarisation, segmentation
from isogloss.voices.diarisation import MAX_VOICES, Diariser, Frames
from isogloss.voices.windower import windower_for

NEURAL = Analysis(16_000, 5, "neural")


def frames_of(random, centres, turns):
    truth = np.repeat(turns, random.integers(200, 600, len(turns)))
    cepstra = centres[truth] + random.standard_normal((len(truth), centres.shape[1]))
    return Frames(
        cepstra, np.tile([1.0, 0, 0], (len(truth), 1)), np.arange(len(truth)) // 1000
    ), truth


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("people", [1, 2, 3])
def test_planted_voices_are_found_and_keep_their_numbers_across_blocks(seed, people):
    random, diariser = np.random.default_rng(seed), Diariser()
    centres = random.normal(0, 0.8, (people, 24))
    blocks = [frames_of(random, centres, np.arange(i, i + 9) % people) for i in range(3)]
    labels = np.concatenate([diariser.label(frames) for frames, _ in blocks])
    labels, truth = np.take(diariser.same_as, labels), np.concatenate([x for _, x in blocks])
    assert len(set(labels)) == people and adjusted_rand_score(truth, labels) > 0.95


@pytest.mark.parametrize("seed", range(10))
def test_the_first_guess_is_wards_clustering(seed):
    random = np.random.default_rng(seed)
    means = random.standard_normal((40, 24))
    noise = np.linalg.qr(np.c_[np.ones(100), random.standard_normal((100, 24))])[0][:, 1:]
    ours = diarisation._first_guess((means[:, None] + noise).reshape(-1, 24))[::100]
    assert adjusted_rand_score(fcluster(linkage(means, "ward"), 4, "maxclust"), ours) == 1


def test_a_crowd_is_held_to_the_limit():
    random, diariser = np.random.default_rng(0), Diariser()
    centres = random.normal(0, 2, (30, 24))
    for first in range(0, 30, 3):
        diariser.label(frames_of(random, centres, first + np.arange(6) % 3)[0])
    assert len(set(diariser.same_as)) == MAX_VOICES


@pytest.fixture(scope="module")
def interview(corpus, tiny):
    return take_turns(speech_of(corpus, corpus[0].speaker), speech_of(corpus, corpus[-1].speaker))


def windows_of(samples, size=10**9):
    windower = windower_for(NEURAL)
    chunks = np.split(samples.astype(np.float32), range(size, len(samples), size))
    return list(windower.run(chunks)), windower.end()


def test_each_window_holds_one_voice_whatever_the_chunks(interview):
    samples, is_main = (np.tile(x, 7) for x in interview)
    windows, end = windows_of(samples)
    truth = np.concatenate([is_main[160 * w.positions[w.speech]] for w in windows])
    voices = np.concatenate([np.full(w.speech.sum(), end.voice_of(w.voice)) for w in windows])
    assert len(set(voices)) == 2 and adjusted_rand_score(truth, voices) > 0.9
    for ours, again in zip(windows, windows_of(samples, 12_345)[0], strict=True):
        np.testing.assert_array_equal(ours.samples, again.samples)


def test_music_is_left_out(interview):
    speech, music = interview[0][:64_000], sounds.make(sounds.band, 8, 0)
    windows, end = windows_of(np.r_[music * speech.std() / music.std(), speech])
    positions = np.concatenate([w.positions[w.speech] for w in windows])
    assert (positions < 800).sum() < 30 < 250 < len(positions) and end.non_speech_seconds > 5


@needs_shared
@pytest.mark.parametrize("name", ["celesta", "jazz", "strings", "trumpet"])
def test_real_music_has_no_speech(name, tiny):
    windows, _ = windows_of(decode(SHARED / "data" / "music" / f"{name}.ogg"))
    assert sum(window.speech_seconds for window in windows) < 0.5


def test_a_long_recording_takes_no_more_memory(interview):
    windower, peaks = windower_for(NEURAL), []
    tracemalloc.start()
    for repeats in (12, 30):
        for _ in range(repeats):
            list(windower.push(interview[0]))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_copy_of_the_detector_serves_offline_and_no_other_file_does(
    tiny, empty_cache, tmp_path, monkeypatch
):
    from huggingface_hub import hf_hub_download

    (wrong := tmp_path / "wrong.onnx").write_bytes(b"x")
    monkeypatch.setattr(segmentation.hub, "download", None)
    for path, message in ((wrong, "checksum differs"), (tmp_path / "none", "No such file")):
        monkeypatch.setenv("ISOGLOSS_DETECTOR", str(path))
        with pytest.raises(isogloss.ModelError, match=f"(?s){message}.*ISOGLOSS_DETECTOR"):
            segmentation.load_network()
    copy = hf_hub_download(segmentation.NAME, "onnx/model.onnx", revision=segmentation.COMMIT)
    monkeypatch.setenv("ISOGLOSS_DETECTOR", copy)
    assert segmentation.posteriors(np.zeros((50, 160), np.float32), 16_000).shape == (50, 7)
