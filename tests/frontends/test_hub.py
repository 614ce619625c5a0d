"""Pretrained weights from a stand-in for the hub, on loopback."""

import json
import os
import shutil
import zipfile

import pytest
from helpers import SPEECH, run_cli, write_manifest, write_whisper
from mock_hub import NEW, OLD, running_hub

SYSTEM = "pooled:frames=encoder,model=someone/whisper"


@pytest.fixture
def hub(tmp_path, training):
    """Has `run(machine, *arguments)`, where each machine has caches of its own."""
    with running_hub() as server:
        old = OLD, write_whisper(tmp_path / "old")
        (old[1] / "processor_config.json").write_text("{}")
        server.revisions = {"main": old, OLD: old, "v1": old}
        write_manifest(tmp_path / "train.csv", training.utterances[::4])

        def run(machine, *arguments, **more):
            environment = os.environ | {
                "HF_ENDPOINT": server.address,
                "HF_HUB_CACHE": str(tmp_path / machine / "hub"),
                "ISOGLOSS_CACHE": str(tmp_path / machine / "cache"),
            }
            return run_cli(*arguments, cwd=tmp_path, env=environment | more)

        def publish_new_weights():
            new = NEW, write_whisper(tmp_path / "new", seed=1)
            server.revisions |= {"main": new, NEW: new}

        server.run, server.publish_new_weights = run, publish_new_weights
        yield server


def train(hub, machine, system=SYSTEM, **environment):
    flags = "--system", system, "--detector", "energy", "--json"  # this hub has only the encoder
    return hub.run(machine, "train", "train.csv", "-o", "m", *flags, **environment)


def test_a_model_keeps_its_weights_when_new_ones_are_published(hub, tmp_path):
    assert json.loads(train(hub, "a").stdout)["systems"][0]["commit"] == OLD
    assert list((tmp_path / "a/hub").rglob("processor_config.json"))
    expected = hub.run("a", "identify", "m", SPEECH, "--json").stdout
    hub.publish_new_weights()
    assert hub.run("b", "identify", "m", SPEECH, "--json").stdout == expected != ""

    # Once converted, it needs neither the hub nor the download.
    shutil.rmtree(tmp_path / "b/hub")
    assert hub.run("b", "identify", "m", SPEECH, "--json", HF_HUB_OFFLINE="1").stdout == expected
    assert json.loads(train(hub, "b").stdout)["systems"][0]["commit"] == NEW
    assert json.loads(train(hub, "b", f"{SYSTEM}@v1").stdout)["systems"][0]["commit"] == OLD


def test_a_model_without_a_commit_works_again_once_its_weights_are_back(hub, tmp_path):
    train(hub, "a")
    with zipfile.ZipFile(tmp_path / "m") as source, zipfile.ZipFile(tmp_path / "m2", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(f'"{OLD}"'.encode(), b"null"))
    hub.publish_new_weights()
    refused = hub.run("b", "identify", "m2", SPEECH)
    assert refused.returncode == 2 and "checksum differs" in refused.stderr
    assert "--encoder" in refused.stderr and "--system" not in refused.stderr
    assert hub.run("c", "identify", "m2", SPEECH, "--encoder", "someone/whisper@v1").returncode == 0
    hub.revisions["main"] = hub.revisions[OLD]
    assert hub.run("b", "identify", "m2", SPEECH).returncode == 0


@pytest.mark.parametrize(
    ("name", "offline", "reason"),
    [
        ("someone/gated", "0", "it is gated. Accept its terms"),
        ("someone/absent", "0", "there is no such repository"),
        ("someone/whisper@v9", "0", "no such revision"),
        ("someone/whisper", "1", "offline"),
    ],
)
def test_a_download_that_fails_gives_its_reason(hub, name, offline, reason):
    done = train(hub, "a", f"encoder:model={name}", HF_HUB_OFFLINE=offline)
    assert done.returncode == 2 and reason.lower() in done.stderr.lower()
    assert "no download: gmm-svm" in done.stderr


def test_a_detector_that_cannot_be_had_names_the_ways_out(hub):
    done = hub.run("a", "train", "train.csv", "-o", "m", "--system", SYSTEM)
    assert done.returncode == 2
    assert "ISOGLOSS_DETECTOR" in done.stderr and "--detector energy" in done.stderr
