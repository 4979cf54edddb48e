"""The last steps of the guide to one's own topic, on Apache Kafka, with a Schema Registry that comes late."""

import asyncio

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic

from hatesift_stream.kafka.topics import administering
from tests.command import hatesift
from tests.guides import code_blocks
from tests.kafka import eventually, read
from tests.schema_registry import running_registry, serialized

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("live")]
GUIDE = "guides/own-topic.md"


async def test_a_worker_reads_the_topic_and_replay_the_records_that_needed_a_registry(
    kafka, start, tmp_path, monkeypatch
):
    async def has(topic, count):
        return len(await read(kafka, topic)) >= count

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    topic = f"{kafka.topic_prefix}forum-posts"
    configuration = code_blocks(GUIDE, "toml")[0].replace('"forum-posts"', f'"{topic}"')
    (tmp_path / "hatesift.toml").write_text(configuration)
    create, work = (line.split()[1:] for line in code_blocks(GUIDE, "sh")[2].splitlines()[1:])

    async with administering(kafka) as admin:
        await admin.create_topics([NewTopic(topic, 1, 1)])

    with running_registry() as registry:
        avro, headers = serialized(registry, "avro", in_header=True)
        async with AIOKafkaProducer(bootstrap_servers=kafka.broker) as producer:
            for line in code_blocks(GUIDE, "json")[0].splitlines():
                await producer.send_and_wait(topic, line.encode())
            await producer.send_and_wait(topic, avro, headers=headers)
        await asyncio.to_thread(hatesift, *create)
        start(*work)
        await eventually(lambda: has("dead-letter", 1))
        await eventually(lambda: has("deletions", 1))
        assert sorted(event["id"] for event in await read(kafka, "labeled")) == ["101", "102"]

        monkeypatch.setenv("HATESIFT_SCHEMA_REGISTRY", registry.url)
        await asyncio.to_thread(hatesift, "dead-letters", "replay")
        await eventually(lambda: has("labeled", 3))
        assert "11" in [event["id"] for event in await read(kafka, "labeled")]
