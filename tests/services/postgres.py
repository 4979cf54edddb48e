"""PostgreSQL on loopback, for as long as a `with` block lasts."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.services.servers import free_port

PASSWORD = "open-sesame"
# It refuses to run as root, and no other user can enter pytest's folders. So its data has a folder of its own.
_USER = "nobody" if os.geteuid() == 0 else None


class Server(str):
    """The URL, with the means to stop and start what is behind it."""

    def __new__(cls, data, log):
        port = free_port()
        server = super().__new__(cls, f"postgresql://hatesift:{PASSWORD}@127.0.0.1:{port}/postgres")
        server._data, server._log, server._port = data, log, port
        return server

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self.run("pg_ctl", "start", "--wait", "--options", options)

    def stop(self):
        self.run("pg_ctl", "stop", "--wait", "--mode", "fast")

    def run(self, program, *arguments, check=True):
        packaged = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        command = [packaged[-1] if packaged else program, *arguments, "--pgdata", self._data]
        with self._log.open("a") as log:
            subprocess.run(command, user=_USER, cwd=self._data, stdout=log, stderr=log, check=check)


@contextmanager
def postgres(folder):
    """Its log goes into `folder`."""
    with tempfile.TemporaryDirectory(prefix="hatesift-postgres-") as data:
        if _USER:
            shutil.chown(data, _USER)
        server = Server(data, Path(folder) / "postgres.log")
        server.run("initdb", "--username=hatesift", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        try:
            server.start()
            yield server
        finally:
            server.run("pg_ctl", "stop", "--wait", "--mode", "immediate", check=False)
