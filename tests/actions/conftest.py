import pytest
from aiohttp.test_utils import TestServer as Server

from tests.actions import mocks
from tests.actions.making import Bench
from tests.desk.conftest import empty_database, postgres_server, postgres_settings, sqlite_store, store

__all__ = ["empty_database", "postgres_server", "postgres_settings", "sqlite_store", "store"]


@pytest.fixture
def bench(store, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    return Bench(store)


@pytest.fixture
async def mastodon(bench):
    mock = mocks.Mastodon()
    async with Server(mock.app, access_log=None) as server:
        bench.configure(mastodon_server=str(server.make_url("/")), mastodon_action_token=mocks.TOKEN)
        yield mock
    assert mock.violations == []


@pytest.fixture
async def ozone(bench):
    mock = mocks.Ozone()
    async with Server(mock.app, access_log=None) as server:
        account = {"bluesky_handle": "@bot.example", "bluesky_password": mocks.PASSWORD}
        bench.configure(ozone_labeler=mocks.LABELER, bluesky_server=str(server.make_url("")), **account)
        yield mock
    assert mock.violations == []
