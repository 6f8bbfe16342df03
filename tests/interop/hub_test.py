"""Checks that wick and huggingface_hub use each other's cache, which a mock Hub on the loopback address fills."""

import hashlib
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir

COMMIT = "c" * 40
FILES = {"config.json": b"{}\n", "empty": b"", "deep/model.safetensors": bytes(range(256)) * 1000}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = FILES[self.path.split("/", 5)[5]]
        digest = hashlib.sha256(body) if len(body) > 100 else hashlib.sha1(b"blob %d\0" % len(body) + body)
        self.send_response(200)
        self.send_header("ETag", f'"{digest.hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.server.downloads += 1
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.downloads = 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def with_wick(hub, home, name, offline):
    environment = {"HF_HOME": home, "HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": str(offline)}
    words = [Path(os.environ["WICK_BIN"]) / "data-tool", "fetch", "org/net", name]
    return subprocess.check_output(words, env=environment, text=True).strip()


def with_python(hub, home, name, offline):
    options = {"cache_dir": home / "hub", "endpoint": hub.url, "token": False, "local_files_only": offline}
    return hf_hub_download("org/net", name, headers={"user-agent": "test"}, **options)


@pytest.mark.parametrize(("first", "second"), [(with_wick, with_python), (with_python, with_wick)])
def test_what_one_downloads_the_other_finds(hub, tmp_path, first, second):
    for name, body in FILES.items():
        path = first(hub, tmp_path, name, offline=False)
        assert Path(path).read_bytes() == body
        downloads = hub.downloads
        assert second(hub, tmp_path, name, offline=True) == path
        assert second(hub, tmp_path, name, offline=False) == path
        assert hub.downloads == downloads

    cache = scan_cache_dir(tmp_path / "hub")
    assert cache.warnings == []
    assert [(repo.repo_id, repo.nb_files, set(repo.refs)) for repo in cache.repos] == [("org/net", 3, {"main"})]
