"""Workers store alerts side by side on PostgreSQL. Each test holds one in its transaction while another runs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from sqlalchemy import event, text

from hatesift_stream.db.database import open_database
from tests.desk.making import Store, ago, alert

pytestmark = pytest.mark.services
PATIENCE = 120


@pytest.fixture
def store(postgres_settings):
    engine = open_database(postgres_settings)
    store = Store(engine, postgres_settings)
    store.take(alert("first", reply_to="p"))
    yield store
    engine.dispose()


@contextmanager
def held_while_storing(store, *alerts):
    """Another worker has written these posts, and goes on once the block ends. Yields a pool for work beside it."""
    has_written = threading.Event()
    may_go_on = threading.Event()
    engine = open_database(store.settings)

    @event.listens_for(engine, "after_cursor_execute")
    def hold(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO detections"):
            has_written.set()
            may_go_on.wait()

    with ThreadPoolExecutor(2) as pool:
        storing = pool.submit(Store(engine, store.settings).take, *alerts)
        try:
            assert has_written.wait(PATIENCE)
            yield pool
        finally:
            may_go_on.set()
        storing.result()
    engine.dispose()


def until_it_waits_for_a_lock(store, work):
    with store.engine.connect() as connection:
        while not connection.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")):
            assert not work.done(), "it did not wait"
            time.sleep(0.02)


def test_no_worker_waits_for_another_even_if_both_join_one_item(store):
    with held_while_storing(store, alert(1), alert(2, reply_to="p", priority=0.9)) as pool:
        pool.submit(store.take, alert(3), alert(4, reply_to="p")).result(PATIENCE)
    assert [(entry.alert.id, entry.size) for entry in store.waiting()] == [("2", 3), ("1", 1), ("3", 1)]


@pytest.mark.parametrize(("post", "size"), [(1, 1), (2, 2)], ids=["a replay", "a copy"])
def test_the_same_text_from_two_workers_makes_one_item(store, post, size):
    with held_while_storing(store, alert(1, "the same words")) as pool:
        other = pool.submit(store.take, alert(post, "the same words"))
        until_it_waits_for_a_lock(store, other)
    other.result()
    assert [entry.size for entry in store.waiting()] == [1, size]


def test_a_post_and_its_edit_from_two_workers_wait_once(store):
    with held_while_storing(store, alert(1, "kind words", at=ago(50))) as pool:
        pool.submit(store.take, alert(1, "cruel words", at=ago(40))).result(PATIENCE)
    assert [entry.alert.text for entry in store.waiting()[1:]] == ["cruel words"]


def test_a_deletion_cannot_slip_past_its_alert(store):
    with held_while_storing(store, alert(1, "private words")) as pool:
        deleting = pool.submit(store.delete, "1")
        until_it_waits_for_a_lock(store, deleting)
    deleting.result()
    assert not store.holds("private")
