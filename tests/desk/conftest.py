import secrets

import pytest
from sqlalchemy import NullPool, create_engine

from hatesift_stream.db.database import open_database
from hatesift_stream.settings import Settings
from tests.desk.making import Store
from tests.services.postgres import postgres


def administer(server, statement):
    admin = create_engine(str(server).replace("://", "+psycopg://"), poolclass=NullPool)
    with admin.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(statement)


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture
def postgres_settings(postgres_server, tmp_path):
    """The database goes before its files reach the disk. Removing them all at the end would take minutes."""
    name = f"test_{secrets.token_hex(4)}"
    administer(postgres_server, f"CREATE DATABASE {name}")
    yield Settings.load(home=tmp_path, database=postgres_server.removesuffix("postgres") + name)
    administer(postgres_server, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def empty_database(request, tmp_path):
    """Settings for a database of each kind, without tables yet."""
    return Settings.load(home=tmp_path) if request.param == "sqlite" else request.getfixturevalue("postgres_settings")


@pytest.fixture
def store(empty_database):
    engine = open_database(empty_database)
    yield Store(engine, empty_database)
    engine.dispose()


@pytest.fixture
def sqlite_store(tmp_path):
    engine = open_database(settings := Settings.load(home=tmp_path))
    yield Store(engine, settings)
    engine.dispose()
