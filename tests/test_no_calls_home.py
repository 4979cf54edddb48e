"""No process contacts anything that the user did not name, but for the one download of a backbone."""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests import tiny
from tests.command import write_posts
from tests.isolated import reached_by

RELEASED = Path(__file__).parent / "released/0.2.0"
LINGER_SECONDS = 15  # ONNX Runtime makes its first call within about ten
COMMIT = "0" * 40

UP = f"""
import os, signal, sys, threading, time
from hatesift_stream.cli.main import main

def stop_later():
    while not any(thread.name.startswith("network") for thread in threading.enumerate()):
        time.sleep(0.1)
    time.sleep({LINGER_SECONDS})
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=stop_later, daemon=True).start()
main()
"""
CLASSIFY = f"""
import time
from hatesift_stream import classify

assert classify({tiny.HATEFUL!r}).label == "hate"
time.sleep({LINGER_SECONDS})
"""
LOAD = f"""
from hatesift_models.network.backbone import load_backbone

print(load_backbone("example/tiny").tokenizer.encode({tiny.KIND!r}, add_special_tokens=False).tokens)
"""


def test_the_namespace_shows_a_lookup():
    look_up = "import contextlib, socket\nwith contextlib.suppress(OSError): socket.getaddrinfo('name.invalid', 1)"
    assert reached_by([sys.executable, "-c", look_up]) == {"name.invalid"}


def test_up_reaches_nothing(settings, scorer, tmp_path):
    posts = write_posts(tmp_path / "posts.jsonl", [{"id": 1, "text": tiny.HATEFUL}])
    own = {"HATESIFT_HOME": tmp_path, "HATESIFT_REGISTRY": settings.registry_url, "HATESIFT_MODEL": settings.model}
    assert reached_by([sys.executable, "-c", UP, "up", posts], **own) == set()


def test_classify_reaches_nothing_even_to_prepare_a_model_whose_backbone_is_from_the_hub(tmp_path):
    shutil.copytree(RELEASED / "hub", tmp_path / "hub")
    own = {
        "HATESIFT_MODEL": RELEASED / "home/registry/20270102-96623d",
        "HATESIFT_CACHE_DIR": tmp_path / "cache",
        "HF_HUB_CACHE": tmp_path / "hub",
    }
    assert reached_by([sys.executable, "-c", CLASSIFY], **own) == set()


class Hub(BaseHTTPRequestHandler):
    """Serves one folder as the only revision of every model."""

    def __init__(self, folder, requests, *arguments):
        self.folder = folder
        self.requests = requests
        super().__init__(*arguments)

    def do_HEAD(self):
        self.requests.append(self.headers["User-Agent"])
        body = self.content()
        self.send_response(200 if body else 404)
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return body

    def content(self):
        if self.path.partition("?")[0].endswith("/tree/main"):
            listing = [{"type": "file", "path": path.name, "size": 1, "oid": COMMIT} for path in self.folder.iterdir()]
            return json.dumps(listing).encode()
        file = self.folder / self.path.rpartition("/")[2]
        return file.read_bytes() if file.is_file() else b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_backbone):
    """Its address, and the user agent of each request so far."""
    requests = []
    with HTTPServer(("127.0.0.1", 0), functools.partial(Hub, tiny_backbone, requests)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_a_backbone_is_downloaded_whole_once_and_without_telemetry(hub, tmp_path):
    address, requests = hub
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "*"}

    def load():
        return subprocess.check_output([sys.executable, "-c", LOAD], env=environment, text=True).strip()

    assert load() == str(tiny.KIND.split())
    # With telemetry, the hub's client would also name the installed torch.
    assert {part.partition("/")[0] for agent in requests for part in agent.split("; ")} == {
        "unknown",
        "hf_hub",
        "python",
    }
    requests.clear()
    assert load() == str(tiny.KIND.split())
    assert requests == []
