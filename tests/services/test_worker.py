"""Worker processes on Apache Kafka and Redis."""

import asyncio
import signal
from urllib.request import urlopen

import psutil
import pytest
import redis
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from prometheus_client.parser import text_string_to_metric_families

from hatesift_stream.db.database import open_database
from hatesift_stream.scoring.cache import KEY
from hatesift_stream.settings import Settings
from tests import tiny
from tests.command import events, hatesift, write_posts
from tests.desk.making import Store, alert
from tests.kafka import committed, eventually, lag, produce, read, until_committed
from tests.services import servers

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("live")]
POSTS = [{"id": str(n), "text": f"{text} {n}"} for n, (text, _) in enumerate(tiny.posts(15_000, seed=2))]


@pytest.fixture
def start_worker(start):
    """Small batches are slow, which leaves time to interfere."""
    return lambda port=0: start("worker", batch_tokens=200, metrics_port=port, roles="score")


async def assert_nothing_lost(kafka):
    await until_committed(kafka, len(POSTS))
    labeled = await read(kafka, "labeled")
    alerted = {event["id"] for topic in ("alerts.hate", "alerts.review") for event in await read(kafka, topic)}
    assert {event["id"] for event in labeled} == {post["id"] for post in POSTS}
    assert len({event["event_id"] for event in labeled}) == len(POSTS)
    assert alerted >= {event["id"] for event in labeled if event["label"] == "hate"} > set()
    return labeled


async def test_workers_joining_and_leaving_lose_nothing(kafka, start_worker):
    await produce(kafka, POSTS, compression_type="zstd")
    first, _ = start_worker(), start_worker()
    await until_committed(kafka, 1000)
    start_worker()
    await until_committed(kafka, 6000)
    first.terminate()
    assert await asyncio.to_thread(first.wait, 10) == 0
    await assert_nothing_lost(kafka)


async def test_a_stopped_worker_commits_all_it_did_so_nothing_repeats(kafka, start_worker):
    await produce(kafka, POSTS)
    worker = start_worker()
    await until_committed(kafka, 1000)
    worker.terminate()
    assert await asyncio.to_thread(worker.wait, 10) == 0
    assert len(await read(kafka, "labeled")) == await committed(kafka) < len(POSTS)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["down", "hung"])
async def test_metrics_show_the_cache_at_work_and_scoring_outlives_redis(kafka, start_worker, redis_server, fault):
    port = servers.free_port()
    start_worker(port)
    for count, text in enumerate([tiny.HATEFUL, f"RT @someone: {tiny.HATEFUL}"], 1):
        await produce(kafka, [{"text": text}])
        await until_committed(kafka, count)
    assert redis.Redis.from_url(redis_server[0]).hlen(KEY) == 1
    redis_server[1].process.send_signal(fault)
    await produce(kafka, [{"text": tiny.KIND}])
    await until_committed(kafka, 3)

    assert urlopen(f"http://127.0.0.1:{port}/readyz").status == 200
    families = text_string_to_metric_families(urlopen(f"http://127.0.0.1:{port}/metrics").read().decode())
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert [samples["hatesift_cache_lookups_total", result] for result in ("miss", "hit", "unavailable")] == [1, 1, 1]
    assert samples["hatesift_posts_total", "hate"] == samples["hatesift_events_total", "alerts.hate"] == 2
    assert samples[("hatesift_batch_posts_count",)] == samples["hatesift_stage_seconds_count", "publish"] == 3


async def test_one_setting_starts_several_workers_and_one_signal_stops_them(kafka, start):
    await produce(kafka, POSTS[:100])
    parent = start("worker", processes=2)
    await until_committed(kafka, 100)
    children = [child for child in psutil.Process(parent.pid).children() if "spawn_main" in str(child.cmdline())]
    for process in (parent, *children):  # as systemd does
        process.terminate()
    assert await asyncio.to_thread(parent.wait, 10) == 0
    assert [child.is_running() for child in children] == [False, False]


async def test_the_roles_take_alerts_of_the_first_release_and_dead_letter_what_is_no_event(kafka, start):
    first_release = {name: value for name, value in alert(1).items() if name != "at"} | {"created_at": None}
    await produce(
        kafka.model_copy(update={"input_topics": [f"{kafka.topic_prefix}alerts.hate"]}), [b"{", first_release]
    )
    start("worker", roles="queue,authors")

    async def caught_up():
        return await lag(kafka) == 0

    await eventually(caught_up)
    assert Store(open_database(settings := Settings.load()), settings).ids() == ["1"]
    assert [letter["bytes"] for letter in await read(kafka, "dead-letter")] == ["ew=="] * 2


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
