import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from graflag_data.cli import main


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """An empty working folder, with none of the user's dataset settings."""
    for name in ("GRAFLAG_DATA_MIRROR", "GRAFLAG_DATASETS", "GRAFLAG_SHARED", "GRAFLAG_DATA_MAX_GB"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def describe(tmp_path):
    def describe(name="d", **descriptor):
        folder = tmp_path / "datasets" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "metadata.json").write_text(json.dumps({"name": name, **descriptor}))
        return folder

    return describe


@pytest.fixture
def cli(capsys):
    def cli(*args):
        return (main([str(arg) for arg in args]), *capsys.readouterr())

    return cli


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.server.files.get(self.path)
        if body is None:
            return self.send_error(404)
        tag = f'"{hash(body)}"'
        resumes = server.ranges and self.headers.get("If-Range") == tag
        start = int(self.headers["Range"][6:-1]) if resumes else 0
        server.starts.append(start)
        if start and start >= len(body):
            return self.send_error(416)
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(body) - start)
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        return self.wfile.write(body[start:][: server.cut_after])

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """Serves ranges, notes where each answer started, and can hang up after `cut_after` bytes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.starts, self.cut_after, self.ranges = {}, [], None, True

    def offer(self, name, body):
        self.files[f"/{name}"] = body
        return f"http://127.0.0.1:{self.server_port}/{name}"


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()
