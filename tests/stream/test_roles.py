"""Events on their way into the roles' stores: outages, bad events, and memory."""

import asyncio
import base64
import gc
import json
import sqlite3
import time
import tracemalloc
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY
from redis import ConnectionError as RedisConnectionError
from sqlalchemy import event
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from hatesift_models.errors import HatesiftError
from hatesift_stream.db import tombstones
from hatesift_stream.db.stores import Stores
from hatesift_stream.events.routing import Topic
from hatesift_stream.review import queue
from hatesift_stream.runtime import handover, roles
from hatesift_stream.runtime.dead_letters import _again
from hatesift_stream.runtime.handover import hand_over
from hatesift_stream.runtime.modes import DEMO, LIVE, REPLAY
from hatesift_stream.runtime.roles import Authors, Drift, Queue, check_role_names, chosen_roles
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader
from hatesift_stream.tasks import alongside
from tests.desk.making import Store, alert, deletion, until


@pytest.fixture
def role(tmp_path, monkeypatch):
    monkeypatch.setattr(handover, "RETRY_SECONDS", 0)
    settings = Settings.load(home=tmp_path, webhooks=["http://127.0.0.1:1/hook"])
    return Queue(settings, Stores(settings), None)


@pytest.fixture
def store(role):
    return Store(role.stores.database, role.settings)


def records(topic, *values):
    encoded = [value if isinstance(value, bytes | None) else json.dumps(value).encode() for value in values]
    return [
        SimpleNamespace(topic=f"hatesift.{topic}", partition=0, offset=n, timestamp=time.time() * 1000, value=value)
        for n, value in enumerate(encoded)
    ]


def fail_when(monkeypatch, error_for):
    """`error_for` gives the exception that a batch of events meets, if any."""
    take = queue.take

    def failing(engine, topic, events, budget):
        error = error_for(events)
        if error:
            raise error
        take(engine, topic, events, budget)

    monkeypatch.setattr(queue, "take", failing)


@pytest.mark.parametrize(
    ("error", "times", "logged"),
    [
        (PoolTimeoutError(), 3, "all connections to the database are busy"),
        (OperationalError("", None, sqlite3.OperationalError("database is locked")), 1, "database is locked"),
        (OSError(28, "No space left on device"), 1, "No space left on device"),
        (RedisConnectionError(), 1, "Redis gave ConnectionError"),
        (RuntimeError("a fault that nobody foresaw"), 1, ""),
    ],
)
async def test_a_passing_error_loses_no_deletion(role, store, monkeypatch, caplog, error, times, logged):
    store.take(alert(1))
    errors = [error] * times
    fail_when(monkeypatch, lambda events: errors and events and errors.pop())
    assert await hand_over(role, Topic.DELETIONS, records(Topic.DELETIONS, deletion("1"))) == []
    assert store.ids() == []
    assert logged in caplog.text


