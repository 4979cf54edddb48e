import ctypes

import pytest
from aiokafka.errors import TopicAuthorizationFailedError

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.kafka.embedded import EmbeddedBroker
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.settings import Settings
from tests.kafka import read

PRODUCE, NOT_ENOUGH_REPLICAS = 0, 19
MESSAGES = [Message(Topic.LABELED, b"key", b'{"n": %d, "pad": "%s"}' % (n, b"x" * 200_000)) for n in range(8)]


async def publish_despite(error_code):
    with EmbeddedBroker(["hatesift.labeled"]) as broker:
        broker.control("push_request_errors_array", PRODUCE, ctypes.c_size_t(1), (ctypes.c_int * 1)(error_code))
        settings = Settings.load(broker=broker.address, partitions=1)
        async with Publisher.connect(settings) as publisher:
            await publisher.publish(MESSAGES)
        return [event["n"] for event in await read(settings, "labeled")]


async def test_a_passing_error_is_retried_in_order_across_kafka_batches():
    assert await publish_despite(NOT_ENOUGH_REPLICAS) == list(range(8))


async def test_a_rejected_send_raises():
    with pytest.raises(HatesiftError, match="TopicAuthorizationFailed"):
        await publish_despite(TopicAuthorizationFailedError.errno)


async def test_a_broker_that_stays_away_is_an_error_not_a_hang(monkeypatch):
    monkeypatch.setattr("hatesift_stream.kafka.publisher._PATIENCE_SECONDS", 1)
    with EmbeddedBroker(["hatesift.labeled"]) as broker:
        async with Publisher.connect(Settings.load(broker=broker.address)) as publisher:
            await publisher.publish(MESSAGES[:1])
            broker.control("broker_set_down", 1)
            with pytest.raises(HatesiftError, match="The broker"):
                await publisher.publish(MESSAGES[:1])
