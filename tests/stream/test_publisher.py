import asyncio
import ctypes

import pytest
from aiokafka.errors import OutOfOrderSequenceNumber, TopicAuthorizationFailedError, UnknownProducerId

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.kafka.embedded import EmbeddedBroker
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.settings import Settings
from tests.kafka import read

PRODUCE, NOT_ENOUGH_REPLICAS = 0, 19
MESSAGES = [Message(Topic.LABELED, b"key", b'{"n": %d, "pad": "%s"}' % (n, b"x" * 200_000)) for n in range(8)]


def refuse_next(broker, request, error_code):
    broker.control("push_request_errors_array", request, ctypes.c_size_t(1), (ctypes.c_int * 1)(error_code))


def numbered(*numbers):
    return [Message(Topic.LABELED, b"%d" % n, b'{"n": %d}' % n) for n in numbers]


async def publish_despite(error_code):
    with EmbeddedBroker(["hatesift.labeled"]) as broker:
        refuse_next(broker, PRODUCE, error_code)
        settings = Settings.load(broker=broker.address, partitions=1)
        async with Publisher.connect(settings) as publisher:
            await publisher.publish(MESSAGES)
        return [event["n"] for event in await read(settings, "labeled")]


@pytest.mark.parametrize("code", [NOT_ENOUGH_REPLICAS, UnknownProducerId.errno, OutOfOrderSequenceNumber.errno])
async def test_a_passing_error_is_retried_in_order_across_kafka_batches(code):
    assert await publish_despite(code) == list(range(8))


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


async def test_many_callers_at_once_share_round_trips_to_a_distant_broker():
    """With a round trip each, they would need ten minutes."""
    with EmbeddedBroker(["hatesift.labeled"], partitions=4) as broker:
        settings = Settings.load(broker=broker.address, partitions=4)
        broker.control("broker_set_rtt", 1, 600)
        async with Publisher.connect(settings) as publisher:
            await asyncio.gather(*(publisher.publish(numbered(*range(n, n + 20))) for n in range(0, 20_000, 20)))
        broker.control("broker_set_rtt", 1, 0)
        assert sorted(event["n"] for event in await read(settings, "labeled")) == list(range(20_000))


async def test_a_caller_that_gives_up_costs_the_others_nothing_and_leaves_nothing_queued():
    with EmbeddedBroker(["hatesift.labeled"]) as broker:
        settings = Settings.load(broker=broker.address, partitions=1)
        async with Publisher.connect(settings) as publisher:
            await publisher.publish(numbered(0))
            broker.control("broker_set_down", 1)
            calls = []
            for n in (1, 2, 3):
                calls.append(asyncio.create_task(publisher.publish(numbered(n))))
                await asyncio.sleep(0.05)
            calls[0].cancel()  # its batch is under way
            calls[1].cancel()
            await asyncio.wait(calls[:2])
            broker.control("broker_set_up", 1)
            await calls[2]
        assert [event["n"] for event in await read(settings, "labeled")] == [0, 1, 3]


@pytest.mark.services
async def test_after_a_refused_batch_the_next_is_taken(kafka):
    """It needs Apache Kafka, which checks each producer's sequence."""
    small = [Message(Topic.LABELED, b"key", b'{"n": %d}' % n) for n in range(2)]
    async with Publisher.connect(kafka) as publisher:
        await publisher.publish(small[:1])
        with pytest.raises(HatesiftError, match="MessageSizeTooLarge"):
            await publisher.publish([Message(Topic.LABELED, b"key", b"x" * (5 << 20))])
        await publisher.publish(small[1:])
    assert [event["n"] for event in await read(kafka, "labeled")] == [0, 1]
