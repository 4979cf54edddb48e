"""Where a live feed goes on, and the events just before that point, which the service will send again."""

import hashlib
import os
from collections import OrderedDict
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import orjson

from hatesift_models.errors import HatesiftError

_REMEMBERED = 30_000
_SAVED = 2_000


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
        draft.write_bytes(orjson.dumps(self._asdict()))
        draft.replace(path)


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
