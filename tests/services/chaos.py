"""A whole installation with traffic and a moderator on it, and the faults that can befall it."""

import asyncio
import os
import random
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer
from confluent_kafka import Producer
from sqlalchemy.exc import DBAPIError

from hatesift_models.bundle import Bundle
from hatesift_models.registry import Registry
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.review import opening, reviewing, verdicts
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.items import View
from tests import tiny
from tests.command import COMMAND
from tests.payloads import DEEP, DID, commit, jetstream_v1, nested
from tests.services import faulty

_ROOT = Path(__file__).parents[2]
_HATE_EVERY, _POSTS_AN_AUTHOR = 25, 100
_LATER = 10  # authors between a post and its deletion


class Traffic:
    """A platform's own producer: idempotent, and patient with an outage.

    Of an author's four hateful posts, one is edited and one is deleted, some at once and some much later.
    """

    def __init__(self, settings, rate):
        self.rate = rate
        self.sent = 0
        self.records = 0
        self.acknowledged = 0
        self.versions = set()  # the event ids of all that can be scored
        self.deleted = set()
        self.poisoned = set()
        options = {
            "enable.idempotence": True,
            "message.timeout.ms": 0,
            "queue.buffering.max.messages": 0,
            "log_level": 0,
        }
        self._producer = Producer({"bootstrap.servers": settings.broker, **options})
        self._topic, self._draw = f"{settings.topic_prefix}posts", random.Random(0)

    def send(self, count):
        for n in range(self.sent, self.sent + count):
            author, place = divmod(n, _POSTS_AN_AUTHOR)
            text = f"{tiny.KIND if n % _HATE_EVERY else tiny.HATEFUL} {self._draw.choice(tiny.FILLERS)} {n}"
            self._post(str(n), text, f"author {author}")
            if place == _HATE_EVERY:
                self._post(str(n), f"look {text}", f"author {author}")
            if place == 2 * _HATE_EVERY:
                self._delete(str(n if author % 2 == 0 or author < _LATER else n - _LATER * _POSTS_AN_AUTHOR))
        self.sent += count
        self._producer.poll(0)

    async def flow(self, limit):
        while self.sent < limit:
            self.send(min(self.rate // 10, limit - self.sent))
            await asyncio.sleep(0.1)

    def poison(self):
        for record in ({"id": "fails", "text": faulty.POISON}, {"id": "nested", "text": DEEP}):
            self.poisoned.add(nested(record))
            self._produce(record)
        # A bad optional field costs a post nothing.
        self.versions.add(stable_hash("plain", "nested date", tiny.KIND))
        self._produce({"id": "nested date", "text": tiny.KIND, "created_at": DEEP})

    def costly(self):
        for name in ("costly", "costly and deleted"):
            self._post(name, f"{tiny.HATEFUL}. " * 4500, name)
        self._delete("costly and deleted")

    def flush(self):
        self._producer.flush(120)

    def _post(self, post_id, text, author):
        self.versions.add(stable_hash("plain", post_id, text))
        self._produce({"id": post_id, "author": author, "text": text})

    def _delete(self, post_id):
        self.deleted.add(post_id)
        self._produce({"id": post_id, "op": "delete"})

    def _produce(self, record):
        self.records += 1
        self._producer.produce(self._topic, nested(record), record["id"], on_delivery=self._delivered)

    def _delivered(self, error, message):
        self.acknowledged += error is None


class LiveFeed:
    """A Jetstream whose events all happen during the first connection. Without a cursor, a later one misses them."""

    def __init__(self):
        changes = [commit(n, f"{tiny.HATEFUL} {word}") for n, word in enumerate(tiny.FILLERS)]
        changes += [commit(0, f"look {tiny.HATEFUL}", "update"), commit(1, operation="delete")]
        changes += [commit(99, tiny.KIND, createdAt=DEEP)]
        first = time.time_ns() // 1000
        self._frames = {first + n: nested(jetstream_v1(first + n, change)) for n, change in enumerate(changes)}
        self._frames[first + len(changes)] = b"broken"
        self._connections = 0
        ids = [f"at://{DID}/{change['collection']}/{change['rkey']}" for change in changes]
        posts = [(post_id, change) for post_id, change in zip(ids, changes, strict=True) if "record" in change]
        self.versions = {stable_hash("bluesky", post_id, change["record"]["text"]) for post_id, change in posts}
        self.deleted = {ids[1]}
        self.poisoned = {b"broken"}

    async def ingest_with_the_first_start_killed(self, workers, folder):
        app = web.Application()
        app.router.add_get("/subscribe", self._handle)
        async with TestServer(app, host="127.0.0.1") as server:
            source = f"ws://127.0.0.1:{server.port}/subscribe"
            (folder / faulty.BLOCK).touch()
            with workers.new("ingest", source) as first:
                while first.poll() is None and not (folder / faulty.BLOCKED).exists():
                    await asyncio.sleep(0.1)
                first.kill()
            (folder / faulty.BLOCK).unlink()
            with workers.new("ingest", source) as second:
                await asyncio.to_thread(second.wait)

    async def _handle(self, request):
        self._connections += 1
        if self._connections > 2:
            return web.Response(status=410)  # which ends `ingest`
        cursor = int(request.query.get("cursor", 0 if self._connections == 1 else 2**63))
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        for position, frame in self._frames.items():
            if position >= cursor:
                await socket.send_bytes(frame)
        if self._connections == 1:
            await socket.receive()  # until it is killed
        return socket


class Workers:
    """Restarts those that exit, as any supervisor would."""

    def __init__(self, folder, environment):
        self._folder, self.restarts = folder, 0
        self._environment = os.environ | environment | {"PYTHONPATH": os.pathsep.join([str(_ROOT), *sys.path])}
        self.processes = [self.new(), self.new()]

    def new(self, *arguments):
        with (self._folder / "workers.log").open("a") as log:
            command = [sys.executable, "-m", faulty.__name__, *(arguments or ["worker"])]
            return subprocess.Popen(command, cwd=self._folder, env=self._environment, stderr=log)

    async def supervise(self):
        while True:
            for n, process in enumerate(self.processes):
                if process.poll() is not None:
                    self.processes[n], self.restarts = self.new(), self.restarts + 1
            await asyncio.sleep(1)


async def moderate(engine, moderator):
    def judge_next():
        with suppress(DBAPIError, ConflictError):  # the post may be deleted while it is open
            if item := reviewing.claim_next(engine, moderator, View(kind="confident")):
                rows = opening.open_item(engine, moderator, item).rows
                verdicts.judge(engine, moderator, item, {row.post.event: verdicts.Opinion("hate") for row in rows})

    while True:
        await asyncio.to_thread(judge_next)
        await asyncio.sleep(0.3)


class Faults:
    """`outage` is how long a server stays away, in seconds."""

    def __init__(self, cluster, redis, postgres, workers, traffic, settings, scorer, folder, outage):
        self.__dict__.update(locals())
        self.promoted = None

    async def inject_all(self):
        faults = (
            self.posts_that_fail_or_are_costly,
            self.a_worker_killed,
            self.redis_down,
            self.a_third_worker_joins_and_leaves,
            self.postgres_down,
            self.a_slow_model,
            self.a_full_disk_under_the_registry,
            self.a_broker_killed,
            self.a_burst_and_both_workers_killed,
            self.all_brokers_down,
        )
        for fault in faults:
            print(
                f"{time.strftime('%X')}  {self.traffic.sent:>7,} posts  {fault.__name__.replace('_', ' ')}", flush=True
            )
            await fault()
            await asyncio.sleep(self.outage / 6)

    async def posts_that_fail_or_are_costly(self):
        self.traffic.poison()
        self.traffic.costly()

    async def a_worker_killed(self):
        self.workers.processes[0].kill()

    async def redis_down(self):
        await self._down([self.redis], self.outage / 3)

    async def a_third_worker_joins_and_leaves(self):
        with self.workers.new() as third:
            await asyncio.sleep(6 + self.outage / 6)
            third.terminate()
            await asyncio.to_thread(third.wait, 10)

    async def postgres_down(self):
        await asyncio.to_thread(self.postgres.stop)
        await asyncio.sleep(self.outage / 3)
        await asyncio.to_thread(self.postgres.start)

    async def a_slow_model(self):
        (self.folder / faulty.SLOW).touch()
        await asyncio.sleep(self.outage / 3)
        (self.folder / faulty.SLOW).unlink()

    async def a_full_disk_under_the_registry(self):
        """A limit on files' size makes writes fail halfway, as a full disk does, and needs no root."""
        manifest, registry = self.scorer.manifest, Registry(self.settings.registry_url, self.settings.cache_dir)
        renamed = manifest.model_copy(update={"aspects": manifest.aspects[::-1]})
        bundle = Bundle.write(self.folder / "new", renamed, self.scorer.bundle.parts)
        promote = [*COMMAND, "models", "promote", bundle.folder]
        environment = os.environ | {"HATESIFT_REGISTRY": self.settings.registry_url}

        def cramp():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        full = await asyncio.to_thread(subprocess.run, promote, env=environment, preexec_fn=cramp, capture_output=True)
        assert (full.returncode, b"Traceback" in full.stderr) == (1, False)
        assert registry.find(None).manifest == manifest
        await asyncio.to_thread(subprocess.run, promote, env=environment, check=True, capture_output=True)
        self.promoted = bundle.manifest.version

    async def a_broker_killed(self):
        await self._down(self.cluster.nodes[:1], self.outage / 3)

    async def a_burst_and_both_workers_killed(self):
        for _ in range(20):
            self.traffic.send(5 * self.traffic.rate)  # fifty times the rate, for two seconds
            await asyncio.sleep(0.1)
        for worker in self.workers.processes:
            worker.kill()

    async def all_brokers_down(self):
        await asyncio.sleep(self.outage / 6)
        await self._down(self.cluster.nodes, self.outage)

    async def _down(self, servers, seconds):
        for server in servers:
            server.kill()
        await asyncio.sleep(seconds)
        for server in servers:
            server.start()
        for server in servers:
            await asyncio.to_thread(server.wait)
