"""A bundle answers as its model does, with no network and no cache, and gives nobody away."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import yaml
from helpers import (
    ROOT,
    SPEECH,
    run_cli,
    serving,
    write_talks,
    write_whisper,
)
from mock_hub import running_hub, use_hub
from token_data import write_but

import isogloss
from isogloss import CorpusError, ModelError
from isogloss.frontends import encoder
from isogloss.frontends.encoder import packing, rounding
from isogloss.frontends.onnx_graph import Graph
from isogloss.voices import segmentation

GOLDEN = ROOT / "tests/golden"
WEIGHTS = "networks/checkpoint0/model.safetensors"


def as_in_a_new_process():
    encoder._load.cache_clear()
    segmentation._load.cache_clear()


@pytest.fixture
def offline(empty_cache, tmp_path, monkeypatch):
    """A machine with empty caches, and a hub that has nothing and notes who asks."""
    with running_hub() as hub:
        use_hub(hub, tmp_path / "hub", monkeypatch)
        as_in_a_new_process()
        yield hub


@pytest.fixture(scope="module")
def made(tiny, training, tmp_path_factory):
    """A folder with `model`, its `bundle` and `card.md`. The model's encoder is gone."""
    folder = tmp_path_factory.mktemp("private")
    whisper = write_whisper(folder / "my-whisper", layers=4)
    config = json.loads((whisper / "config.json").read_text()) | {"_name_or_path": str(whisper)}
    (whisper / "config.json").write_text(json.dumps(config))
    (whisper / "README.md").write_text("---\ntags: []\nlicense: cc-by-4.0\n---\nlicense: not this")
    systems = [
        f"gmm-svm:frames=encoder,model={whisper},mixtures=4,layer=2",
        f"pooled:frames=encoder,model={whisper}",
    ]
    model = isogloss.train(training.utterances[::4], systems, folds=2, detector="neural")
    model.save(folder / "model")
    flags = "-o", "bundle", "--card", "card.md"
    done = run_cli("bundle", "model", *flags, cwd=folder)
    assert done.returncode == 0 and re.search("my-whisper +cc-by-4.0", done.stdout)
    talk = next(iter(write_talks(folder).values())).path
    expected = list(isogloss.identify(model, [talk, SPEECH], timeline=True))
    shutil.move(whisper, folder / "moved")
    return folder, model, expected


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_it_gives_exactly_its_models_answers_offline(made, offline):
    folder, _, expected = made
    bundle = isogloss.load_model(folder / "bundle")
    assert list(isogloss.identify(bundle, [x.path for x in expected], timeline=True)) == expected
    assert expected[0].voices and not offline.asked


def test_worker_processes_find_its_networks(made, offline):
    folder, _, (_, expected) = made
    flags = "--json", "--timeline", "--processes", "--jobs", 2
    done = run_cli("identify", folder / "bundle", SPEECH, *flags)
    assert json.loads(done.stdout) == json.loads(json.dumps(expected.to_dict()))
    assert not offline.asked


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_real_whisper_comes_back_to_the_last_bit(tiny, precision, request, tmp_path):
    members = members_of(GOLDEN / "v3-voices-encoder.isogloss")
    members["model.json"] = members["model.json"].replace(b"float32", precision.encode())
    model = isogloss.load_model(write_members(tmp_path / "model", members))
    assert {part.source.options.precision for part in model.parts} == {precision}
    expected = model.identify(SPEECH)
    isogloss.bundle(model).save(tmp_path / "bundle")
    hub = request.getfixturevalue("offline")
    assert isogloss.load_model(tmp_path / "bundle").identify(SPEECH) == expected
    assert not hub.asked


def test_restored_weights_give_the_same_graph():
    random = np.random.default_rng(0)
    weight = random.normal(size=(5000, 8)) * 10.0 ** random.uniform(-16, 3, (5000, 1))
    weight[0] = 0

    def constants(weight):
        graph = Graph(int8=True)
        graph.linear("x", weight)
        return [constant.raw_data for constant in graph.constants]

    weight = weight.astype(np.float32)
    assert constants(rounding.restored(rounding.rounded("w", weight))["w"]) == constants(weight)


def test_it_holds_only_the_layers_that_are_run_and_those_in_int8(made):
    stored = safetensors.numpy.load(members_of(made[0] / "bundle")[WEIGHTS])
    layers = {name: x.dtype for name, x in stored.items() if name.endswith("fc1.weight")}
    assert layers == {f"encoder.layers.{i}.fc1.weight": np.int8 for i in range(3)}


