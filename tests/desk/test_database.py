import asyncio
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, NullPool, create_engine, insert, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from hatesift_models.errors import HatesiftError
from hatesift_stream.db import leases
from hatesift_stream.db.database import open_database, using_database, writing
from hatesift_stream.db.schema import metadata
from hatesift_stream.review import outbox
from hatesift_stream.settings import Settings
from tests.desk.making import Store, alert, until
from tests.released.test_released_home import FACTS, RELEASED
from tests.services.postgres import PASSWORD
from tests.services.servers import free_port


def test_the_migrations_build_the_schema(store):
    with store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "hatesift_version"})
        assert compare_metadata(context, metadata) == []


@pytest.mark.services
def test_the_rows_of_the_released_home_are_upgraded_on_postgresql_too(postgres_settings, tmp_path):
    released = create_engine(f"sqlite:///{shutil.copy(RELEASED / 'home/hatesift.db', tmp_path / 'released.db')}")
    tables = MetaData()
    tables.reflect(released, only=list(FACTS["rows"]))
    url = postgres_settings.database.get_secret_value().replace("://", "+psycopg://")
    with released.connect() as source, create_engine(url, poolclass=NullPool).begin() as target:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", "hatesift_stream.db:migrations")
        command.upgrade(config, "1")
        for table in tables.sorted_tables:
            for row in source.execute(select(table)).mappings():
                target.execute(insert(table).values(**row))

    with using_database(postgres_settings) as engine:
        store = Store(engine, postgres_settings)
        assert {table: store.rows(table) for table in FACTS["rows"]} == FACTS["rows"]
        assert [[entry.alert.id or entry.alert.author, entry.size] for entry in store.waiting()] == FACTS["queue"]


def test_many_can_open_a_new_database_at_once(empty_database):
    with ThreadPoolExecutor(6) as pool:
        engines = list(pool.map(open_database, [empty_database] * 6))
    assert [Store(engine, empty_database).rows("posts") for engine in engines] == [0] * 6
    for engine in engines:
        engine.dispose()


def test_a_newer_database_is_refused(store):
    with writing(store.engine) as connection:
        connection.exec_driver_sql("UPDATE hatesift_version SET version_num = 'later'")
    with pytest.raises(HatesiftError, match="newer Hatesift"):
        open_database(store.settings)


def test_the_files_are_private(sqlite_store):
    sqlite_store.take(alert(1))
    assert [stat.S_IMODE(path.stat().st_mode) for path in sqlite_store.settings.home.glob("*.db*")] == [0o600] * 3


@pytest.mark.parametrize(
    "url", ["secret", "mysql://me:secret@127.0.0.1/x", "postgres://me:a@secret@127.0.0.1/x", "postgres://me:secret/x"]
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(HatesiftError, match="Bad setting database") as caught:
        open_database(Settings.load(database=url))
    assert "secret" not in str(caught.value)


def test_a_command_names_an_outage_in_one_line():
    settings = Settings.load(database=f"postgres://me:secret@127.0.0.1:{free_port()}/x")
    with (
        pytest.raises(HatesiftError, match=r"^Cannot use the database: .*refused$") as caught,
        using_database(settings),
    ):
        pass
    assert "secret" not in str(caught.value)


@pytest.mark.services
async def test_nothing_is_lost_or_shown_in_an_outage(postgres_settings, postgres_server, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", 0.05)
    store, published = Store(open_database(postgres_settings), postgres_settings), []
    store.take(alert(1))
    store.judge(store.hire("ana"), "hate")

    async def publish(messages):
        published.extend(messages)

    postgres_server.stop()
    try:
        relay = asyncio.create_task(outbox.relay(store.engine, publish))
        with pytest.raises(DBAPIError) as caught:
            store.take(alert(2))
        await until(lambda: "Verdicts wait" in caplog.text)
    finally:
        postgres_server.start()
    await until(lambda: published)
    relay.cancel()
    store.take(alert(2))
    assert store.ids() == ["2"]
    assert not any(secret in f"{caught.value}{caplog.text}" for secret in (PASSWORD, "vermin"))
    store.engine.dispose()


def test_a_lease_has_one_holder_and_is_renewed(store, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.06)

    def deadline():
        with store.engine.connect() as connection:
            return connection.exec_driver_sql("SELECT until FROM leases").scalar()

    with leases.lease(store.engine, "refresh") as mine:
        first = deadline()
        monkeypatch.setattr(leases, "LEASE_SECONDS", 30)
        asyncio.run(until(lambda: deadline() > first + 1))
        with leases.lease(store.engine, "refresh") as theirs, leases.lease(store.engine, "other") as other:
            assert (mine, theirs, other) == (True, False, True)
    with leases.lease(store.engine, "refresh") as again:
        assert again


@pytest.mark.parametrize(("left", "free"), [(20, False), (-1, True), (3600, True)])
def test_another_hosts_lease_must_lapse(store, left, free):
    """One that ends in an hour is from before the clock went back."""
    with writing(store.engine) as connection:
        connection.exec_driver_sql(f"INSERT INTO leases VALUES ('refresh', 'elsewhere', {time.time() + left})")
    with leases.lease(store.engine, "refresh") as got:
        assert got is free


def work_until_stopped():
    for _ in range(6000):
        time.sleep(0.01)


def test_work_stops_when_another_process_takes_its_lease(store, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.06)

    def be_overtaken():
        with leases.lease(store.engine, "refresh"):
            with writing(store.engine) as connection:
                connection.exec_driver_sql("UPDATE leases SET holder = 'elsewhere'")
            with suppress(Exception):  # as a library may
                work_until_stopped()
            work_until_stopped()

    with pytest.raises(leases.LeaseLostError, match="The refresh has stopped"):
        be_overtaken()
    assert store.rows("leases") == 1


def test_work_stops_when_its_lease_cannot_be_renewed_in_time(sqlite_store, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.06)

    def lose_the_database():
        with leases.lease(sqlite_store.engine, "refresh"):
            monkeypatch.setattr(leases, "writing", Mock(side_effect=PoolTimeoutError))
            work_until_stopped()

    with pytest.raises(leases.LeaseLostError):
        lose_the_database()


def test_the_outbox_sends_long_ids_in_small_batches_and_in_order(store):
    ids = [f"{n:04}" + "語" * 2044 for n in range(150)]
    store.take(*(alert(post, "the same text") for post in ids))
    store.judge(store.hire("ana"), "hate")
    batches = list(iter(store.published, []))
    assert [event["id"] for batch in batches for event in batch] == ids
    assert max(map(len, batches)) * 2 * len(ids[0].encode()) < 600_000


_HOLDER = """
import sys
from hatesift_stream.settings import Settings
from hatesift_stream.db import database
from hatesift_stream.db import leases
with leases.lease(database.open_database(Settings.load(home=sys.argv[1])), "refresh") as got:
    print(got, flush=True)
    input()
"""


def test_a_holder_that_was_killed_here_frees_its_lease_at_once(sqlite_store):
    arguments = [sys.executable, "-c", _HOLDER, sqlite_store.settings.home]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "True\n"
        with leases.lease(sqlite_store.engine, "refresh") as before:
            holder.kill()
    with leases.lease(sqlite_store.engine, "refresh") as after:
        assert (before, after) == (False, True)
