"""Making and removing the topics."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    CommitFailedError,
    InvalidConfigurationError,
    KafkaError,
    NoError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    for_code,
)

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Topic
from hatesift_stream.kafka.clients import client_options, consuming
from hatesift_stream.settings.kafka import KafkaSettings

_DAY_MS = 86_400_000
_WITHOUT_TEXT = (Topic.LABELED, Topic.AUTHOR, Topic.DELETIONS, Topic.EDITS, Topic.DRIFT, Topic.VERDICTS)
_TEXT_DAYS = 7
_SHORTER_DAYS = (30, 7, 3, 1)
_CONNECT_SECONDS = 10

log = logging.getLogger(__name__)


def input_topics(settings: KafkaSettings) -> list[str]:
    """Hatesift's own is always among them, since `ingest` and the API write there."""
    return list(dict.fromkeys([*settings.input_topics, settings.topic_prefix + Topic.POSTS]))


def group_name(settings: KafkaSettings, role: str) -> str:
    if settings.group is None:
        return settings.topic_prefix + role
    return settings.group if role == "score" else f"{settings.group}.{role}"


async def create_topics(settings: KafkaSettings) -> list[str]:
    """Creates those that are missing, and returns their names. A user's own input topic must exist."""
    async with administering(settings) as admin:
        existing = set(await admin.list_topics())
        own = {settings.topic_prefix + topic: topic for topic in Topic}
        absent = set(settings.input_topics) - existing - own.keys()
        if absent:
            raise HatesiftError(f"The input topic {min(absent)} does not exist on {settings.broker}.")
        looped = [name for name in settings.input_topics if name in own and own[name] is not Topic.POSTS]
        if looped:
            raise HatesiftError(f"{looped[0]} is an output topic, so it cannot be an input too.")
        missing = {name: topic for name, topic in own.items() if name not in existing}
        if missing:
            await _create(admin, settings, missing)
        return list(missing)


async def _create(admin: AIOKafkaAdminClient, settings: KafkaSettings, topics: dict[str, Topic]) -> None:
    """Managed services cap the retention without saying where, so a refused topic is tried with shorter ones."""
    replication = settings.replication or min(3, len((await admin.describe_cluster())["brokers"]))
    shorter = [days for days in _SHORTER_DAYS if days < settings.retention_days]
    refusals: dict[str, str] = {}
    for longest in (settings.retention_days, *shorter):
        days = {name: longest if topic in _WITHOUT_TEXT else min(longest, _TEXT_DAYS) for name, topic in topics.items()}
        wanted = [
            NewTopic(name, settings.partitions, replication, None, {"retention.ms": str(days[name] * _DAY_MS)})
            for name in topics
        ]
        refused = {}
        for name, code, *detail in (await admin.create_topics(wanted)).topic_errors:
            error = for_code(code)
            refusal = f"Cannot create the topic {name}: {error.__name__} {detail}."
            if error in (PolicyViolationError, InvalidConfigurationError):
                refused[name] = topics[name]
                refusals.setdefault(name, refusal)
            elif error not in (NoError, TopicAlreadyExistsError):
                raise HatesiftError(refusal)
            elif error is NoError and name in refusals:
                log.warning("%s keeps events for only %d days, since the broker refused more", name, days[name])
        if not refused:
            return
        topics = refused
    raise HatesiftError(refusals[min(topics)])


async def partitions_of(settings: KafkaSettings, topic: str) -> list[TopicPartition]:
    async with administering(settings) as admin:
        (found,) = await admin.describe_topics([topic])
    if not found["partitions"]:
        raise HatesiftError(f"The topic {topic} does not exist on {settings.broker}.")
    return [TopicPartition(topic, each["partition"]) for each in found["partitions"]]


async def skip_backlog(settings: KafkaSettings) -> None:
    """Commits the end of each input topic that the group has never read. Restarts then skip nothing."""
    topics = [await partitions_of(settings, topic) for topic in input_topics(settings)]
    async with consuming(settings, group_id=group_name(settings, "score")) as consumer:
        for partitions in topics:
            consumer.assign(partitions)
            if all([await consumer.committed(partition) is None for partition in partitions]):
                with suppress(CommitFailedError):  # the group has members, which have seen to it
                    await consumer.commit(await consumer.end_offsets(partitions))


async def delete_topics(settings: KafkaSettings) -> None:
    async with administering(settings) as admin:
        await admin.delete_topics([settings.topic_prefix + topic for topic in Topic])


@asynccontextmanager
async def administering(settings: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        await _connect(admin, settings)
        yield admin
    finally:
        await admin.close()


async def _connect(admin: AIOKafkaAdminClient, settings: KafkaSettings) -> None:
    with _withheld_complaints() as complaints:
        try:
            await asyncio.wait_for(admin.start(), _CONNECT_SECONDS)
        except (KafkaError, OSError) as error:
            cause = _cause_in(complaints[-1]) if complaints else ""
            raise HatesiftError(
                f"Cannot reach a Kafka broker at {settings.broker} ({cause or 'no answer'}). "
                "If it is up, check the settings for TLS and SASL."
            ) from error
    if not admin._client.cluster.brokers():  # aiokafka takes a token's refusal for a cluster without brokers
        raise HatesiftError(
            f"The Kafka broker at {settings.broker} refuses this client. Check its token, TLS and SASL."
        )


def _cause_in(complaint: str) -> str:
    """aiokafka's line names the broker in quotes, and then the cause."""
    _, _, cause = complaint.rpartition('": ')
    first_line, _, _ = cause.partition("\n")
    return first_line


@contextmanager
def _withheld_complaints() -> Iterator[list[str]]:
    """aiokafka logs why each attempt to connect failed, and raises an error that does not say."""
    complaints: list[str] = []

    def withhold(record: logging.LogRecord) -> bool:
        complaints.append(record.getMessage())
        return False

    logger = logging.getLogger("aiokafka")
    level = logger.level
    logger.setLevel(logging.WARNING)
    logger.addFilter(withhold)
    try:
        yield complaints
    finally:
        logger.removeFilter(withhold)
        logger.setLevel(level)
