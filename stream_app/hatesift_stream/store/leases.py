"""One holder at a time, across hosts."""

import fcntl
import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, delete, extract, func, insert, select, update
from sqlalchemy.exc import DBAPIError

from hatesift_stream.store.database import describe_outage, writing
from hatesift_stream.store.schema import leases

LEASE_SECONDS = 30.0

log = logging.getLogger(__name__)


@contextmanager
def lease(engine: Engine, name: str) -> Iterator[bool]:
    """Yields whether it got the lease, and renews it until the block ends.

    The holder's name is that of a file which it keeps locked. The kernel unlocks it when the process dies, so on the
    same host nobody has to wait for the lease to lapse.
    """
    with tempfile.NamedTemporaryFile(prefix="hatesift-lease-") as proof:
        fcntl.flock(proof, fcntl.LOCK_EX)
        holder = Path(proof.name).name
        if not _acquire(engine, name, holder):
            yield False
            return
        done = threading.Event()
        renewer = threading.Thread(target=_renew, args=(engine, name, holder, done), name="lease", daemon=True)
        renewer.start()
        try:
            yield True
        finally:
            done.set()
            renewer.join()
            with suppress(DBAPIError), writing(engine) as connection:  # else it lapses
                connection.execute(delete(leases).where(leases.c.name == name, leases.c.holder == holder))


def _acquire(engine: Engine, name: str, holder: str) -> bool:
    with writing(engine) as connection:
        now, held = _now(connection), connection.execute(select(leases).where(leases.c.name == name)).first()
        if held and not _has_died_here(held.holder) and held.until > now:
            return False
        connection.execute(delete(leases).where(leases.c.name == name))
        connection.execute(insert(leases).values(name=name, holder=holder, until=now + LEASE_SECONDS))
        return True


def _renew(engine: Engine, name: str, holder: str, done: threading.Event) -> None:
    mine = update(leases).where(leases.c.name == name, leases.c.holder == holder)
    while not done.wait(LEASE_SECONDS / 6):
        try:
            with writing(engine) as connection:
                if not connection.execute(mine.values(until=_now(connection) + LEASE_SECONDS)).rowcount:
                    log.warning("The lease on %s lapsed, and another process took it.", name)
                    return
        except DBAPIError as error:
            log.warning("Cannot renew the lease on %s: %s", name, describe_outage(error))


def _has_died_here(holder: str) -> bool:
    path = Path(tempfile.gettempdir(), Path(holder).name)
    try:
        with path.open("rb") as proof:
            fcntl.flock(proof, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
    except OSError:  # still locked, or on another host
        return False
    return True


def _now(connection: Connection) -> float:
    """Hosts' clocks differ, so the server's decides."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.execute(select(extract("epoch", func.clock_timestamp()))).scalar_one())
