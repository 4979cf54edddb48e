"""Redis as platforms run it: in cluster mode, with failovers, and with limits."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress

import pytest
import redis

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.redis_client import BestEffort, connect, refuse_cluster
from hatesift_stream.db.stores import patiently
from hatesift_stream.runtime import doctor
from hatesift_stream.runtime.web import WebServer
from hatesift_stream.runtime.worker import check_servers
from hatesift_stream.settings import Settings
from tests.services import servers

pytestmark = pytest.mark.services


def plain_write(client):
    client.set("a", "secret text")


def pipelined_write(client):
    client.pipeline(transaction=False).set("a", "secret text").set("b", 1).execute()


def watched_write(client):
    def write(commands):
        commands.multi()
        commands.set("a", "secret text")
        commands.set("b", 1)

    client.transaction(write, "a")


@pytest.fixture(scope="module")
def one_node_cluster(tmp_path_factory):
    """It holds every slot, so each command on a single key works."""
    options = ["--cluster-enabled", "yes", "--cluster-port", str(servers.free_port())]
    with servers.redis(tmp_path_factory.mktemp("cluster"), options=options) as (url, _):
        client = redis.from_url(url)
        client.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
        while True:
            with suppress(redis.exceptions.ClusterDownError):
                client.set("a", 1)
                break
            time.sleep(0.1)
        yield url


@pytest.mark.parametrize("database", ["", "/1"])
@pytest.mark.parametrize("start", [check_servers, WebServer, doctor._redis])
def test_cluster_mode_is_refused_at_the_start(one_node_cluster, start, database):
    with pytest.raises(HatesiftError, match="cluster mode"):
        start(Settings.load(redis=one_node_cluster + database, broker="127.0.0.1", port=0))


async def test_a_cluster_that_shows_later_stops_a_role_but_not_the_cache(one_node_cluster):
    client = connect(Settings.load(redis=one_node_cluster))
    with pytest.raises(HatesiftError, match="cluster mode"):
        await asyncio.wait_for(patiently("authors", lambda: watched_write(client)), 30)
    assert BestEffort("the cache")(lambda: client.mget("a", "b")) is None


def test_a_redis_that_is_away_does_not_stop_the_start():
    assert refuse_cluster(Settings.load(redis=f"127.0.0.1:{servers.free_port()}")) is None


@asynccontextmanager
async def leading_to(ports):
    """Yields an address that gives each new connection to the last of the ports, as a primary's name does."""

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        their_reader, their_writer = await asyncio.open_connection("127.0.0.1", ports[-1])
        await asyncio.gather(copy(reader, their_writer), copy(their_reader, writer))

    async with await asyncio.start_server(forward, "127.0.0.1", 0) as proxy:
        yield f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize("write", [plain_write, pipelined_write, watched_write])
async def test_a_role_follows_a_failover_that_keeps_its_connection_open(redis_server, tmp_path, write):
    old_url, old = redis_server
    (tmp_path / "new").mkdir()
    ports = [old.port]
    with servers.redis(tmp_path / "new") as (new_url, new):
        async with leading_to(ports) as address:
            client = connect(Settings.load(redis=address), timeout=30)
            await patiently("authors", client.ping)
            redis.from_url(old_url).replicaof("127.0.0.1", new.port)
            ports.append(new.port)
            await asyncio.wait_for(patiently("authors", lambda: write(client)), 30)
            client.close()
        assert redis.from_url(new_url).get("a") == b"secret text"


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ("CONFIG SET requirepass other", "refuses the password"),
        ("ACL SETUSER default -set", "access rules"),
        ("CONFIG SET maxmemory 1", "out of memory"),
        ("CONFIG SET min-replicas-to-write 1", "too few replicas"),
    ],
)
def test_what_only_an_operator_can_mend_is_logged_once_with_its_remedy(redis_server, caplog, change, remedy):
    redis.from_url(redis_server[0]).execute_command(*change.split())
    client = connect(Settings.load(redis=redis_server[0]))
    for _ in range(3):
        with pytest.raises(redis.RedisError):
            pipelined_write(client)
    assert caplog.text.count(remedy) == 1
    assert "secret text" not in caplog.text
