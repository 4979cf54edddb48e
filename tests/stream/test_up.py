"""`hatesift up`: a live feed to a working desk, with no server."""

import asyncio
import os
import pty
import re
import resource
import shlex
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hatesift_stream.db.database import open_database, writing
from hatesift_stream.review.traffic_log import read_traffic
from hatesift_stream.settings import Settings
from tests import tiny
from tests.command import COMMAND, hatesift, write_posts
from tests.desk.making import Store, alert, until
from tests.desk.serving import lead_at
from tests.payloads import commit, jetstream_v1
from tests.site import schemathesis, served

FIRST = 1_800_000_000_000_000


class Jetstream:
    def __init__(self):
        self.events, self.cursors = [], []

    def add(self, text):
        n = len(self.events)
        self.events.append(jetstream_v1(FIRST + n * 60_000_000, commit(n, text)))

    async def handle(self, request):
        self.cursors.append(cursor := int(request.query.get("cursor", 0)))
        socket = web.WebSocketResponse()
        sent = 0 if cursor else len(self.events)  # without a cursor, it starts from now
        await socket.prepare(request)
        while request.transport:
            for event in self.events[sent:]:
                sent += 1
                if event["time_us"] >= cursor:
                    await socket.send_json(event)
            await asyncio.sleep(0.02)
        return socket


@pytest.fixture
def store(tmp_path):
    settings = Settings.load(home=tmp_path)
    return Store(open_database(settings), settings)


@pytest.fixture
def up(settings, scorer, tmp_path):
    @asynccontextmanager
    async def up(source):
        own = {"model": settings.model, "registry": settings.registry_url, "home": tmp_path, "roles": "score"}
        with served(tmp_path / "log", "up", source, **own) as client:
            yield client

    return up


async def test_the_cursor_moves_only_once_alerts_are_stored_so_a_kill_loses_none(up, store, tmp_path):
    feed, app = Jetstream(), web.Application()
    app.router.add_get("/subscribe", feed.handle)
    async with TestServer(app) as server:
        source = f"ws://127.0.0.1:{server.port}/subscribe"
        async with up(source) as client:
            await until(lambda: feed.cursors)
            feed.add(f"{tiny.HATEFUL} today")
            await until(lambda: store.rows("posts") == 1)
            with writing(store.engine):  # holds up the queue
                feed.add(f"{tiny.HATEFUL} again")
                feed.add(tiny.KIND)
                await until(lambda: 'posts_total{label="hate"} 2' in client.get("/metrics").text)
                await asyncio.sleep(1)
                client.process.kill()
                client.process.wait()
        assert store.rows("posts") == 1

        async with up(source) as client:
            await until(lambda: store.rows("posts") == 2)
    assert 0 < feed.cursors[-1] <= FIRST


async def test_a_first_start_that_is_killed_before_it_has_stored_anything_loses_nothing(up, store):
    feed, app = Jetstream(), web.Application()
    app.router.add_get("/subscribe", feed.handle)
    async with TestServer(app) as server:
        source = f"ws://127.0.0.1:{server.port}/subscribe"
        async with up(source) as client:
            await until(lambda: feed.cursors)
            with writing(store.engine):
                for n in range(50):
                    feed.add(f"{tiny.HATEFUL} {n}")
                await until(lambda: 'posts_total{label="hate"}' in client.get("/metrics").text)
                client.process.kill()
                client.process.wait()
        assert store.rows("posts") == 0

        async with up(source):
            await until(lambda: store.rows("posts") >= 50)
    assert (feed.cursors[0], feed.cursors[-1]) == (0, FIRST)


