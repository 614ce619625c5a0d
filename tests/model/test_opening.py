"""Models from a stand-in for the hub. Classifiers are run among the extras' tests."""

import json
import shutil

import huggingface_hub
import pytest
from helpers import ROOT, SPEECH, run_cli
from mock_hub import NEW, OLD, running_hub, use_hub

import isogloss
from isogloss import IsoglossError, ModelError
from isogloss.core import extras

FIRST, SECOND = (ROOT / f"tests/golden/v3-{x}.isogloss" for x in ("acoustic", "units"))
CLASSIFIER = {"architectures": ["HubertForSequenceClassification"], "id2label": {0: "a", 1: "b"}}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Has `publish(commit, files)`, from names to a path or to JSON."""

    def publish(commit, files):
        (folder := tmp_path / commit).mkdir()
        for name, content in files.items():
            if isinstance(content, dict):
                (folder / name).write_text(json.dumps(content))
            else:
                shutil.copy(content, folder / name)
        server.revisions |= dict.fromkeys(["main", commit], (commit, folder))

    with running_hub() as server:
        use_hub(server, tmp_path / "hub", monkeypatch)
        server.publish = publish
        yield server


def answer(model):
    return isogloss.load_model(model).identify(SPEECH)


def test_a_name_gives_the_latest_model_and_a_revision_its_own(hub, monkeypatch):
    hub.publish(OLD, {"accents.isogloss": FIRST, "notes.json": {}})
    hub.revisions["v1"] = hub.revisions[OLD]
    assert answer("hf://someone/accents") == answer(FIRST) != answer(SECOND)
    hub.publish(NEW, {"renamed.isogloss": SECOND})
    assert answer("hf://someone/accents") == answer(SECOND)
    for revision in ("v1", OLD):
        assert answer(f"hf://someone/accents@{revision}") == answer(FIRST)
    assert not any("notes.json" in path for path in hub.asked)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert answer("hf://someone/accents") == answer(SECOND)
    with pytest.raises(ModelError, match=r"(?is)offline.*isogloss bundle hf://someone/whisper"):
        isogloss.load_model("hf://someone/whisper")


def test_commands_take_an_address(hub):
    hub.publish(OLD, {"accents.isogloss": FIRST})
    done = run_cli("identify", "hf://someone/accents", SPEECH, "--json")
    assert json.loads(done.stdout) == answer(FIRST).to_dict()
    done = run_cli("info", f"hf://someone/accents@{OLD}")
    assert "scottish" in done.stdout and done.stderr == ""


def test_one_of_several_models_must_be_named(hub):
    hub.publish(OLD, {"a.isogloss": FIRST, "b.isogloss": SECOND})
    assert answer("hf://someone/accents@main/b.isogloss") == answer(SECOND)
    assert not any("a.isogloss" in path for path in hub.asked)
    with pytest.raises(ModelError, match=r"Name one:\n  hf://someone/accents/a\.isogloss\n"):
        isogloss.load_model("hf://someone/accents")


@pytest.mark.parametrize(
    ("address", "files", "message"),
    [
        ("hf://accents", {}, "not of the form"),
        ("hf://someone/..", {}, "not of the form"),
        ("hf://someone/absent", {}, "no such repository[^\n]*$"),
        ("hf://someone/accents@v9", {}, "no such revision"),
        ("hf://someone/gated", {"m.isogloss": FIRST}, "it is gated"),
        ("hf://someone/accents", {"hyperparams.yaml": {}}, "has no .isogloss file"),
        ("hf://someone/accents/x.isogloss", {"m.isogloss": FIRST}, "has no x.isogloss"),
        ("hf://someone/accents", {"m.isogloss": {}}, "not an isogloss model"),
    ],
)
def test_an_address_without_a_model_says_why(hub, address, files, message):
    hub.publish(OLD, files)
    with pytest.raises(ModelError, match=message):
        isogloss.load_model(address)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, r"needs the `torch` extra"),
        ({"architectures": ["Wav2Vec2ForCTC"]}, "not an audio classifier.*Wav2Vec2ForCTC"),
        ({"architectures": 5}, "not a complete"),
        ({"problem_type": "multi_label_classification"}, "does not choose one"),
        ({"id2label": {0: "a"}}, "distinct labels"),
        ({"id2label": {0: "a", 1: "A "}}, "distinct labels"),
        ({"id2label": {0: "a", 2: "b"}}, "distinct labels"),
        ({"id2label": ["a", "b"]}, "distinct labels"),
    ],
)
def test_a_classifier_that_cannot_be_used_is_refused_before_its_weights_are_fetched(
    hub, monkeypatch, changes, message
):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    hub.publish(OLD, {"config.json": CLASSIFIER | changes, "model.safetensors": {}})
    with pytest.raises(IsoglossError, match=message):
        isogloss.load_model("hf://someone/accents")
    assert not any("model.safetensors" in path for path in hub.asked)


def test_a_folder_without_a_classifier(tmp_path):
    with pytest.raises(ModelError, match="is a folder"):
        isogloss.load_model(tmp_path)
