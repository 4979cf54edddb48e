"""Making and removing the topics."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Topic
from hatesift_stream.settings import Settings

_DAY_MS = 86_400_000
_WITHOUT_TEXT = (Topic.LABELED, Topic.DELETIONS)
_CONNECT_SECONDS = 10


def input_topics(settings: Settings) -> list[str]:
    return settings.input_topics or [settings.topic_prefix + Topic.POSTS]


async def create_topics(settings: Settings) -> list[str]:
    """Creates those that are missing, and returns their names. A user's own input topic must exist."""
    async with _admin(settings) as admin:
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


async def delete_topics(settings: Settings) -> None:
    async with _admin(settings) as admin:
        await admin.delete_topics([settings.topic_prefix + topic for topic in Topic])


def _config(topic: Topic) -> dict[str, str]:
    return {"retention.ms": str((90 if topic in _WITHOUT_TEXT else 7) * _DAY_MS)}


@asynccontextmanager
async def _admin(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    if settings.broker is None:
        raise HatesiftError("This needs a Kafka broker: give --broker or HATESIFT_BROKER. `hatesift run` needs none.")
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.broker)
    try:
        await _connect(admin, settings.broker)
        yield admin
    finally:
        await admin.close()


async def _connect(admin: AIOKafkaAdminClient, broker: str) -> None:
    chatter = logging.getLogger("aiokafka")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)  # it would log each attempt, and the error below says it once
    try:
        await asyncio.wait_for(admin.start(), _CONNECT_SECONDS)
    except (KafkaError, OSError) as error:
        raise HatesiftError(f"Cannot reach a Kafka broker at {broker}.") from error
    finally:
        chatter.setLevel(level)
