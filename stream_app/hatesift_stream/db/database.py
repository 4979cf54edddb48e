"""Opening the database, and the one way to write to it."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.bulk import inserting
from hatesift_stream.db.schema import SQLITE_PAGE_BYTES, identity
from hatesift_stream.settings.stores import StoreSettings

FILE = "hatesift.db"
ERASED = "erased"  # set in a connection's info by a transaction that removed text
OUTAGES = (DBAPIError, PoolTimeoutError)
_AFTER_COMMIT = "after commit"
_BUSY_SECONDS = 30
# With pages this small, the default cache and log would overflow in every batch of alerts.
_SQLITE = "PRAGMA secure_delete=ON; PRAGMA foreign_keys=ON; PRAGMA cache_size=-32000; PRAGMA wal_autocheckpoint=32000"
# Without these, a server that vanishes would hold a caller for as long as the kernel keeps trying.
_POSTGRES = {"connect_timeout": "5", "keepalives_idle": "15", "tcp_user_timeout": "30000", "client_encoding": "utf8"}
# The number spells "hatesift". The timeout frees the lock of a process that froze while holding it.
_POSTGRES_LOCK = "SELECT set_config('idle_in_transaction_session_timeout', '60s', true), {lock}(7521420821430494836)"
_BAD_URL = "Bad setting database: give postgresql://user:password@host/name, with special characters percent-encoded."

T = TypeVar("T")


def open_database(settings: StoreSettings) -> Engine:
    """Brings the tables up to date. Several processes may do so at once."""
    url = _url(settings)
    if url.drivername == "sqlite":
        engine = _open_sqlite(Path(str(url.database)).expanduser())
    else:
        url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES, **url.query})
        # A prepared statement keeps the plan that suited its tables while they were small.
        unprepared = {"prepare_threshold": None}
        engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, max_overflow=40, connect_args=unprepared)
    with writing(engine) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "hatesift_stream.db:migrations")
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise HatesiftError("The database was last used by a newer Hatesift. Upgrade to use it.") from error
    return engine


def missing_file(settings: StoreSettings) -> Path | None:
    """The path at which opening the database would create a new SQLite file, if it would."""
    url = _url(settings)
    path = Path(str(url.database)).expanduser()
    return path if url.drivername == "sqlite" and not path.exists() else None


@contextmanager
def using_database(settings: StoreSettings) -> Iterator[Engine]:
    """For a command that does one thing: an outage is an error of one line, not something to wait out."""
    try:
        engine = open_database(settings)
        try:
            yield engine
        finally:
            engine.dispose()
    except OUTAGES as error:
        raise HatesiftError(f"Cannot use the database: {describe_outage(error)}") from error


@contextmanager
def writing(engine: Engine, shared: bool = False) -> Iterator[Connection]:
    """A transaction. Writers take turns on PostgreSQL as on SQLite, so a deletion cannot slip past its alert.

    On PostgreSQL, those that are `shared` run beside each other, though never beside one that is not.
    """
    lock = _POSTGRES_LOCK.format(lock="pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock")
    with engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if engine.name == "sqlite" else lock)
        connection.info[_AFTER_COMMIT] = []
        yield connection
        callbacks = connection.info.pop(_AFTER_COMMIT)
        has_erased = connection.info.pop(ERASED, False)
    for callback in callbacks:
        callback()
    if has_erased:
        empty_log(engine)


def after_commit(connection: Connection, callback: Callable[[], object]) -> None:
    """For what must not happen if the transaction fails."""
    connection.info[_AFTER_COMMIT].append(callback)


def identity_of(engine: Engine) -> str:
    with engine.connect() as connection:
        return str(connection.scalar(select(identity.c.name)))


def insert_new(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Rows that are there already stay as they are."""
    if rows:
        statement, parameters = inserting(connection, table, rows)
        connection.execute(statement.on_conflict_do_nothing(), parameters)


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def chunks(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """A statement takes only so many parameters."""
    remaining = iter(values)
    while chunk := list(islice(remaining, size)):
        yield chunk


def empty_log(engine: Engine) -> bool:
    """SQLite's write-ahead log still holds erased text. False if a long read is in the way."""
    if engine.name != "sqlite":
        return True
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA busy_timeout = 1000")  # writers wait for as long as this does
        try:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")


def describe_outage(error: DBAPIError | PoolTimeoutError) -> str:
    """The driver's first line. Later ones may quote a row."""
    if isinstance(error, PoolTimeoutError):
        return "all connections to the database are busy"
    cause = str(error.orig).partition("\n")[0]
    code = getattr(error.orig, "sqlite_errorname", None)  # it tells a failed write from a failed read
    return f"{cause} ({code})" if code else cause


def _url(settings: StoreSettings) -> URL:
    if settings.database is None:
        return URL.create("sqlite", database=str(settings.home / FILE))
    try:
        url = make_url(settings.database.get_secret_value())
    except (ArgumentError, ValueError):
        raise HatesiftError(_BAD_URL) from None
    kind = url.get_backend_name()
    if kind == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    if kind not in ("postgres", "postgresql") or "@" in f"{url.host}{url.database}":  # the rest of a password
        raise HatesiftError(_BAD_URL)
    return url


def _open_sqlite(path: Path) -> Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    url = URL.create("sqlite", database=str(path))
    # The connection that was used last is the one whose cache is still good.
    engine = create_engine(
        url, hide_parameters=True, max_overflow=-1, pool_use_lifo=True, connect_args={"timeout": _BUSY_SECONDS}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(_SQLITE)

    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # the change to WAL fails instead of waiting its turn
        path.touch(0o600)
        with engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA page_size = {SQLITE_PAGE_BYTES}")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    finally:
        os.close(folder)
    return engine
