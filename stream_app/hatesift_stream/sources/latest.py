"""The latest posts on the input topics. It joins no group, so the workers do not notice."""

from datetime import datetime

from aiokafka import AIOKafkaConsumer, TopicPartition

from hatesift_stream.events.posts import Post
from hatesift_stream.kafka.clients import consuming
from hatesift_stream.kafka.topics import input_topics, partitions_of
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader


async def latest_posts(settings: Settings, count: int, until: datetime) -> list[Post]:
    """The posts among about `count` records, of which each partition gives an equal share."""
    partitions = [each for topic in input_topics(settings) for each in await partitions_of(settings, topic)]
    share = max(count // len(partitions), 1)
    reader = Reader.of(settings)
    posts = []
    async with consuming(settings) as consumer:
        for partition in partitions:
            offsets = await _last_offsets(consumer, partition, until, share)
            posts += await _posts_at(consumer, partition, offsets, reader)
    return posts


async def _last_offsets(consumer: AIOKafkaConsumer, partition: TopicPartition, until: datetime, count: int) -> range:
    consumer.assign([partition])
    first = (await consumer.beginning_offsets([partition]))[partition]
    end = (await consumer.end_offsets([partition]))[partition]
    first_later = (await consumer.offsets_for_times({partition: int(until.timestamp() * 1000)}))[partition]
    stop = min(first_later.offset, end) if first_later else end
    return range(max(first, stop - count), stop)


async def _posts_at(
    consumer: AIOKafkaConsumer, partition: TopicPartition, offsets: range, reader: Reader
) -> list[Post]:
    consumer.seek(partition, offsets.start)
    posts = []
    while await consumer.position(partition) < offsets.stop:
        fetched = await consumer.getmany(partition, timeout_ms=1000)
        for record in fetched.get(partition, []):
            item = reader.record(record.value, record.topic, record.partition, record.offset, record.headers)
            if record.offset in offsets and isinstance(item, Post) and item.report is None:
                posts.append(item)
    return posts
