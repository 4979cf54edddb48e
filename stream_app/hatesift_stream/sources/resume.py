"""Where a live feed goes on, and the events just before that point, which the server will send again."""

import hashlib
import logging
import os
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import orjson

from hatesift_models.errors import HatesiftError

_REMEMBERED = 30_000
_SAVED = 2_000
_RETRY_SECONDS = 2
_RETRIES_BETWEEN_LOGS = 30

log = logging.getLogger(__name__)


class Cursor(NamedTuple):
    position: int | None = None
    recent: tuple[int, ...] = ()  # fingerprints, the newest first

    @classmethod
    def load(cls, path: Path) -> "Cursor":
        try:
            saved = orjson.loads(path.read_bytes())
            return cls(int(saved["position"]), tuple(map(int, saved["recent"])))
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError, KeyError):
            raise HatesiftError(f"The resume point in {path} is damaged. Delete it to start from now.") from None

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.part")
        try:
            draft.write_bytes(orjson.dumps(self._asdict()))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class ResumePoint:
    """The cursor on disk. One that cannot be written leaves the one before it, which costs repeats but no post."""

    def __init__(self, path: Path, former_path: Path | None = None) -> None:
        self._path = path
        self._unsaved: Cursor | None = None
        self.cursor = Cursor.load(former_path if former_path and not path.exists() else path)

    def move(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self._unsaved = cursor
        with suppress(OSError):  # `until_saved` names the cause
            cursor.save(self._path)
            self._unsaved = None

    async def until_saved(self, sleep: Callable[[float], Awaitable[object]]) -> None:
        """Holds the feed back for as long as the disk is full, say."""
        failures = 0
        while self._unsaved is not None:
            try:
                self._unsaved.save(self._path)
                self._unsaved = None
            except OSError as error:
                if failures % _RETRIES_BETWEEN_LOGS == 0:
                    log.error("The feed pauses until it can write %s: %s.", self._path, error.strerror)
                failures += 1
                await sleep(_RETRY_SECONDS)
        if failures:
            log.warning("The resume point is saved, and the feed goes on.")


class Progress:
    """Only an event that was seen is dropped. Positions cannot tell: they repeat, and a server may start anew."""

    def __init__(self, cursor: Cursor) -> None:
        self.position = cursor.position
        self._seen = OrderedDict.fromkeys(reversed(cursor.recent))

    def is_new(self, identity: object) -> bool:
        fingerprint = int.from_bytes(hashlib.blake2b(repr(identity).encode(), digest_size=8).digest())
        if fingerprint in self._seen:
            return False
        self._seen[fingerprint] = None
        if len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)
        return True

    def cursor(self) -> Cursor:
        return Cursor(self.position, tuple(islice(reversed(self._seen), _SAVED)))
