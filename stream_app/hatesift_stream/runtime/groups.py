"""Each role reads its topics in a consumer group of its own, so a store that is down holds up only that role."""

import asyncio
import logging
import random
from functools import partial

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from hatesift_stream import metrics
from hatesift_stream.db.stores import patiently
from hatesift_stream.kafka.clients import consuming
from hatesift_stream.kafka.topics import group_name
from hatesift_stream.runtime.group_binding import OtherStoreError, join
from hatesift_stream.runtime.handover import hand_over
from hatesift_stream.runtime.roles import Role
from hatesift_stream.tasks import alongside, every

_MOST_RECORDS = 2000
_GATHER_SECONDS = 0.25  # A transaction for every few alerts would cost more than scoring them.
_RECONNECT_SECONDS = 2
REFUSED_SECONDS = 60
RENAME_SECONDS = 5

log = logging.getLogger(__name__)


async def follow(role: Role) -> None:
    """An offset is committed only after the store has the event, and the broker has what followed from it."""
    while True:
        try:
            await _follow(role)
        except OtherStoreError as error:
            log.error("This process refuses the %s role: %s", role.name, error)
            metrics.REFUSED.labels(role.name).set(1)
            # The pause is random, so that one of several refused processes comes back alone and can take over.
            await asyncio.sleep(REFUSED_SECONDS * random.uniform(0.25, 1))
        except (KafkaError, TimeoutError) as error:
            log.warning("The %s role joins its group again after %s", role.name, type(error).__name__)
            await asyncio.sleep(_RECONNECT_SECONDS)


async def _follow(role: Role) -> None:
    group = group_name(role.settings, role.name)
    async with consuming(role.settings, group_id=group, fetch_max_wait_ms=500) as consumer:
        store = await join(consumer, role)
        metrics.REFUSED.labels(role.name).set(0)

        async def keep_name() -> None:
            await patiently(role.name, partial(role.keep_store_name, store))

        chores = [] if role.store_lasts else [every(RENAME_SECONDS, keep_name)]
        async with alongside(*chores):
            await _consume(consumer, role, store)


async def _consume(consumer: AIOKafkaConsumer, role: Role, store: str) -> None:
    topics = {role.settings.topic_prefix + topic: topic for topic in role.topics}
    ends: dict[TopicPartition, int] = {}
    while True:
        fetched = await consumer.getmany(timeout_ms=1000, max_records=_MOST_RECORDS)
        for place, part in fetched.items():
            if part[0].offset != ends.get(place):
                await _count_lost(consumer, role, place, part[0].offset)
            ends[place] = part[-1].offset + 1
        for name, topic in topics.items():
            records = [record for place, part in fetched.items() if place.topic == name for record in part]
            if records:
                await role.publish(await hand_over(role, topic, records))

        commits = {place: (ends[place], store) for place in fetched if place in consumer.assignment()}
        if commits:
            try:
                await consumer.commit(commits)
            except KafkaError as error:  # After a rebalance, these records are read again.
                log.info("The %s role did not commit: %s", role.name, type(error).__name__)
        if sum(map(len, fetched.values())) < _MOST_RECORDS:
            await asyncio.sleep(_GATHER_SECONDS)


async def _count_lost(consumer: AIOKafkaConsumer, role: Role, place: TopicPartition, first: int) -> None:
    """The consumer skips without a word what the topic's retention has removed."""
    committed = await consumer.committed(place)
    if committed is not None and first > committed:
        lost = first - committed
        log.error("Kafka removed %d events of %s before the %s role had read them.", lost, place.topic, role.name)
        metrics.DROPPED.labels(role.name, "retention").inc(lost)
