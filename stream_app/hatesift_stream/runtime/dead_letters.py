"""Reading the dead letters, and giving them another try. A consumer group remembers which have had theirs."""

import base64
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson
from aiokafka import AIOKafkaConsumer, TopicPartition

from hatesift_files.records import BadRecordError, decode_object
from hatesift_stream.events.posts import DeadLetter, Input
from hatesift_stream.events.reading import SHAPES, read_event
from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.events.shapes import Event
from hatesift_stream.kafka.clients import consuming
from hatesift_stream.kafka.ledger import Record
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import group_name, partitions_of
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader
from hatesift_stream.sources.routing import route_input


async def list_letters(settings: Settings) -> AsyncIterator[bytes]:
    async with _waiting(settings) as (_, batches):
        async for _, records in batches:
            for record in records:
                yield record.value or b""


async def replay_letters(settings: Settings) -> Counter[Topic]:
    """Those that can be read now go back to where they came from, and the others to the end of their own."""
    sent: Counter[Topic] = Counter()
    reader = Reader.of(settings)
    async with _waiting(settings) as (consumer, batches), Publisher.connect(settings) as publisher:
        async for partition, records in batches:
            retried = [await _again(settings, reader, record) for record in records]
            messages = [message for message in retried if message]
            await publisher.publish(messages)
            await consumer.commit({partition: records[-1].offset + 1})
            sent.update(message.topic for message in messages)
    return sent


@asynccontextmanager
async def _waiting(
    settings: Settings,
) -> AsyncIterator[tuple[AIOKafkaConsumer, AsyncIterator[tuple[TopicPartition, list[Record]]]]]:
    partitions = await partitions_of(settings, settings.topic_prefix + Topic.DEAD_LETTER)
    async with consuming(settings, group_id=group_name(settings, "dead-letter")) as consumer:
        consumer.assign(partitions)
        ends = await consumer.end_offsets(partitions)

        async def batches() -> AsyncIterator[tuple[TopicPartition, list[Record]]]:
            for partition, end in sorted(ends.items()):
                while await consumer.position(partition) < end:
                    fetched = (await consumer.getmany(partition, timeout_ms=1000)).get(partition, [])
                    records = [record for record in fetched if record.offset < end]
                    if records:
                        yield partition, records

        yield consumer, batches()


async def _again(settings: Settings, reader: Reader, record: Record) -> Message | None:
    try:
        letter = orjson.loads(record.value or b"")
        outputs = {settings.topic_prefix + topic: topic for topic in SHAPES}
        if letter["place"].get("topic") in outputs:
            return _event_again(outputs[letter["place"]["topic"]], await _whole(settings, letter))
        item = await _reread(settings, reader, letter)
        if not isinstance(item, DeadLetter):
            return route_input(item) if item else None
    except (BadRecordError, ValueError, KeyError, TypeError, AttributeError):
        pass
    return Message(Topic.DEAD_LETTER, record.key or b"", record.value or b"")


def _event_again(topic: Topic, value: bytes) -> Message:
    """One that a role could not take. For the roles that did take it, it is a repeat."""
    event = read_event(topic, value)
    key = event.get("id") or event.get("author") or topic
    return Message(topic, str(key).encode(), value)


async def _reread(settings: Settings, reader: Reader, letter: Event) -> Input | None:
    # A record may name its schema in a header, which only the original has.
    original = await _original(settings, letter) if reader.registry else None
    if original:
        raw = reader.as_json(original.value or b"", original.headers)
    else:
        raw = reader.as_json(await _whole(settings, letter))
    # The place gives a post without an id the one that it would have had.
    return reader.payload(decode_object(raw), ":".join(map(str, letter["place"].values())))


async def _whole(settings: Settings, letter: Event) -> bytes:
    if letter["cut"] and "topic" in letter["place"]:
        original = await _original(settings, letter)
        return (original and original.value) or b""
    return base64.b64decode(letter["bytes"])


async def _original(settings: Settings, letter: Event) -> Record | None:
    """None if the record came from a file, or if its topic no longer has it."""
    place = letter["place"]
    if "topic" not in place:
        return None
    partition = TopicPartition(place["topic"], place["partition"])
    async with consuming(settings) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, place["offset"])
        records = (await consumer.getmany(timeout_ms=5000, max_records=1)).get(partition)
    return records[0] if records and records[0].offset == place["offset"] else None
