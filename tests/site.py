"""A command that serves HTTP, as a process on a free port."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.command import COMMAND
from tests.services.servers import free_port


@contextmanager
def served(log, *arguments, **settings):
    """Yields a client. The process must end well on SIGTERM."""
    port = free_port()
    environment = os.environ | {f"HATESIFT_{name.upper()}": str(value) for name, value in settings.items()}
    command = [*COMMAND, *map(str, arguments), "--port", str(port)]
    with log.open("a") as out, subprocess.Popen(command, env=environment, stderr=out, stdout=out) as process:
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
                while process.poll() is None and not _is_ready(client):
                    time.sleep(0.1)
                assert process.poll() is None, log.read_text()
                client.process = process
                yield client
            process.terminate()
            assert process.wait(60) in (0, -9), log.read_text()
        finally:
            process.kill()
    assert "Traceback" not in log.read_text()


def schemathesis(client, folder, *options):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json", *options]
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance", "--seed", "0", "-n", "25"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=os.environ | {"no_proxy": "*"})
    assert result.returncode == 0, result.stdout


def _is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/readyz").is_success
