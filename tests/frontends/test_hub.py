"""Pretrained weights from a stand-in for the hub, on loopback."""

import hashlib
import json
import os
import re
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import SPEECH, run_cli, write_manifest, write_whisper

OLD, NEW = "a" * 40, "b" * 40
SYSTEM = "pooled:frames=encoder,model=someone/whisper"


class Hub(BaseHTTPRequestHandler):
    """Serves `server.revisions`, from names and commits to a commit and its folder."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        api = re.fullmatch(r"/api/models/\w+/(\w+)(?:/(revision|tree)/(\w+))?/?", path)
        file = re.fullmatch(r"/\w+/(\w+)/(resolve)/(\w+)/(.+)", path)
        if not (match := api or file) or match[1] not in ("whisper", "gated"):
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        if (match[3] or "main") not in self.server.revisions:
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        commit, folder = self.server.revisions[match[3] or "main"]
        if file and match[1] == "gated":
            return self.reply(401, {"X-Error-Code": "GatedRepo"})
        if file:
            data = (folder / match[4]).read_bytes()
            tag = hashlib.sha256(data).hexdigest()
            return self.reply(200, {"X-Repo-Commit": commit, "ETag": f'"{tag}"'}, data)
        files = [
            {"type": "file", "path": p.name, "size": p.stat().st_size, "oid": commit}
            for p in folder.iterdir()
        ]
        about = {"id": "x/y", "sha": commit, "siblings": [{"rfilename": x["path"]} for x in files]}
        return self.reply(200, {}, json.dumps(files if match[2] == "tree" else about).encode())

    do_HEAD = do_GET

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, training):
    """Has `run(machine, *arguments)`, where each machine has caches of its own."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        old = OLD, write_whisper(tmp_path / "old")
        (old[1] / "processor_config.json").write_text("{}")
        server.revisions = {"main": old, OLD: old, "v1": old}
        write_manifest(tmp_path / "train.csv", training.utterances[::4])

        def run(machine, *arguments, **more):
            environment = os.environ | {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HUB_CACHE": str(tmp_path / machine / "hub"),
                "ISOGLOSS_CACHE": str(tmp_path / machine / "cache"),
            }
            return run_cli(*arguments, cwd=tmp_path, env=environment | more)

        def publish_new_weights():
            new = NEW, write_whisper(tmp_path / "new", seed=1)
            server.revisions |= {"main": new, NEW: new}

        server.run, server.publish_new_weights = run, publish_new_weights
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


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
