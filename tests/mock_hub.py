"""A stand-in for the Hugging Face hub, on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub

OLD, NEW = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves `server.revisions`, from names and commits to a commit and its folder."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.asked.append(path)
        api = re.fullmatch(r"/api/models/\w+/(\w+)(?:/(revision|tree)/(\w+))?/?", path)
        file = re.fullmatch(r"/\w+/(\w+)/(resolve)/(\w+)/(.+)", path)
        if not (match := api or file) or match[1] not in ("whisper", "accents", "gated"):
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        if (match[3] or "main") not in self.server.revisions:
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        commit, folder = self.server.revisions[match[3] or "main"]
        if file and match[1] == "gated":
            return self.reply(401, {"X-Error-Code": "GatedRepo"})
        if file and not (folder / match[4]).exists():
            return self.reply(404, {"X-Repo-Commit": commit, "X-Error-Code": "EntryNotFound"})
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


@contextmanager
def running_hub():
    """A server with no `revisions` yet, its `address`, and the paths that it was `asked` for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.revisions, server.asked = {}, []
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def use_hub(server, cache, monkeypatch):
    """Send this process's downloads, and its children's, to the server and into `cache`."""
    download = partial(huggingface_hub.snapshot_download, endpoint=server.address)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setenv("HF_ENDPOINT", server.address)
    monkeypatch.setenv("HF_HUB_CACHE", str(cache))
