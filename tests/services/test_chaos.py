"""Ids in against ids out, under every fault. `make chaos` runs the long form."""

import asyncio
import base64
from collections import Counter
from contextlib import ExitStack

import pytest
from sqlalchemy import select

from hatesift_models.registry import Registry
from hatesift_stream.db import schema
from hatesift_stream.db.database import open_database
from hatesift_stream.db.drops import Drop
from hatesift_stream.db.redis_client import connect
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.review.authors import _key
from hatesift_stream.settings import Settings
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
        feed = chaos.LiveFeed()

        async def caught_up():
            return await lag(settings) == 0 and store.rows("outbox") == 0

        async with alongside(workers.supervise()):
            async with alongside(traffic.flow(posts - 1000), chaos.moderate(store.engine, store.hire("Ann"))):
                await feed.ingest_with_the_first_start_killed(workers, tmp_path)
                await eventually(lambda: committed(settings))
                await faults.inject_all()
            traffic.send(posts - traffic.sent)
            await asyncio.to_thread(traffic.flush)
            await eventually(caught_up, 600)
        for worker in workers.processes:
            worker.terminate()
        assert [await asyncio.to_thread(worker.wait, 10) for worker in workers.processes] == [0, 0]
        await check(settings, store, [traffic, feed], faults.promoted)
        assert traffic.acknowledged == traffic.records > traffic.sent >= posts
        print(f"Workers were restarted {workers.restarts} times.")


async def check(settings, store, sources, promoted):
    labeled = await read(settings, "labeled")
    alerts = [*await read(settings, "alerts.hate"), *await read(settings, "alerts.review")]
    author_alerts = await read(settings, "alerts.author")
    deleted = {post_id for source in sources for post_id in source.deleted}
    hateful = {event["id"]: (event["source"], event["author"]) for event in labeled if event["label"] == "hate"}

    # Every record is labeled, passed on as a deletion, or dead-lettered.
    letters = {base64.b64decode(letter["bytes"]) for letter in await read(settings, "dead-letter")}
    assert {event["event_id"] for event in labeled} == {version for source in sources for version in source.versions}
    assert {event["id"] for event in await read(settings, "deletions")} == deleted
    assert letters == {record for source in sources for record in source.poisoned}
    assert {alert["id"] for alert in alerts} >= hateful.keys() > {"costly", "costly and deleted"}
    assert promoted in {event["model"] for event in labeled}

    check_authors(settings, hateful, deleted, author_alerts)
    queued = check_queue(store, [*alerts, *author_alerts], deleted)
    with store.engine.connect() as connection:
        judged = {post["post_event_id"] for post in connection.scalars(select(schema.verdicts.c.post))}
    assert {event["post_event_id"] for event in await read(settings, "verdicts")} == judged > set()
    versions = len({event["event_id"] for event in labeled})
    print(
        f"{versions:,} posts and edits, {len(deleted):,} deletions, {queued:,} alerts and {len(judged):,} verdicts:"
        f" none lost or doubled. {len(labeled) - versions:,} labeled events were delivered again."
    )


def check_authors(settings, hateful, deleted, author_alerts):
    redis = connect(settings)
    ever = Counter(hateful.values())
    still = Counter(author for post_id, author in hateful.items() if post_id not in deleted)
    assert Counter({author: redis.zcard(_key(settings.topic_prefix, *author)) for author in ever}) == still

    # A post that was deleted later may have counted towards an alert.
    alerted = Counter({event["event_id"]: (event["source"], event["author"]) for event in author_alerts}.values())
    must, may = ({name for name in counts if counts[name] >= settings.author_limit} for counts in (still, ever))
    assert must <= alerted.keys() <= may
    assert set(alerted.values()) == {1}


def check_queue(store, alerts, deleted):
    """What came in equals what is stored and what was dropped, and only a deleted post's alerts are dropped."""
    with store.engine.connect() as connection:
        queued = [alert["event_id"] for alert in connection.scalars(select(schema.posts.c.alert))]
    assert sorted(queued) == sorted({alert["event_id"] for alert in alerts if alert.get("id") not in deleted})

    drops = Counter(store.drops())
    ever_stored = len(queued) + drops[Drop.ERASED] + drops[Drop.EXPIRED]
    never_stored = len({alert["event_id"] for alert in alerts}) - ever_stored
    assert drops[Drop.ERASED] > drops[Drop.EXPIRED] == 0
    # An alert that the role reads again after a kill is turned away, and counted, again.
    assert 0 <= never_stored <= drops[Drop.WITHDRAWN]
    assert len(alerts) <= len(queued) + drops.total()
    return len(queued)
