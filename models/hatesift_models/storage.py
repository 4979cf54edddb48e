"""The files of a registry, in a folder or behind an fsspec URL. A reader never sees half a file."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Protocol

from hatesift_files.extras import how_to_install
from hatesift_models.errors import HatesiftError
from hatesift_models.exclusive import name_exclusively


class Storage(Protocol):
    name: str  # It is shown in messages, so it holds no password.

    def names(self, folder: str) -> list[str]:
        """Sorted. A folder that does not exist is empty."""

    def read(self, path: str) -> bytes | None: ...

    def write(self, path: str, data: bytes) -> None: ...

    def create(self, path: str, data: bytes) -> bool:
        """False if the file exists. Of several writers at once, one succeeds."""

    def remove(self, path: str) -> None:
        """Removes a file or a whole folder, if it is there."""


def open_storage(url: str) -> Storage:
    path = url.removeprefix("file://")
    return Remote(url) if "://" in path else Folder(Path(path))


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.name = str(root)

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self.root / folder) if not name.startswith("."))
        except FileNotFoundError:
            return []

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, path: str, data: bytes) -> None:
        with self._draft(path, data) as draft:
            draft.replace(self.root / path)

    def create(self, path: str, data: bytes) -> bool:
        with self._draft(path, data) as draft:
            return name_exclusively(draft, self.root / path)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            if (self.root / path).is_dir():
                shutil.rmtree(self.root / path)
            else:
                (self.root / path).unlink()

    @contextmanager
    def _draft(self, path: str, data: bytes) -> Iterator[Path]:
        draft = (self.root / path).with_name(f".{secrets.token_hex(8)}")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield draft
        finally:
            draft.unlink(missing_ok=True)


class Remote:
    def __init__(self, url: str) -> None:
        import fsspec  # A registry in a folder starts sooner without this import.

        self.name = re.sub(r"(?<=://)[^/]*@|\?.*", "", url)
        with self._named_faults():
            try:
                self._files, self._root = fsspec.url_to_fs(url, use_listings_cache=False)
            except ImportError as error:
                if url.startswith("s3"):
                    raise ImportError(how_to_install("s3")) from error
                raise

    def names(self, folder: str) -> list[str]:
        with self._named_faults():
            try:
                return sorted(PurePosixPath(path).name for path in self._files.ls(self._path(folder), detail=False))
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error.__cause__):  # a typo must not pass for an empty registry
                    raise
                return []

    def read(self, path: str) -> bytes | None:
        with self._named_faults():
            try:
                return bytes(self._files.cat_file(self._path(path)))
            except FileNotFoundError:
                return None

    def write(self, path: str, data: bytes) -> None:
        with self._named_faults():
            self._files.pipe_file(self._path(path), data)

    def create(self, path: str, data: bytes) -> bool:
        with self._named_faults():
            try:
                self._files.pipe_file(self._path(path), data, mode="create")
            except OSError:
                # Stores word a lost race differently, and a repeated request can lose to itself.
                found = self.read(path)
                if found is None:
                    raise
                return found == data
        return True

    def remove(self, path: str) -> None:
        with self._named_faults(), suppress(FileNotFoundError):
            self._files.rm(self._path(path), recursive=True)

    def _path(self, path: str) -> str:
        return str(PurePosixPath(self._root, path))

    @contextmanager
    def _named_faults(self) -> Iterator[None]:
        try:
            yield
        except HatesiftError:
            raise
        except Exception as error:  # each store's library has errors of its own
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise HatesiftError(f"Cannot use the registry {self.name}: {cause}") from error
