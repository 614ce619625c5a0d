import shutil
from difflib import SequenceMatcher

import numpy as np
import pytest
from helpers import SHARED, SPEECH, decode, needs_shared, windows
from token_data import write_but

import isogloss
from isogloss.frontends.but import But, ButOptions
from isogloss.frontends.but.features import log_mel
from isogloss.frontends.but.folder import read_folder

MODELS = SHARED / "data/but-recognizers"
NAMES = [f"PHN_{x}_SPDAT_LCRC_N1500" for x in ("CZ", "HU", "RU")] + ["PHN_EN_TIMIT_LCRC_N500"]


def prepared(folder, **options):
    front_end = But(ButOptions(str(folder), **options))
    front_end.prepare("cpu")
    return front_end


@needs_shared
@pytest.mark.parametrize("name", NAMES)
def test_the_golden_clips_give_the_originals_phones_and_times(name):
    golden, folder = MODELS / "golden", read_folder(MODELS / name)
    clips = [golden / f"clip{i}_{folder.rate // 1000}k.wav" for i in (1, 2, 3)]
    exact = list(isogloss.transcribe(clips, str(MODELS / name)))
    for i, found in enumerate(exact, 1):
        lines = [line.split() for line in (golden / name / f"clip{i}.rec").read_text().splitlines()]
        assert found.tokens == [line[2] for line in lines]
        assert found.times == [(int(line[0]) / 1e7, int(line[1]) / 1e7) for line in lines]

    blocks = np.array_split(decode(clips[0], folder.rate), 7)
    np.testing.assert_allclose(
        log_mel(folder, blocks), np.load(golden / name / "clip1.logmel.npy"), atol=1e-3
    )
    logs = np.concatenate(list(prepared(MODELS / name, precision="exact").log_posteriors(blocks)))
    np.testing.assert_allclose(np.exp(logs), np.load(golden / name / "clip1.post.npy"), atol=5e-4)

    quick = isogloss.transcribe(clips, f"{MODELS / name},precision=int8")
    strings = ([token for item in items for token in item.tokens] for items in (exact, quick))
    assert SequenceMatcher(None, *strings, autojunk=False).ratio() > 0.9


def test_text_and_binary_networks_are_the_same(tmp_path):
    folders = write_but(tmp_path / "a"), write_but(tmp_path / "b", text=True)
    assert len({read_folder(folder).checksum for folder in folders}) == 1


def test_sharp_soft_counts_add_up_to_the_best_paths(tmp_path):
    front_end = prepared(
        write_but(tmp_path / "a", units="abcd"), soft=True, order=1, acoustic_scale=3
    )
    features = front_end.extract(windows(decode(SPEECH))[0])
    assert features["counts"].sum() == pytest.approx(len(features["tokens"]), rel=0.15)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("weights/merger.nbin", lambda data: data[:-8], "merger.nbin is cut short"),
        ("config", lambda data: data + b"[posteriors]\nsystem=1BT", "only posteriors.system=lcrc"),
        ("config", lambda data: data.replace(b"nbanks=15", b"nbanks=23"), "do not fit"),
        ("dicts/phonemes", lambda data: data + b" x y z", "do not fit"),
        ("windows/band0.window", lambda data: data + b"e99", "do not fit"),
        ("config", lambda data: data.replace(b"wpenalty=-1", b"wpenalty=nan"), "do not fit"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, file, change, message):
    path = write_but(tmp_path / "a") / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(isogloss.ModelError, match=message):
        prepared(tmp_path / "a")


def test_a_model_finds_its_recognisers_when_they_move_and_notices_a_change(training, tmp_path):
    folders = [write_but(tmp_path / "old" / name, seed) for seed, name in enumerate("ab")]
    model = isogloss.train(training, ["prsvm:soft=true", "prlm"], tokens=folders)
    assert len(model.parts) == 4
    model.save(tmp_path / "m")
    expected = model.identify(SPEECH)
    shutil.move(tmp_path / "old", tmp_path / "new")
    with pytest.raises(isogloss.ModelError, match="--encoder"):
        isogloss.load_model(tmp_path / "m").identify(SPEECH)
    assert isogloss.load_model(tmp_path / "m", tmp_path / "new").identify(SPEECH) == expected
    (tmp_path / "new/a/dicts/phonemes").write_text("b a c d int pau")
    with pytest.raises(isogloss.ModelError, match="checksum"):
        isogloss.load_model(tmp_path / "m", tmp_path / "new").identify(SPEECH)
