"""Each role reads its topics in a consumer group of its own, so a store that is down holds up only that role."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

import orjson
from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError

from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.events.outputs import stamp
from hatesift_stream.events.routing import Message, Topic, reject
from hatesift_stream.kafka.clients import consuming
from hatesift_stream.kafka.topics import group_name
from hatesift_stream.pipeline.roles import Role
from hatesift_stream.pipeline.stores import patiently

Records = Sequence[ConsumerRecord[bytes, bytes]]
_MOST_RECORDS = 2000
_GATHER_SECONDS = 0.25  # a transaction for every few alerts would cost more than scoring them
_RECONNECT_SECONDS = 2

log = logging.getLogger(__name__)


async def follow(role: Role) -> None:
    """For ever. An offset is committed only after the store has the event, and the broker what followed from it."""
    while True:
        try:
            await _follow(role)
        except KafkaError as error:
            log.warning("The %s role joins its group again after %s", role.name, type(error).__name__)
            await asyncio.sleep(_RECONNECT_SECONDS)


async def _follow(role: Role) -> None:
    topics = {role.settings.topic_prefix + topic: topic for topic in role.topics}
    group = group_name(role.settings, role.name)
    async with consuming(role.settings, group_id=group, fetch_max_wait_ms=500) as consumer:
        consumer.subscribe(list(topics))
        while True:
            fetched = await consumer.getmany(timeout_ms=1000, max_records=_MOST_RECORDS)
            for name, topic in topics.items():
                if records := [record for place, part in fetched.items() if place.topic == name for record in part]:
                    await role.publish(await hand_over(role, topic, records))
            ends = {place: records[-1].offset + 1 for place, records in fetched.items()}
            if ends := {place: end for place, end in ends.items() if place in consumer.assignment()}:
                try:
                    await consumer.commit(ends)
                except KafkaError as error:  # a rebalance, after which they are read again
                    log.info("The %s role did not commit: %s", role.name, type(error).__name__)
            if sum(map(len, fetched.values())) < _MOST_RECORDS:
                await asyncio.sleep(_GATHER_SECONDS)


async def hand_over(role: Role, topic: Topic, records: Records) -> list[Message]:
    """What follows from the records. Anyone can write to a topic: one that the role cannot take is dead-lettered."""
    try:
        messages = await patiently(role.name, partial(_take, role, topic, records))
    except (HatesiftError, OSError):
        raise
    except Exception as error:
        if len(records) > 1:
            return [message for record in records for message in await hand_over(role, topic, [record])]
        return [reject(records[0], f"the {role.name} role cannot read this event: {type(error).__name__}")]
    metrics.TAKEN.labels(role.name).inc(len(records))
    return messages


def _take(role: Role, topic: Topic, records: Records) -> list[Message]:
    events = [orjson.loads(record.value or b"") for record in records]
    for event, record in zip(events, records, strict=True):
        if "at" not in event:
            event["at"] = stamp(record.timestamp / 1000)
    return role.take(topic, events)
