"""A consumer group fills one store. Members with different stores would each get only a part of the events.

The store's name is kept as the metadata of the group's commit on one partition, the anchor. Kafka gives a partition to
one member at a time, so of several that start together only one can name its store.
"""

import asyncio

from aiokafka import AIOKafkaConsumer, TopicPartition

from hatesift_stream.db.stores import patiently
from hatesift_stream.kafka.topics import group_name
from hatesift_stream.runtime.roles import Role

_POLL_SECONDS = 0.2
_JOIN_SECONDS = 60


class OtherStoreError(Exception):
    def __init__(self, role: Role) -> None:
        super().__init__(f"its consumer group, {group_name(role.settings, role.name)}, fills {role.other_store}")


async def join(consumer: AIOKafkaConsumer, role: Role) -> str:
    """Subscribes, and gives the store's name, which every commit must carry.

    Raises `OtherStoreError`, or `TimeoutError` if the group does not settle.
    """
    topics = [role.settings.topic_prefix + topic for topic in role.topics]
    anchor = TopicPartition(topics[0], 0)
    mine = await patiently(role.name, role.store_name)
    if role.store_lasts and await _bound_to(consumer, anchor) not in ("", mine):
        raise OtherStoreError(role)  # before joining, which would interrupt the members

    consumer.subscribe(topics)
    async with asyncio.timeout(_JOIN_SECONDS):
        while True:
            theirs = await _bound_to(consumer, anchor)
            if theirs == mine:
                return mine
            assigned = consumer.assignment()
            # What can be rebuilt starts afresh in another store, once the members that filled the old one are gone.
            may_take_over = not role.store_lasts and all(_has_all(consumer, topic) for topic in topics)
            if anchor in assigned and (not theirs or may_take_over):
                await consumer.commit({anchor: (await consumer.position(anchor), mine)})
            elif theirs and (assigned or role.store_lasts):
                raise OtherStoreError(role)
            else:
                await asyncio.sleep(_POLL_SECONDS)


async def _bound_to(consumer: AIOKafkaConsumer, anchor: TopicPartition) -> str:
    """Empty for a new group. The consumer's public `committed` leaves out the metadata."""
    commits = await consumer._coordinator.fetch_committed_offsets([anchor])
    if anchor not in commits:
        return ""
    return commits[anchor].metadata or ""


def _has_all(consumer: AIOKafkaConsumer, topic: str) -> bool:
    own = {place.partition for place in consumer.assignment() if place.topic == topic}
    return bool(own == consumer.partitions_for_topic(topic))
