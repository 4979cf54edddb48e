import asyncio
import time
from datetime import UTC, datetime, timedelta

import orjson
import pytest
from aiokafka import AIOKafkaProducer

from hatesift_stream.db.database import using_database
from hatesift_stream.events.routing import Topic
from hatesift_stream.refresh import recent
from hatesift_stream.refresh.recent import recent_posts
from hatesift_stream.review import queue
from hatesift_stream.settings import Settings
from tests.desk.making import ago, alert

DAY = 86_400


@pytest.fixture
def database(tmp_path):
    """With the alerts of a feed of which a sixteenth was drawn: those whose id starts with 0."""
    alerts = [
        alert(1, "from yesterday", event_id="0a" * 16, reason="sample", at=ago(DAY)),
        alert(2, "drawn", event_id="0b" * 16, reason="sample"),
        alert(3, "flagged and drawn", event_id="0c" * 16),
        alert(4, "flagged", event_id="ff" * 16),
        alert(5, "from another program", event_id="mine"),
    ]
    with using_database(Settings.load(home=tmp_path)) as database:
        queue.take(database, Topic.REVIEW, alerts)
        yield database


@pytest.mark.parametrize(
    ("alarm_age", "expected"),
    [
        (None, ["flagged and drawn", "drawn", "from yesterday"]),
        (timedelta(0), ["from yesterday"]),
        (timedelta(days=30), ["flagged and drawn", "drawn", "from yesterday"]),
    ],
    ids=["no alarm", "a new alarm", "an old alarm"],
)
def test_without_a_broker_the_store_gives_a_fair_sample(database, alarm_age, expected):
    alarm = None if alarm_age is None else datetime.now(UTC) - alarm_age
    assert recent_posts(Settings.load(review_sample=1 / 16), database, alarm) == expected


def test_the_store_stands_in_for_a_broker_that_is_down(database, monkeypatch, caplog):
    async def time_out(*_):
        raise TimeoutError

    monkeypatch.setattr(recent, "from_topics", time_out)
    monkeypatch.setattr(recent, "MOST", 1)
    settings = Settings.load(review_sample=1 / 16, broker="broker.invalid:9092")
    assert recent_posts(settings, database, None) == ["flagged and drawn"]
    assert "cannot read recent posts" in caplog.text


@pytest.mark.services
async def test_the_topics_give_their_latest_posts_from_before_an_alarm(kafka, database, monkeypatch):
    ages = {"oldest": 2 * DAY, "older": DAY, "old": DAY, None: 20, "new": 10}
    async with AIOKafkaProducer(bootstrap_servers=kafka.broker) as producer:
        for text, age in ages.items():
            value = orjson.dumps({"text": text}) if text else b"no post"
            stamp = int((time.time() - age) * 1000)
            await producer.send_and_wait(kafka.topic_prefix + Topic.POSTS, value, partition=1, timestamp_ms=stamp)
    monkeypatch.setattr(recent, "MOST", 2 * kafka.partitions)
    assert await asyncio.to_thread(recent_posts, kafka, database, None) == ["new"]
    assert await asyncio.to_thread(recent_posts, kafka, database, datetime.now(UTC)) == ["older", "old"]
