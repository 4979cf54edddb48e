"""Worker processes on Apache Kafka and Redis."""

import asyncio
import os
import signal
import subprocess
from urllib.request import urlopen

import pytest
import redis
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from prometheus_client.parser import text_string_to_metric_families

from hatesift_stream.scoring.cache import KEY
from tests import tiny
from tests.command import COMMAND, events, hatesift, write_posts
from tests.kafka import committed, produce, read, until_committed
from tests.services import servers

pytestmark = pytest.mark.services
POSTS = [{"id": str(n), "text": f"{text} {n}"} for n, (text, _) in enumerate(tiny.posts(30_000, seed=2))]


@pytest.fixture
def redis_server(tmp_path):
    with servers.redis(tmp_path) as server:
        yield server


@pytest.fixture(autouse=True)
def _environment(kafka, scorer, redis_server, monkeypatch):
    for name in ("model", "broker", "topic_prefix"):
        monkeypatch.setenv(f"HATESIFT_{name.upper()}", getattr(kafka, name))
    monkeypatch.setenv("HATESIFT_REDIS", redis_server[0])


@pytest.fixture
def start_worker():
    workers = []

    def start(port=0):
        # Small batches are slow, which leaves time to interfere.
        environment = os.environ | {"HATESIFT_BATCH_TOKENS": "200", "HATESIFT_METRICS_PORT": str(port)}
        workers.append(subprocess.Popen([*COMMAND, "worker"], env=environment))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()


async def assert_nothing_lost(kafka):
    await until_committed(kafka, len(POSTS))
    labeled = await read(kafka, "labeled")
    alerted = {event["id"] for topic in ("alerts.hate", "alerts.review") for event in await read(kafka, topic)}
    assert {event["id"] for event in labeled} == {post["id"] for post in POSTS}
    assert len({event["event_id"] for event in labeled}) == len(POSTS)
    assert alerted >= {event["id"] for event in labeled if event["label"] == "hate"} > set()
    return labeled


async def test_a_worker_killed_midway_loses_nothing(kafka, start_worker, tmp_path):
    hatesift("ingest", write_posts(tmp_path / "a.jsonl", POSTS))
    first = start_worker()
    await until_committed(kafka, 1000)
    first.kill()
    assert await committed(kafka) < len(POSTS)
    start_worker()
    await assert_nothing_lost(kafka)


async def test_workers_joining_and_leaving_lose_nothing(kafka, start_worker):
    await produce(kafka, POSTS, compression_type="zstd")
    first, _ = start_worker(), start_worker()
    await until_committed(kafka, 1000)
    start_worker()
    await until_committed(kafka, 12_000)
    first.terminate()
    assert await asyncio.to_thread(first.wait, 30) == 0
    await assert_nothing_lost(kafka)


async def test_a_stopped_worker_commits_all_it_did_so_nothing_repeats(kafka, start_worker):
    await produce(kafka, POSTS)
    worker = start_worker()
    await until_committed(kafka, 1000)
    worker.terminate()
    assert await asyncio.to_thread(worker.wait, 30) == 0
    assert len(await read(kafka, "labeled")) == await committed(kafka) < len(POSTS)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["down", "hung"])
async def test_metrics_show_the_cache_at_work_and_scoring_outlives_redis(kafka, start_worker, redis_server, fault):
    port = servers.free_port()
    start_worker(port)
    for count, text in enumerate([tiny.HATEFUL, f"RT @someone: {tiny.HATEFUL}"], 1):
        await produce(kafka, [{"text": text}])
        await until_committed(kafka, count)
    assert redis.Redis.from_url(redis_server[0]).hlen(KEY) == 1
    redis_server[1].send_signal(fault)
    await produce(kafka, [{"text": tiny.KIND}])
    await until_committed(kafka, 3)

    assert urlopen(f"http://127.0.0.1:{port}/readyz").status == 200
    families = text_string_to_metric_families(urlopen(f"http://127.0.0.1:{port}/metrics").read().decode())
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert [samples["hatesift_cache_lookups_total", result] for result in ("miss", "hit", "unavailable")] == [1, 1, 1]
    assert samples["hatesift_posts_total", "hate"] == samples["hatesift_events_total", "alerts.hate"] == 2
    assert samples[("hatesift_batch_posts_count",)] == samples["hatesift_stage_seconds_count", "publish"] == 3


async def test_topics_with_text_are_kept_for_seven_days(kafka, monkeypatch):
    monkeypatch.setenv("HATESIFT_TOPIC_PREFIX", prefix := f"new-{kafka.topic_prefix}")
    assert f"{prefix}alerts.hate" in hatesift("topics", "create").stderr
    assert "All topics exist" in hatesift("topics", "create").stderr
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.broker)
    await admin.start()
    for topic in ("posts", "alerts.hate", "alerts.review", "dead-letter"):
        resource = ConfigResource(ConfigResourceType.TOPIC, prefix + topic, {"retention.ms": None})
        (response,) = await admin.describe_configs([resource])
        assert response.resources[0][4][0][:2] == ("retention.ms", str(7 * 86_400_000))
    await admin.close()


def test_a_missing_input_topic_is_named(monkeypatch):
    monkeypatch.setenv("HATESIFT_INPUT_TOPICS", "their.comments")
    assert "their.comments does not exist" in hatesift("worker", status=1).stderr


async def test_run_on_a_real_broker_leaves_the_live_topics_alone(kafka, tmp_path):
    await produce(kafka, [{"id": "live", "text": tiny.KIND}])
    hatesift("run", write_posts(tmp_path / "a.jsonl", POSTS[:3000]), "--out", tmp_path)
    assert [event["id"] for event in events((tmp_path / "labeled.jsonl").read_text())] == [str(n) for n in range(3000)]
    assert await read(kafka, "labeled") == []
    assert await committed(kafka) == 0
