"""Making and removing the topics."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import CommitFailedError, KafkaError, TopicAlreadyExistsError, for_code

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Topic
from hatesift_stream.kafka.clients import client_options, consuming
from hatesift_stream.settings import Settings

_DAY_MS = 86_400_000
_WITHOUT_TEXT = (Topic.LABELED, Topic.AUTHOR, Topic.DELETIONS, Topic.EDITS, Topic.DRIFT, Topic.VERDICTS)
_CONNECT_SECONDS = 10


def input_topics(settings: Settings) -> list[str]:
    """Hatesift's own is always among them, since `ingest` and the API write there."""
    return list(dict.fromkeys([*settings.input_topics, settings.topic_prefix + Topic.POSTS]))


def group_name(settings: Settings, role: str) -> str:
    if settings.group is None:
        return settings.topic_prefix + role
    return settings.group if role == "score" else f"{settings.group}.{role}"


async def create_topics(settings: Settings) -> list[str]:
    """Creates those that are missing, and returns their names. A user's own input topic must exist."""
    async with administering(settings) as admin:
        existing = set(await admin.list_topics())
        own = {settings.topic_prefix + topic: topic for topic in Topic}
        if absent := set(settings.input_topics) - existing - own.keys():
            raise HatesiftError(f"The input topic {min(absent)} does not exist on {settings.broker}.")
        if looped := [name for name in settings.input_topics if own.get(name, Topic.POSTS) is not Topic.POSTS]:
            raise HatesiftError(f"{looped[0]} is an output topic, so it cannot be an input too.")
        missing = [name for name in own if name not in existing]
        if missing:
            replication = settings.replication or min(3, len((await admin.describe_cluster())["brokers"]))
            wanted = [NewTopic(name, settings.partitions, replication, None, _config(own[name])) for name in missing]
            for name, code, *detail in (await admin.create_topics(wanted)).topic_errors:
                if code and for_code(code) is not TopicAlreadyExistsError:
                    raise HatesiftError(f"Cannot create the topic {name}: {for_code(code).__name__} {detail}.")
        return missing


async def partitions_of(settings: Settings, topic: str) -> list[TopicPartition]:
    async with administering(settings) as admin:
        (found,) = await admin.describe_topics([topic])
    if not found["partitions"]:
        raise HatesiftError(f"The topic {topic} does not exist on {settings.broker}.")
    return [TopicPartition(topic, each["partition"]) for each in found["partitions"]]


async def skip_backlog(settings: Settings) -> None:
    """Commits the end of each input topic that the group has never read. Restarts then skip nothing."""
    topics = [await partitions_of(settings, topic) for topic in input_topics(settings)]
    async with consuming(settings, group_id=group_name(settings, "score")) as consumer:
        for partitions in topics:
            consumer.assign(partitions)
            if all([await consumer.committed(partition) is None for partition in partitions]):
                with suppress(CommitFailedError):  # the group has members, which have seen to it
                    await consumer.commit(await consumer.end_offsets(partitions))


async def delete_topics(settings: Settings) -> None:
    async with administering(settings) as admin:
        await admin.delete_topics([settings.topic_prefix + topic for topic in Topic])


def _config(topic: Topic) -> dict[str, str]:
    return {"retention.ms": str((90 if topic in _WITHOUT_TEXT else 7) * _DAY_MS)}


@asynccontextmanager
async def administering(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        await _connect(admin, settings)
        yield admin
    finally:
        await admin.close()


async def _connect(admin: AIOKafkaAdminClient, settings: Settings) -> None:
    chatter = logging.getLogger("aiokafka")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)  # it would log each attempt, and the error below says it once
    try:
        await asyncio.wait_for(admin.start(), _CONNECT_SECONDS)
    except (KafkaError, OSError) as error:
        raise HatesiftError(
            f"Cannot reach a Kafka broker at {settings.broker}. If it is up, check the settings for TLS and SASL."
        ) from error
    finally:
        chatter.setLevel(level)
