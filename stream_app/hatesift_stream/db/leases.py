"""One holder at a time, across hosts."""

import fcntl
import logging
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Engine, delete, insert, select, update

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.clock import is_pending, wall_time
from hatesift_stream.db.database import OUTAGES, describe_outage, writing
from hatesift_stream.db.schema import leases

LEASE_SECONDS = 30.0

log = logging.getLogger(__name__)


class LeaseLostError(HatesiftError):
    def __init__(self, name: str) -> None:
        super().__init__(f"The {name} has stopped: its lease lapsed, so another process may be doing the same.")


@contextmanager
def lease(engine: Engine, name: str) -> Iterator[bool]:
    """Yields whether it got the lease, and renews it until the block ends. Only the main thread may call it.

    If the lease is lost, `LeaseLostError` is raised wherever the block has got to.

    The holder's name is that of a file which it keeps locked. The kernel unlocks it when the process dies, so on the
    same host nobody has to wait for the lease to lapse.
    """
    with tempfile.NamedTemporaryFile(prefix="hatesift-lease-") as proof:
        fcntl.flock(proof, fcntl.LOCK_EX)
        holder = Path(proof.name).name
        if not _acquire(engine, name, holder):
            yield False
            return
        try:
            with _interrupting(LeaseLostError(name), lambda done: _keep(engine, name, holder, done)):
                yield True
        finally:
            with suppress(*OUTAGES), writing(engine) as connection:  # else it lapses
                connection.execute(delete(leases).where(leases.c.name == name, leases.c.holder == holder))


def is_leased(engine: Engine, name: str) -> bool:
    with engine.connect() as connection:
        is_live = is_pending(leases.c.until, wall_time(connection), LEASE_SECONDS)
        return connection.scalar(select(leases.c.holder).where(leases.c.name == name, is_live)) is not None


@contextmanager
def _interrupting(error: Exception, watch: Callable[[threading.Event], None]) -> Iterator[None]:
    """Runs `watch` beside the block, whose end sets the event. If `watch` ends first, the block gets `error`."""
    done = threading.Event()
    main_thread = threading.get_ident()

    def raise_error(*_: object) -> None:
        if not done.is_set():
            raise error

    def guard() -> None:
        watch(done)
        while not done.is_set():  # again, in case a library catches every exception
            signal.pthread_kill(main_thread, signal.SIGUSR1)
            done.wait(LEASE_SECONDS / 6)

    earlier_handler = signal.signal(signal.SIGUSR1, raise_error)
    thread = threading.Thread(target=guard, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        signal.signal(signal.SIGUSR1, earlier_handler)


def _acquire(engine: Engine, name: str, holder: str) -> bool:
    with writing(engine) as connection:
        now = wall_time(connection)
        current = select(leases.c.holder).where(leases.c.name == name, is_pending(leases.c.until, now, LEASE_SECONDS))
        other_holder = connection.scalar(current)
        if other_holder and not _has_died_here(other_holder):
            return False
        connection.execute(delete(leases).where(leases.c.name == name))
        connection.execute(insert(leases).values(name=name, holder=holder, until=now + LEASE_SECONDS))
        return True


def _keep(engine: Engine, name: str, holder: str, done: threading.Event) -> None:
    """Renews it until `done`, or until another process has it or could have it."""
    mine = update(leases).where(leases.c.name == name, leases.c.holder == holder)
    renewed = time.monotonic()
    while not done.wait(LEASE_SECONDS / 6):
        try:
            with writing(engine) as connection:
                if not connection.execute(mine.values(until=wall_time(connection) + LEASE_SECONDS)).rowcount:
                    return
            renewed = time.monotonic()
        except OUTAGES as error:
            log.warning("Cannot renew the lease on %s: %s", name, describe_outage(error))
            if time.monotonic() - renewed > LEASE_SECONDS:
                return


def _has_died_here(holder: str) -> bool:
    path = Path(tempfile.gettempdir(), Path(holder).name)
    try:
        with path.open("rb") as proof:
            fcntl.flock(proof, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
    except OSError:  # still locked, or on another host
        return False
    return True