def test_it_holds_no_path_and_no_trace_of_the_training_data(made):
    folder, model, _ = made
    content = (folder / "bundle").read_bytes()
    assert folder.name.encode() in (folder / "model").read_bytes()
    assert folder.name.encode() not in content + (folder / "card.md").read_bytes()
    for name in ("salt", "speakers", "files", "keys", "landmark_words"):
        secret = getattr(model.provenance, name).tobytes()[:16]
        assert secret in (folder / "model").read_bytes() and secret not in content
        assert not np.load(io.BytesIO(members_of(folder / "bundle")[f"provenance/{name}.npy"])).size


def test_every_use_of_a_model_works_offline_or_says_what_it_lacks(
    made, offline, held_out, tmp_path
):
    bundle, some = isogloss.load_model(made[0] / "bundle"), held_out.utterances[::4]
    assert "does not record who" in isogloss.evaluate(bundle, some).notes[0]
    assert len(isogloss.embed(bundle, some).vectors) == len(some)
    (note,) = isogloss.explain_recording(bundle, SPEECH).notes
    assert "A bundle holds only the encoder of my-whisper" in note and "--transcriber" in note

    # What is adapted still holds its networks, and knows what it was adapted on until bundled.
    isogloss.adapt(bundle, some).save(tmp_path / "adapted")
    adapted = isogloss.load_model(tmp_path / "adapted")
    with pytest.raises(CorpusError, match="was trained on"):
        isogloss.evaluate(adapted, some)
    isogloss.bundle(adapted).save(tmp_path / "again")
    again = isogloss.load_model(tmp_path / "again")
    assert again.identify(SPEECH) == adapted.identify(SPEECH) != bundle.identify(SPEECH)
    assert len(again.provenance.files) == 0 and not offline.asked


def test_the_images_health_check_tells_a_served_bundle_from_a_dead_server(made, offline):
    check = json.loads(re.search(r"HEALTHCHECK[^[]+(.+)", (ROOT / "Dockerfile").read_text())[1])

    def is_healthy(address):
        script = check[2].replace("8000", address.rpartition(":")[2])
        return subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0

    with serving(made[0] / "bundle", ISOGLOSS_TOKEN="secret") as (address, _):
        assert is_healthy(address)
    assert not is_healthy(address) and not offline.asked


def test_a_damaged_copy_in_the_cache_is_replaced(made, offline, empty_cache):
    folder, _, (_, expected) = made
    isogloss.load_model(folder / "bundle").identifier("cpu")
    for path in filter(os.path.isfile, empty_cache.glob("encoders/**")):
        path.write_bytes(path.read_bytes()[:-9] + b"123456789")
    as_in_a_new_process()
    assert isogloss.load_model(folder / "bundle").identify(SPEECH, timeline=True) == expected


def test_other_weights_in_a_bundle_reach_no_other_model(made, offline, tmp_path):
    folder, _, (_, expected) = made
    members = members_of(folder / "bundle")
    stored = safetensors.numpy.load(members[WEIGHTS])
    members[WEIGHTS] = safetensors.numpy.save({name: -x for name, x in stored.items()})
    with pytest.raises(ModelError, match="not the ones that it names"):
        isogloss.load_model(write_members(tmp_path / "changed", members))

    # Nor can it take the checksum of the weights that it was made from.
    header, original = (
        json.loads(x["model.json"]) for x in (members, members_of(folder / "model"))
    )
    claims = json.dumps(header | {"systems": original["systems"]})
    with pytest.raises(ModelError, match="not the ones that it names"):
        isogloss.load_model(write_members(tmp_path / "claims", members | {"model.json": claims}))

    # Under their true checksum they are used, by that bundle alone.
    files = {x.rpartition("/")[2]: members[x] for x in members if "checkpoint0" in x}
    for system in header["systems"]:
        system["weights"] = packing.checksum_of(files)
    honest = write_members(tmp_path / "honest", members | {"model.json": json.dumps(header)})
    assert isogloss.load_model(honest).identify(SPEECH, timeline=True) != expected
    for path, encoder_folder in (("bundle", None), ("model", folder / "moved")):
        as_in_a_new_process()
        model = isogloss.load_model(folder / path, encoder_folder)
        assert model.identify(SPEECH, timeline=True) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("networks/detector.onnx", b"another network", "speech detector is not the one"),
        ("networks/detector.onnx", None, "speech detector is not the one"),
        (WEIGHTS, None, "not the ones that it names"),
        ("networks/checkpoint0/config.json", b"[]", "configuration is damaged"),
        ("networks/checkpoint0/../../outside", b"x", "no part of a checkpoint"),
        ("networks/checkpoint0/modeling.py", b"x", "no part of a checkpoint"),
    ],
)
def test_a_tampered_bundle_is_refused_on_opening(made, empty_cache, name, content, message):
    members = members_of(made[0] / "bundle") | {name: content}
    path = write_members(empty_cache.with_name("m"), {k: v for k, v in members.items() if v})
    with pytest.raises(ModelError, match=message):
        isogloss.load_model(path)
    assert not empty_cache.exists()


