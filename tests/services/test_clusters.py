"""Clusters as platforms run them: secured, compressed, transactional, and with a past."""

import asyncio
import json
from contextlib import suppress

import pytest
from aiokafka import AIOKafkaProducer
from pydantic import SecretStr

from hatesift_models.errors import HatesiftError
from hatesift_stream.kafka.topics import administering, create_topics
from hatesift_stream.settings import Settings
from tests import tiny
from tests.command import events, hatesift, write_posts
from tests.kafka import committed, eventually, produce, read, running, until_committed
from tests.services import servers

pytestmark = pytest.mark.services


def post(name):
    return {"id": name, "text": tiny.HATEFUL}


async def labeled(settings):
    return sorted(event["id"] for event in await read(settings, "labeled"))


def secured(kafka, cluster, mechanism):
    changes = {"broker_ca": cluster.folder / "ca.pem"}
    if mechanism is None:
        changes |= {"broker": cluster.address("SSL"), "broker_certificate": cluster.folder / "client.pem"}
    else:
        changes |= {"broker": cluster.address("SASL_SSL"), "broker_sasl": mechanism, "broker_username": servers.USER}
        changes |= {"broker_password": SecretStr(servers.PASSWORD)}
    return kafka.model_copy(update=changes)


@pytest.mark.parametrize("mechanism", [None, "PLAIN", "SCRAM-SHA-256"])
async def test_tls_with_a_certificate_or_sasl(kafka, cluster, scorer, mechanism):
    await produce(kafka, [post("a")])
    async with running(secured(kafka, cluster, mechanism), scorer):
        await until_committed(kafka, 1)
    assert await labeled(kafka) == ["a"]


@pytest.mark.parametrize("change", [{"broker_password": SecretStr("wrong")}, {"broker_ca": None, "broker_tls": True}])
async def test_a_wrong_password_or_an_unknown_authority_is_refused(kafka, cluster, change):
    with pytest.raises(HatesiftError, match="TLS and SASL"):
        await create_topics(secured(kafka, cluster, "SCRAM-SHA-512").model_copy(update=change))


@pytest.mark.usefixtures("live")
async def test_every_role_works_with_secrets_from_files_and_prints_none(
    kafka, cluster, start, tmp_path, monkeypatch, capfd
):
    (folder := tmp_path / "secured").mkdir()
    with servers.redis(folder, secured=True) as (url, _):
        for name, secret in (("REDIS", url), ("BROKER_PASSWORD", servers.PASSWORD)):
            (folder / name).write_text(secret)
            monkeypatch.setenv(f"HATESIFT_{name}_FILE", str(folder / name))
        plain = {"BROKER": cluster.address("SASL_SSL"), "BROKER_CA": cluster.folder / "ca.pem"}
        for name, value in (plain | {"BROKER_SASL": "SCRAM-SHA-512", "BROKER_USERNAME": servers.USER}).items():
            monkeypatch.setenv(f"HATESIFT_{name}", str(value))
        start("worker")
        hatesift("ingest", write_posts(tmp_path / "a.jsonl", [post(n) | {"author": "ann"} for n in range(3)]))
        await eventually(lambda: read(kafka, "alerts.author"))
        well = hatesift("doctor").stdout
        (folder / "REDIS").write_text(url.replace(servers.PASSWORD, f"{servers.PASSWORD}-not"))
        monkeypatch.setenv("HATESIFT_TOPIC_PREFIX", "absent.")
        unwell = hatesift("doctor", status=1).stdout
    failed = [line.split(None, 2)[1:] for line in unwell.splitlines() if line.startswith("FAIL")]
    assert [part for part, _ in failed] == ["topics", "redis"]
    assert "hatesift topics create" in failed[0][1]
    assert "refuses the password" in failed[1][1]
    assert servers.PASSWORD not in well + unwell + capfd.readouterr().err


async def test_every_compression_is_read_and_an_aborted_transaction_is_not(kafka, scorer):
    codecs = ["gzip", "lz4", "snappy", "zstd"]
    for codec in codecs:
        await produce(kafka, [post(codec)], partition=0, compression_type=codec)
    async with AIOKafkaProducer(bootstrap_servers=kafka.broker, transactional_id=kafka.topic_prefix) as producer:
        for name, end in (("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)):
            await producer.begin_transaction()
            await producer.send_and_wait(f"{kafka.topic_prefix}posts", json.dumps(post(name)).encode(), partition=0)
            await end()
    async with running(kafka, scorer):
        await until_committed(kafka, len(codecs) + 3)
    assert await labeled(kafka) == ["committed", *codecs]


async def test_a_topic_that_is_made_anew_under_a_worker_is_read_from_its_start(kafka, scorer):
    async def has(name):
        return name in await labeled(kafka)

    async def made_anew():
        with suppress(HatesiftError):
            return await create_topics(kafka)

    async def rewound():
        return await committed(kafka) == 1

    await produce(kafka, [post(n) for n in range(20)], partition=0)
    async with running(kafka, scorer):
        await until_committed(kafka, 20)
        async with administering(kafka) as admin:
            await admin.delete_topics([f"{kafka.topic_prefix}posts"])
        await eventually(made_anew)
        await produce(kafka, [post("new")], partition=0)
        await eventually(lambda: has("new"), 60)
        await eventually(rewound, 30)


async def test_starting_at_the_latest_skips_the_backlog_once_and_nothing_after(kafka, scorer):
    latest = kafka.model_copy(update={"start": "latest"})
    await produce(kafka, [post("old")])
    async with running(latest, scorer):
        await until_committed(kafka, 1)
    await produce(kafka, [post(f"new {n}") for n in range(8)])
    async with running(latest, scorer):
        await until_committed(kafka, 9)
    assert await labeled(kafka) == [f"new {n}" for n in range(8)]


@pytest.mark.usefixtures("live")
async def test_dead_letters_are_listed_and_replayed_once_the_settings_can_read_them(kafka, scorer, monkeypatch):
    await produce(kafka, [{"body": tiny.KIND}, {"id": "long", "body": "well " * 15_000}, b"{"], partition=0)
    async with running(kafka, scorer):
        await until_committed(kafka, 3)
        listed = await asyncio.to_thread(hatesift, "dead-letters", "list")
        assert sorted(letter["place"]["offset"] for letter in events(listed.stdout)) == [0, 1, 2]
        monkeypatch.setenv("HATESIFT_FIELDS", '{"text": "body"}')
        assert Settings.load().fields == {"text": "body"}
        replayed = await asyncio.to_thread(hatesift, "dead-letters", "replay")
        assert "Replayed: 2. Still unreadable: 1." in replayed.stderr
        await until_committed(kafka, 5)
    assert await labeled(kafka) == ["long", f"{kafka.topic_prefix}posts:0:0"]
    assert [letter["place"]["offset"] for letter in events(hatesift("dead-letters", "list").stdout)] == [2]