async def test_a_full_database_pauses_the_role_names_the_cause_and_recovers(role, store, caplog):
    limit = {"pages": 1}  # which SQLite raises to the file's present size

    @event.listens_for(store.engine, "checkout")
    def limit_the_file(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {limit['pages']}")

    def waiting():
        return REGISTRY.get_sample_value("hatesift_role_waiting", {"role": "queue"})

    taking = asyncio.create_task(hand_over(role, Topic.HATE, records(Topic.HATE, *map(alert, range(20)))))
    await until(lambda: "database or disk is full (SQLITE_FULL)" in caplog.text)
    assert (waiting(), store.ids()) == (1, [])
    limit["pages"] = 1_000_000
    assert await taking == []
    assert (waiting(), len(store.ids()), store.drops()) == (0, 20, {})


async def test_each_role_dead_letters_a_bad_event_with_its_fault_and_takes_the_rest(role, store):
    bad = {
        "it is not JSON": b"{",
        "it is not a JSON object": b"[]",
        "priority: Expected `float`, got `str`": alert(2, "private words", priority="high"),
        "id is longer than 16,384 characters": alert(3, id="a" * 20_000),
    }
    for each in chosen_roles(LIVE, role.settings, role.stores, None):
        if Topic.HATE in each.topics:
            letters = await hand_over(each, Topic.HATE, records(Topic.HATE, *bad.values(), alert(1)))
            reasons = [json.loads(letter.value)["reason"] for letter in letters]
            for reason, fault in zip(reasons, bad, strict=True):
                assert reason.startswith(f"the {each.name} role cannot read this event: {fault}")
            assert "private" not in str(reasons)
    assert (store.ids(), store.rows("deliveries")) == (["1"], 1)


async def test_an_event_that_always_fails_costs_only_itself_and_can_be_replayed(role, store, monkeypatch):
    fail_when(monkeypatch, lambda events: any(each["id"] == "2" for each in events) and ValueError("private"))
    arrivals = records(Topic.HATE, *map(alert, range(5)))
    (letter,) = await hand_over(role, Topic.HATE, arrivals)
    assert store.ids() == ["0", "1", "3", "4"]
    assert json.loads(letter.value)["reason"] == "the queue role cannot store this event: ValueError"
    assert base64.b64decode(json.loads(letter.value)["bytes"]) == arrivals[2].value
    assert await _again(role.settings, Reader(), letter) == (Topic.HATE, b"2", arrivals[2].value)


async def test_a_bad_event_stays_a_dead_letter_when_replayed(role):
    (letter,) = await hand_over(role, Topic.DELETIONS, records(Topic.DELETIONS, deletion(None, None)))
    assert "a deletion needs an id or an author" in json.loads(letter.value)["reason"]
    assert await _again(role.settings, Reader(), letter) == letter


async def test_a_role_that_fails_on_everything_stops_and_dead_letters_nothing(role, monkeypatch):
    fail_when(monkeypatch, lambda _: RuntimeError("on purpose"))
    with pytest.raises(RuntimeError, match="on purpose"):
        await hand_over(role, Topic.HATE, records(Topic.HATE, alert(1), alert(2)))


async def test_memory_stays_flat_over_weeks_of_deletions_and_new_authors(monkeypatch):
    """Each round is three days, which is longer than anything is kept in Redis."""
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(time, "time", lambda: clock.now)
    monkeypatch.setattr(roles, "SWEEP_SECONDS", 0.01)
    settings = Settings.load()
    stores = Stores(settings)
    authors, drift = Authors(settings, stores, None), Drift(settings, stores, None)
    keys = stores.redis.connection_pool.connection_kwargs["server"].dbs[0]._dict  # any command would touch them

    async def pass_three_days(first):
        authors.take(Topic.HATE, [alert(n) for n in range(first, first + 50)])
        deletions = [deletion(str(n)) for n in range(first + 25, first + 200)]
        deletions += [deletion(None, f"author-{n}") for n in range(first + 40, first + 60)]
        for role in (authors, drift):
            role.take(Topic.DELETIONS, deletions)
        assert len(keys) > 50
        clock.now += 3 * 86_400
        async with alongside(*authors.chores()):
            await until(lambda: not keys)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        sizes = [await pass_three_days(1000 * n) for n in range(7)]
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[2] < 50_000


def test_deletions_of_unflagged_posts_take_a_fixed_room_in_redis(monkeypatch):
    monkeypatch.setattr(tombstones, "KEPT", 50)
    settings = Settings.load()
    stores = Stores(settings)
    for role in (Authors(settings, stores, None), Drift(settings, stores, None)):
        role.take(Topic.DELETIONS, [deletion(str(n)) for n in range(300)])
    assert [stores.redis.zcard(key) for key in stores.redis.scan_iter()] == [50, 50]


def test_only_a_live_pipeline_starts_a_role_that_acts(role):
    def names(mode):
        return {each.name for each in chosen_roles(mode, role.settings, role.stores, None)}

    assert names(DEMO) == names(REPLAY) == {"queue", "authors", "drift"} < names(LIVE)


def test_a_misspelt_role_is_refused_with_the_right_names():
    check_role_names(Settings.load(roles="score,queue"))
    with pytest.raises(HatesiftError, match="'qeue' is none of score, queue, "):
        check_role_names(Settings.load(roles="score,qeue"))
