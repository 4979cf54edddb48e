"""The cache of bundles' CPU forms. It keeps those in use and the few that were loaded last."""

import fcntl
import os
import re
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.progress import note

GRAPH_VERSION = 5  # raise it with any change to the graph, so that cached ones are built again
KEPT_FORMS = 3  # the one that serves, the one that a rollback returns to, and one that is being tried
_NAME = re.compile(r"[0-9a-f]{32}-cpu\d+")


class CpuForm:
    """While this object lives, it holds a shared lock on its folder, and no process removes that."""

    def __init__(self, bundle: Bundle, cache_dir: Path) -> None:
        self.folder = cache_dir / f"{bundle.checksum[:32]}-cpu{GRAPH_VERSION}"
        while not self._hold():
            _build(bundle, self.folder)
        with suppress(OSError):  # a cache that cannot be written still serves
            os.utime(self.folder)
            _prune(cache_dir)

    def _hold(self) -> bool:
        """False if the folder is not there, or was removed just before the lock was taken."""
        try:
            descriptor = os.open(self.folder, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            return False
        weakref.finalize(self, os.close, descriptor)
        with suppress(OSError):  # where there are no locks, nothing is pruned either
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        return self.folder.exists()


def _prune(cache_dir: Path) -> None:
    forms = [folder for folder in cache_dir.iterdir() if _NAME.fullmatch(folder.name)]
    forms.sort(key=os.path.getmtime, reverse=True)
    for folder in forms[KEPT_FORMS:]:
        with suppress(OSError):  # it is in use, or another process has removed it
            _remove_if_unused(folder)


def _remove_if_unused(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Moved away first, so that nobody finds half a form.
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as discarded:
            folder.rename(Path(discarded, folder.name))
    finally:
        os.close(descriptor)


def _build(bundle: Bundle, folder: Path) -> None:
    """The form is built in a process of its own, so that the memory goes back to the system."""
    version = bundle.manifest.version
    note(f"Preparing model {version} for this CPU, which may download its backbone. This happens once.")
    command = [sys.executable, "-P", "-m", "hatesift_models.network.cpu_build", str(bundle.folder), str(folder)]
    build = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if build.returncode:
        raise HatesiftError(build.stderr.strip().rpartition("\n")[2] or "Preparing the model for this CPU failed.")
