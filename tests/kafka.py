"""A user's side of the broker: produce records, read events, look at commits."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from hatesift_stream.db.stores import Stores
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.runtime.live_topics import LiveTopics
from hatesift_stream.runtime.modes import LIVE
from hatesift_stream.runtime.pipeline import running_pipeline
from hatesift_stream.runtime.roles import Authors, Queue
from hatesift_stream.scoring.service import ScoringService


@asynccontextmanager
async def running(settings, scorer, around_publish=lambda publish, messages: publish(messages)):
    """The scoring role, in this process."""
    settings = settings.changed(roles=["score"])
    async with Publisher.connect(settings) as publisher:
        topics = LiveTopics(settings, lambda messages: around_publish(publisher.publish, messages))
        async with running_pipeline(LIVE, topics, Stores(settings), ScoringService(settings, scorer)) as pipeline:
            yield pipeline.health


async def produce(settings, values, partition=None, **options):
    async with AIOKafkaProducer(bootstrap_servers=settings.broker, max_request_size=4 << 20, **options) as producer:
        topic = settings.input_topics[0] if settings.input_topics else f"{settings.topic_prefix}posts"
        encoded = (json.dumps(value).encode() if isinstance(value, dict) else value for value in values)
        sends = [await producer.send(topic, value, str(n).encode(), partition) for n, value in enumerate(encoded)]
        await asyncio.gather(*sends)


@asynccontextmanager
async def _consumer(settings, topic, **options):
    async with AIOKafkaConsumer(
        bootstrap_servers=settings.broker, enable_auto_commit=False, fetch_max_wait_ms=10, **options
    ) as consumer:
        partitions = [TopicPartition(settings.topic_prefix + topic, n) for n in range(settings.partitions)]
        consumer.assign(partitions)
        yield consumer, partitions


async def read(settings, topic):
    """Every event that is on the topic now."""
    events = []
    async with _consumer(settings, topic, auto_offset_reset="earliest") as (consumer, partitions):
        for partition, end in (await consumer.end_offsets(partitions)).items():
            while await consumer.position(partition) < end:
                records = (await consumer.getmany(partition, timeout_ms=100)).get(partition, [])
                events.extend(json.loads(record.value) for record in records)
    return events


async def committed(settings):
    async with _consumer(settings, "posts", group_id=f"{settings.topic_prefix}score") as (consumer, partitions):
        return sum([await consumer.committed(partition) or 0 for partition in partitions])


async def lag(settings):
    """Of scoring, the authors and the queue, in the order in which they feed one another."""
    behind = 0
    for role, topics in (("score", ["posts"]), (Authors.name, Authors.topics), (Queue.name, Queue.topics)):
        for topic in topics:
            async with _consumer(settings, topic, group_id=settings.topic_prefix + role) as (consumer, partitions):
                ends = await consumer.end_offsets(partitions)
                behind += sum([end - (await consumer.committed(partition) or 0) for partition, end in ends.items()])
            if behind:
                return behind
    return 0


async def eventually(check, seconds=120):
    async with asyncio.timeout(seconds):
        while not await check():
            await asyncio.sleep(0.25)


async def until_committed(settings, count):
    async def reached():
        return await committed(settings) >= count

    await eventually(reached)
