"""A record that kills the process, rather than raise, would do so again after every restart.

So each process keeps a journal: a locked file with the fingerprints of the records that it is reading or scoring. A
journal that nobody has locked tells what was open at a death. A record that is in several is tried with nothing else
open, and one that has been fatal alone too is set aside.
"""

import asyncio
import fcntl
import hashlib
import logging
import os
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hatesift_stream.kafka.ledger import Record

FOLDER = "open-records"
_SUSPECT_DEATHS = 2
_FATAL_DEATHS = 3
_FATAL_DEATHS_ALONE = 2  # the others may have been a neighbour's doing, or nobody's
_KEPT_JOURNALS = 256
_FINGERPRINT_BYTES = 8

log = logging.getLogger(__name__)


class DeathWatch:
    """`journal` is a file's descriptor, and `deaths` has the fingerprints that were open at each earlier death."""

    def __init__(self, journal: int | None = None, deaths: Sequence[set[bytes]] = ()) -> None:
        self._journal = journal
        counts = Counter(mark for marks in deaths for mark in marks)
        alone = Counter(mark for marks in deaths if len(marks) == 1 for mark in marks)
        fatal_alone = {mark for mark in alone if alone[mark] >= _FATAL_DEATHS_ALONE}
        self._fatal = {mark for mark in fatal_alone if counts[mark] >= _FATAL_DEATHS}
        self._suspects = {mark for mark in counts if counts[mark] >= _SUSPECT_DEATHS} - self._fatal
        self._open: list[bytes] = []
        self._nothing_open = asyncio.Event()
        self._nothing_open.set()

    def is_fatal(self, record: Record) -> bool:
        return bool(self._fatal) and _fingerprint(record) in self._fatal

    async def try_suspects(self, records: Sequence[Record], attempt: Callable[[Record], Awaitable[object]]) -> None:
        """One at a time, so that a death points to one record."""
        if not self._suspects:
            return
        for record in records:
            if _fingerprint(record) in self._suspects:
                await self._nothing_open.wait()
                close = self.open([record])
                await attempt(record)
                close()
                self._suspects.remove(_fingerprint(record))

    def open(self, records: Sequence[Record]) -> Callable[[], None]:
        """Gives what to call once they are scored. After a failure they stay open, since the process then ends."""
        marks = b"".join(map(_fingerprint, records))
        self._open.append(marks)
        self._nothing_open.clear()
        self._write()

        def close() -> None:
            self._open.remove(marks)
            if not self._open:
                self._nothing_open.set()
            self._write()

        return close

    def _write(self) -> None:
        if self._journal is not None:
            content = b"".join(self._open)
            with suppress(OSError):  # scoring goes on with a full disk
                os.pwrite(self._journal, content, 0)
                os.ftruncate(self._journal, len(content))


@contextmanager
def watching_for_deaths(home: Path) -> Iterator[DeathWatch]:
    """An orderly stop ends the row of deaths, so that a replay gives what was set aside another chance."""
    folder = home / FOLDER
    own = folder / f"{time.time_ns()}-{secrets.token_hex(4)}.open"
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            deaths = _read_deaths(folder)
            journal = os.open(own.with_suffix(".new"), os.O_CREAT | os.O_WRONLY, 0o600)
            stack.callback(os.close, journal)
            fcntl.flock(journal, fcntl.LOCK_EX)
            own.with_suffix(".new").rename(own)  # only now, or another process could take it for a dead one's
            watch = DeathWatch(journal, list(deaths.values()))
        except OSError as error:
            log.warning("A record that kills this process will not be set aside: %s: %s.", folder, error.strerror)
            deaths = {}
            watch = DeathWatch()
        yield watch
        for path in (own, *deaths):
            with suppress(OSError):
                path.unlink()


def _read_deaths(folder: Path) -> dict[Path, set[bytes]]:
    deaths: dict[Path, set[bytes]] = {}
    for path in sorted(folder.glob("*.open"), reverse=True):
        with suppress(BlockingIOError, FileNotFoundError), path.open("rb") as journal:
            fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)  # refused while its process lives
            content = journal.read()
            marks = {content[n : n + _FINGERPRINT_BYTES] for n in range(0, len(content), _FINGERPRINT_BYTES)}
            if marks and len(deaths) < _KEPT_JOURNALS:
                deaths[path] = marks
            else:
                path.unlink()
    return deaths


def _fingerprint(record: Record) -> bytes:
    """Of the content, since a feed that resumes puts the same record at another offset."""
    return hashlib.blake2b(record.value or b"", digest_size=_FINGERPRINT_BYTES).digest()