def test_a_bundle_takes_no_other_encoder(made):
    with pytest.raises(ModelError, match="no use for"):
        isogloss.load_model(made[0] / "bundle", made[0] / "moved")


def test_a_but_recogniser_is_left_out_and_named(tmp_path, caplog):
    recogniser = write_but(tmp_path / "PHN_XX")
    model = isogloss.load_model(GOLDEN / "v3-but.isogloss", recogniser)
    bundle = isogloss.bundle(model)
    bundle.save(tmp_path / "bundle")
    isogloss.write_card(bundle, tmp_path / "card.md")
    assert "research and education only" in caplog.text
    assert r"a copy of the BUT recogniser PHN\_XX" in (tmp_path / "card.md").read_text()
    assert tmp_path.name.encode() not in (tmp_path / "bundle").read_bytes()
    assert not any(name.startswith("networks") for name in members_of(tmp_path / "bundle"))
    with pytest.raises(ModelError, match=r"(?s)PHN_XX.*your copy.*--encoder FOLDER\.$"):
        isogloss.load_model(tmp_path / "bundle").identify(SPEECH)
    found = isogloss.load_model(tmp_path / "bundle", tmp_path)
    assert found.identify(SPEECH) == model.identify(SPEECH)


def test_the_offline_errors_suggest_only_what_every_command_has(made, offline):
    from typer.main import get_command

    from isogloss.cli import app

    folder = made[0]
    messages = []
    for encoder_folder in (None, folder / "moved"):  # first the encoder lacks, then the detector
        with pytest.raises(ModelError, match="isogloss bundle MODEL") as error:
            isogloss.load_model(folder / "model", encoder_folder).identify(SPEECH)
        messages.append(str(error.value))
    assert "--encoder" in messages[0] and "ISOGLOSS_DETECTOR" in messages[1]
    for name in "identify evaluate explain embed phones adapt bundle serve".split():
        flags = {flag for each in get_command(app).commands[name].params for flag in each.opts}
        assert set(re.findall(r"--\w+", " ".join(messages))) <= flags


def test_the_card_has_the_models_facts(made):
    folder, model, _ = made
    _, header, text = (folder / "card.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["pipeline_tag"] == "audio-classification"
    for label, size in model.record.dialects.items():
        assert f"| {label} | {size.speakers} | {size.recordings} |" in text
    assert f"| Balanced accuracy, % | {100 * model.record.accuracy:.1f} (" in text
    assert f"**{model.record.channel.verdict}**" in text
    assert "| my-whisper | cc-by-4.0 |" in text and f"| {segmentation.NAME} | mit |" in text


def test_a_label_stays_text_in_a_card_and_an_edited_card_is_kept(tmp_path):
    model = isogloss.load_model(GOLDEN / "v3-acoustic.isogloss")
    with pytest.raises(ModelError, match="describes a bundle"):
        isogloss.write_card(model, tmp_path / "card.md")
    sizes = {"<img src=x>|[a](b)\n# c": model.record.dialects["english"]}
    bundle = isogloss.bundle(replace(model, record=replace(model.record, dialects=sizes)))
    isogloss.write_card(bundle, tmp_path / "card.md")
    assert r"| \<img src=x\>\|\[a\](b)\\n# c |" in (tmp_path / "card.md").read_text()
    (tmp_path / "card.md").write_text("my own words")
    with pytest.raises(isogloss.OutputError, match="--overwrite"):
        isogloss.write_card(bundle, tmp_path / "card.md")
