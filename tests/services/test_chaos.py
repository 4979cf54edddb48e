"""Ids in against ids out, under every fault. `make chaos` runs the long form."""

import asyncio
from collections import Counter
from contextlib import ExitStack

import pytest
from sqlalchemy import select

from hatesift_models.registry import Registry
from hatesift_stream.alerts.authors import _key
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.redis_client import connect
from hatesift_stream.settings import Settings
from hatesift_stream.store import schema
from hatesift_stream.store.database import open_database
from hatesift_stream.tasks import alongside
from tests.desk.making import Store
from tests.kafka import committed, eventually, lag, read
from tests.services import chaos, servers
from tests.services.postgres import postgres

pytestmark = [pytest.mark.services, pytest.mark.timeout(1800)]


async def test_no_post_alert_or_verdict_is_lost_or_doubled(request, scorer, tmp_path):
    posts, rate, outage = (200_000, 400, 60) if request.config.getoption("--long-chaos") else (20_000, 100, 6)
    (redis_folder := tmp_path / "redis").mkdir()
    with ExitStack() as stack:
        cluster = stack.enter_context(servers.kafka(tmp_path, nodes=3))
        redis_url, redis = stack.enter_context(servers.redis(redis_folder))
        database = stack.enter_context(postgres(tmp_path))
        own = {"broker": cluster.address(), "redis": redis_url, "database": database, "partitions": 4}
        own |= {"registry": str(tmp_path / "registry"), "metrics_port": 0, "threads": 1}
        settings = Settings.load(**own)
        registry = Registry(settings.registry_url, settings.cache_dir)
        registry.publish(scorer.bundle)
        registry.promote(scorer.manifest.version, None)
        await create_topics(settings)
        store, traffic = Store(open_database(settings), settings), chaos.Traffic(settings, rate)
        workers = chaos.Workers(tmp_path, {f"HATESIFT_{name.upper()}": str(value) for name, value in own.items()})
        stack.callback(lambda: [worker.kill() for worker in workers.processes])
        faults = chaos.Faults(cluster, redis, database, workers, traffic, settings, scorer, tmp_path, outage)

        async def caught_up():
            return await lag(settings) == 0 and store.rows("outbox") == 0

        async with alongside(workers.supervise()):
            async with alongside(traffic.flow(posts - 1000), chaos.moderate(store.engine, store.hire("Ann"))):
                await eventually(lambda: committed(settings))
                await faults.inject_all()
            traffic.send(posts - traffic.sent)
            await asyncio.to_thread(traffic.flush)
            await eventually(caught_up, 600)
        for worker in workers.processes:
            worker.terminate()
        assert [await asyncio.to_thread(worker.wait, 10) for worker in workers.processes] == [0, 0]
        await check(settings, store, traffic, faults.promoted)
        assert len(traffic.acknowledged) == traffic.sent >= posts
        print(f"Workers were restarted {workers.restarts} times.")


async def check(settings, store, traffic, promoted):
    labeled = await read(settings, "labeled")
    alerts = [*await read(settings, "alerts.hate"), *await read(settings, "alerts.review")]
    letters = await read(settings, "dead-letter")
    hateful = {event["id"]: event["author"] for event in labeled if event["label"] == "hate"}
    assert {event["id"] for event in labeled} == traffic.acknowledged - traffic.poisoned
    assert len({str(letter["place"]) for letter in letters}) == len(traffic.poisoned) == 1
    assert {alert["id"] for alert in alerts} >= hateful.keys() > set()
    assert promoted in {event["model"] for event in labeled}

    redis, counts = connect(settings), Counter(hateful.values())
    assert {author: redis.zcard(_key(settings.topic_prefix, "plain", author)) for author in counts} == counts
    repeated = {event["event_id"]: event["author"] for event in await read(settings, "alerts.author")}
    assert sorted(repeated.values()) == sorted(name for name, count in counts.items() if count >= settings.author_limit)

    with store.engine.connect() as connection:
        queued = [alert["event_id"] for alert in connection.scalars(select(schema.posts.c.alert))]
        judged = {post["post_event_id"] for post in connection.scalars(select(schema.verdicts.c.post))}
    assert sorted(queued) == sorted({alert["event_id"] for alert in alerts} | repeated.keys())
    assert {event["post_event_id"] for event in await read(settings, "verdicts")} == judged > set()
    print(
        f"{traffic.sent:,} posts, {len(queued):,} alerts and {len(judged):,} verdicts: none lost or doubled."
        f" {len(labeled) - len({event['id'] for event in labeled}):,} labeled events were delivered again."
    )
