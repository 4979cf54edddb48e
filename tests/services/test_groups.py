"""The roles' consumer groups on Apache Kafka."""

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from prometheus_client import REGISTRY

from hatesift_stream.db.stores import Stores
from hatesift_stream.events.routing import Topic, message
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import administering
from hatesift_stream.runtime import groups
from hatesift_stream.runtime.roles import Authors, Queue
from hatesift_stream.tasks import alongside
from tests.desk.making import Store, alert, until
from tests.kafka import eventually, lag

pytestmark = pytest.mark.services


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(groups, "REFUSED_SECONDS", 4)
    monkeypatch.setattr(groups, "RENAME_SECONDS", 0.1)


@pytest.fixture
def on_host(kafka, tmp_path):
    """A role in a process that has no `database` and no `redis` set."""

    async def publish(messages):
        assert messages == []

    def on_host(kind, name, stores=None):
        settings = kafka.model_copy(update={"home": tmp_path / name})
        return kind(settings, stores or Stores(settings), publish)

    return on_host


async def send_alerts(settings, numbers):
    async with Publisher.connect(settings) as publisher:
        await publisher.publish([message(Topic.HATE, str(n), alert(n)) for n in numbers])


def stored(role):
    if isinstance(role, Queue):
        return Store(role.stores.database, role.settings).rows("posts")
    return len(role.stores.redis.keys("*author:*"))


@pytest.mark.parametrize("kind", [Queue, Authors])
async def test_of_two_stores_that_start_together_one_gets_every_alert(kafka, on_host, kind, caplog):
    first, second = on_host(kind, "first"), on_host(kind, "second")
    await send_alerts(kafka, range(40))
    async with alongside(groups.follow(first), groups.follow(second)):
        await until(lambda: stored(first) + stored(second) >= 40 and "refuses" in caplog.text)
    assert sorted([stored(first), stored(second)]) == [0, 40]
    assert f"refuses the {kind.name} role: its consumer group, {kafka.topic_prefix}{kind.name}, fills" in caplog.text


async def test_a_group_remembers_its_database_while_nobody_runs(kafka, on_host, caplog):
    first, other = on_host(Queue, "first"), on_host(Queue, "other")
    await send_alerts(kafka, range(10))
    async with alongside(groups.follow(first)):
        await until(lambda: stored(first) == 10)

    await send_alerts(kafka, range(10, 20))
    async with alongside(groups.follow(other)):
        await until(lambda: "HATESIFT_DATABASE" in caplog.text)
    assert REGISTRY.get_sample_value("hatesift_role_refused", {"role": "queue"}) == 1

    async with alongside(groups.follow(on_host(Queue, "first")), groups.follow(on_host(Queue, "first"))):
        await until(lambda: stored(first) == 20)
    assert stored(other) == 0


async def test_a_redis_that_lost_its_data_or_was_replaced_serves_on(kafka, on_host):
    first = on_host(Authors, "first")
    await send_alerts(kafka, range(10))
    async with alongside(groups.follow(first)):
        await until(lambda: stored(first) == 10)
        name = first.store_name()
        first.stores.redis.flushall()
        await until(lambda: first.store_name() == name)

    replacement = on_host(Authors, "first")
    await send_alerts(kafka, range(10, 20))
    async with alongside(groups.follow(replacement)):
        await until(lambda: stored(replacement) >= 10)


async def test_events_that_kafka_removed_unread_are_counted(kafka, on_host, caplog):
    async def caught_up():
        return await lag(kafka) == 0

    role = on_host(Queue, "first")
    await send_alerts(kafka, range(40))
    async with alongside(groups.follow(role), groups.follow(on_host(Authors, "first"))):
        await eventually(caught_up)

    await send_alerts(kafka, range(40, 60))
    places = [TopicPartition(kafka.topic_prefix + Topic.HATE, n) for n in range(kafka.partitions)]
    async with administering(kafka) as admin:
        await admin.delete_records({place: RecordsToDelete(before_offset=-1) for place in places})
    await send_alerts(kafka, range(60, 100))

    labels = {"role": "queue", "reason": "retention"}
    before = REGISTRY.get_sample_value("hatesift_role_drops_total", labels)
    async with alongside(groups.follow(role)):
        await until(lambda: stored(role) == 80)
    assert REGISTRY.get_sample_value("hatesift_role_drops_total", labels) - before == 20
    assert "before the queue role had read them" in caplog.text
