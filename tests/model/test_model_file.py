import errno
import io
import json
import shutil
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from helpers import ROOT, SPEECH, write_talks, write_whisper
from token_data import write_but, write_token_files

import isogloss
from isogloss import ModelError


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return target


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def with_header(**changes):
    return lambda members: members.update(
        {"model.json": json.dumps(json.loads(members["model.json"]) | changes)}
    )


def with_emptied(*keys):
    def change(members):
        header = json.loads(members["model.json"])
        parent = reduce(getitem, keys[:-1], header)
        parent[keys[-1]] = type(parent[keys[-1]])()
        members["model.json"] = json.dumps(header)

    return change


def with_member(name, data):
    return lambda members: members.update({name: data})


@pytest.mark.parametrize("fixture", ["model", "encoder_model"])
def test_a_reloaded_model_is_the_same_model(request, fixture, held_out, tmp_path):
    model = request.getfixturevalue(fixture)
    model.save(tmp_path / "a")
    loaded = isogloss.load_model(tmp_path / "a")
    some = held_out.utterances[::6]
    assert list(isogloss.identify(loaded, some)) == list(isogloss.identify(model, some))
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/golden").glob("*.isogloss")), ids=lambda p: p.name
)
def test_a_model_of_every_released_format_gives_the_answers_it_gave(path, request, tmp_path):
    """If this fails, old models have changed their meaning: see CONTRIBUTING.md."""
    if "encoder" in path.name:
        request.getfixturevalue("tiny")
    model = isogloss.load_model(path, write_but(tmp_path) if "but" in path.name else None)
    lines = {
        u.id: u for u in isogloss.load_corpus(write_token_files(tmp_path / "lines", 9, seed=1))
    }
    lines |= write_talks(tmp_path) if "voices" in path.name else {}
    model.save(tmp_path / "again")
    again = isogloss.load_model(tmp_path / "again")
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        (result,) = isogloss.identify(model, lines.get(name) or SPEECH.with_name(name))
        assert result.other == pytest.approx(expected.pop("other", None), abs=0.01)
        assert result.probabilities == pytest.approx(expected, abs=0.01)
        assert [result] == list(isogloss.identify(again, lines.get(name) or SPEECH.with_name(name)))


def test_a_full_disk_leaves_the_old_model(model, tmp_path, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "m").write_bytes(b"the old model")
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(ModelError, match="No space left"):
        model.save(tmp_path / "m", overwrite=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"the old model"]


def test_it_holds_no_paths_or_speaker_names(model_file, training):
    data = model_file.read_bytes()
    for text in (training[0].speaker, training[0].id, "synthetic", ".opus"):
        assert text.encode() not in data


def test_a_model_zipped_again_still_opens(model, model_file, tmp_path):
    path = rewritten(model_file, tmp_path / "m", lambda members: None)
    assert isogloss.load_model(path).identify(SPEECH) == model.identify(SPEECH)


CLAIMS_80_GB = npy(np.ones(1)).replace(b"(1,), }" + b" " * 9, b"(9999999999,), }")


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("a model file ran code",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_header(format_version=99), "from a newer isogloss"),
        (with_header(format="other"), "other kind of archive"),
        (with_header(labels=["a", "b"]), "damaged"),
        (with_header(rate=10**9), "damaged"),
        (with_header(gate=None), "damaged"),
        (with_header(systems=[]), "damaged"),
        (with_emptied("training", "held_out", "metrics"), "incomplete"),
        (with_emptied("training", "held_out", "recall"), "incomplete"),
        (with_emptied("training", "held_out", "labels"), "incomplete"),
        (with_emptied("systems", 0, "options"), "incomplete"),
        (with_emptied("gate", "spread"), "incomplete"),
        (with_header(options={"novel": 1}), "newer isogloss"),
        (with_member("model.json", "[" * 100_000), "damaged"),
        (with_member("system0/means.npy", npy(np.array([Bomb()]))), "not plain numbers"),
        (with_member("system0/means.npy", npy(np.ones((32, 3)))), "damaged"),
        (with_member("system0/means.npy", npy(np.full((32, 26), np.nan))), "not finite"),
        (with_member("system0/variances.npy", npy(np.zeros((32, 26)))), "damaged"),
        (with_member("a.npy", CLAIMS_80_GB), "of its stated shape"),
        (with_member("a.npy", bytes(10**8)), "unpack to more"),
        (lambda members: members.pop("calibration/offsets.npy"), "damaged"),
    ],
)
def test_a_tampered_file_is_refused(model_file, tmp_path, change, message):
    with pytest.raises(ModelError, match=message):
        isogloss.load_model(rewritten(model_file, tmp_path / "m", change))


def test_options_that_give_other_features_than_training_had_are_refused(model_file, tmp_path):
    def change(members):
        header = json.loads(members["model.json"])
        header["systems"][0]["options"]["sdc"] = True
        members["model.json"] = json.dumps(header)

    with pytest.raises(ModelError, match="damaged"):
        isogloss.load_model(rewritten(model_file, tmp_path / "m", change)).identify(SPEECH)


@pytest.mark.parametrize("seed", range(40))
def test_damage_is_found_or_harmless(model, model_file, tmp_path, seed):
    random = np.random.default_rng(seed)
    data = bytearray(model_file.read_bytes())
    if seed % 4 == 0:
        del data[random.integers(len(data)) :]
    else:  # half of these fall in the zip's directory, at the end
        data[-1 - random.integers(1200 if seed % 2 else len(data))] ^= 1 << random.integers(8)
    (tmp_path / "m").write_bytes(data)
    try:
        assert isogloss.load_model(tmp_path / "m").identify(SPEECH) == model.identify(SPEECH)
    except ModelError as error:
        assert str(tmp_path / "m") in str(error)


def test_an_encoder_may_move_but_not_change(training, tmp_path):
    model = isogloss.train(training, f"pooled:frames=encoder,model={write_whisper(tmp_path / 'w')}")
    model.save(tmp_path / "m")
    expected = model.identify(SPEECH)
    shutil.move(tmp_path / "w", tmp_path / "moved")
    moved = isogloss.load_model(tmp_path / "m", encoder=tmp_path / "moved")
    assert moved.identify(SPEECH) == expected
    write_whisper(tmp_path / "w", seed=1)
    with pytest.raises(ModelError, match="checksum differs"):
        isogloss.load_model(tmp_path / "m").identify(SPEECH)