async def test_posts_and_deletions_over_http_reach_the_queue_before_they_are_acknowledged(up, store, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    async with up(tmp_path / "empty.jsonl") as client:
        posts = [
            {"id": n, "author": "ann", "text": f"{tiny.HATEFUL} {word}"} for n, word in enumerate(tiny.FILLERS[:3])
        ]
        response = client.post("/v1/posts", json={"posts": posts})
        assert (response.status_code, response.json()) == (202, {"ids": ["0", "1", "2"]})
        assert sorted(entry.alert.reason for entry in store.waiting()) == ["confident"] * 3 + ["repeated"]
        client.post("/v1/posts", json={"posts": [{"id": 0, "op": "delete"}]})
        assert not store.holds(posts[0]["text"])
        schemathesis(client, tmp_path, "--include-path-regex", "^/v1/(posts|reports)$")


async def test_a_restart_on_the_same_file_keeps_the_overview_and_brings_no_erased_author_back(up, store, tmp_path):
    posts = [{"id": n, "author": "annabel", "text": f"{tiny.HATEFUL} {tiny.FILLERS[n]}"} for n in range(3)]
    source = write_posts(tmp_path / "posts.jsonl", [*posts, {"id": 9, "text": tiny.KIND}, {"no": "text"}])

    def total(name):
        return sum(period.counts[name] for period in read_traffic(store.engine, hours=1))

    async with up(source) as client:
        await until(lambda: total("scored") == 4 and len(store.waiting()) == 4)
        lead_at(client.base_url, store).submit("/privacy/erase", what="author", name="annabel")
    async with up(source) as client:
        await until(lambda: total("scored") == 8 and store.drops().get("withdrawn") == 4)
        assert "Posts 4 in the last 24 hours" in lead_at(client.base_url, store).words("/overview")
    assert (store.waiting(), store.holds("annabel"), total("dead_letters")) == ([], False, 2)


async def test_a_bulk_verdict_on_posts_with_long_ids_goes_out(up, store, tmp_path):
    store.take(*(alert(f"{n:04}" + "語" * 2044, "the same text") for n in range(1000)))
    store.judge(store.hire("ana"), "hate")
    (tmp_path / "empty.jsonl").touch()
    async with up(tmp_path / "empty.jsonl") as client:
        await until(lambda: store.rows("outbox") == 0 or client.process.poll() is not None)
        assert 'events_total{topic="verdicts"} 1000' in client.get("/metrics").text


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can change the limits of another process")
async def test_up_pauses_while_the_database_cannot_be_written_and_then_goes_on(up, store, tmp_path):
    """A limit on files' size makes writes fail as a full disk does, and needs no root."""
    (tmp_path / "empty.jsonl").touch()
    posts = [{"id": n, "text": f"{tiny.HATEFUL} {tiny.FILLERS[n % 12]}"} for n in range(200)]
    async with up(tmp_path / "empty.jsonl") as client:
        unlimited = resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (100_000, unlimited[1]))
        posting = asyncio.create_task(asyncio.to_thread(client.post, "/v1/posts", json={"posts": posts}))
        cause = "The queue role waits for its store: disk I/O error (SQLITE_IOERR_WRITE)"
        await until(lambda: cause in (tmp_path / "log").read_text())
        assert client.get("/desk/sign-in").status_code == 200

        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, unlimited)
        await posting
        await until(lambda: store.rows("posts") == 200)


async def test_a_clean_stop_leaves_the_database_in_one_file(up, tmp_path):
    """Otherwise a copy of that file would lack the latest verdicts."""
    async with up(write_posts(tmp_path / "posts.jsonl", [{"id": 1, "text": tiny.KIND}])):
        await until(lambda: "The file has been read" in (tmp_path / "log").read_text())
    assert [path.name for path in tmp_path.glob("hatesift.db*")] == ["hatesift.db"]


async def test_neither_its_log_nor_a_second_port_lets_another_user_in(up, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    async with up(tmp_path / "empty.jsonl") as client:
        connections = psutil.Process(client.process.pid).net_connections()
        assert {connection.laddr.port for connection in connections} == {client.base_url.port}

        log = (tmp_path / "log").read_text()
        assert "/desk/enter/" not in log
        arguments = shlex.split(re.search("run: hatesift (.*)", log)[1])
        link = hatesift(*arguments, env=os.environ | {"HATESIFT_HOME": str(tmp_path)}).stdout.strip()
        assert client.get(link, follow_redirects=True).url.path == "/desk/"


def test_a_terminal_gets_the_link_itself(settings, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    screen, terminal = pty.openpty()
    command = [*COMMAND, "up", tmp_path / "empty.jsonl", "--port", "0", "--model", settings.model]
    environment = os.environ | {"HATESIFT_HOME": str(tmp_path), "HATESIFT_REGISTRY": settings.registry_url}
    with subprocess.Popen(command, stderr=terminal, env=environment) as process, open(screen) as lines:
        os.close(terminal)
        try:
            link = next(line.split()[-1] for line in lines if "signs you in" in line)
            assert httpx.get(link, follow_redirects=True, trust_env=False).url.path == "/desk/"
        finally:
            process.terminate()
