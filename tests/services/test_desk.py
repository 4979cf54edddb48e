"""The desk in a process of its own, beside a worker, on Kafka and Redis."""

import json

import pytest
import redis

from hatesift_stream.db.database import open_database
from hatesift_stream.review.recent import RecentPost
from hatesift_stream.review.traffic_log import recent_workers
from hatesift_stream.settings import Settings
from tests import tiny
from tests.desk.making import Store
from tests.desk.serving import lead_at, words_of
from tests.kafka import eventually, produce, read
from tests.site import served

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("live")]


async def test_a_parent_an_edit_and_an_erasure_cross_the_processes(kafka, redis_server, start, tmp_path):
    settings = Settings.load()
    store = Store(open_database(settings), settings)
    start("worker")

    async def until(condition):
        async def check():
            return condition()

        await eventually(check, seconds=300)

    def recent_authors():
        """Redis starts a new hash every ten minutes by the clock, so an edit may lie beside its post."""
        with redis.from_url(redis_server[0]) as client:
            hashes = client.scan_iter(f"{kafka.topic_prefix}recent:*", _type="hash")
            return {RecentPost(*json.loads(post)).author for key in hashes for post in client.hvals(key)}

    reply = {"id": "2", "author": "mo", "reply_to": "1", "text": tiny.HATEFUL}
    with served(tmp_path / "log", "serve") as server:
        lee = lead_at(server.base_url, store)
        await produce(kafka, [{"id": "1", "author": "pat", "text": tiny.KIND}, reply], partition=0)
        await until(lambda: store.rows("parents") and store.waiting() and recent_workers(store.engine))
        await until(lambda: "Posts 2 in the last 24 hours" in lee.words("/overview"))
        opened = lee.submit("/next")
        assert f"In reply to pat {tiny.KIND}" in words_of(opened)
        lee.save(opened, "normal")

        await produce(kafka, [reply | {"text": f"{tiny.HATEFUL} again"}], partition=0)
        await until(store.waiting)
        lee.judge("hate")
        await until(lambda: not store.rows("outbox"))
        assert [(event["id"], event["label"]) for event in await read(kafka, "verdicts")] == [
            ("2", "normal"),
            ("2", "hate"),
        ]

        assert recent_authors() == {"pat", "mo"}
        receipt = words_of(lee.submit("/privacy/erase", what="author", name="pat", source="plain"))
        assert ("parent 1" in receipt, "not complete" in receipt) == (True, False)
        assert (store.holds(tiny.KIND), recent_authors()) == (False, {"mo"})
        assert [event["author"] for event in await read(kafka, "deletions")] == ["pat"]
