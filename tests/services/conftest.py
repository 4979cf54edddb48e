import os
import subprocess

import pytest

from tests.command import COMMAND
from tests.services import servers


@pytest.fixture
def redis_server(tmp_path):
    with servers.redis(tmp_path) as server:
        yield server


@pytest.fixture
def live(kafka, scorer, redis_server, monkeypatch, tmp_path):
    """Points every command at fresh topics, a fresh Redis and an empty database."""
    for name in ("model", "broker", "topic_prefix"):
        monkeypatch.setenv(f"HATESIFT_{name.upper()}", getattr(kafka, name))
    monkeypatch.setenv("HATESIFT_REDIS", redis_server[0])
    monkeypatch.setenv("HATESIFT_DATABASE", f"sqlite:///{tmp_path}/desk.db")


@pytest.fixture
def start():
    """Starts a command with some settings, and ends it with the test."""
    processes = []

    def start(*arguments, **settings):
        own = {f"HATESIFT_{name.upper()}": str(value) for name, value in ({"metrics_port": 0} | settings).items()}
        processes.append(subprocess.Popen([*COMMAND, *arguments], env=os.environ | own))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
