"""The desk and the API as the commands put them together, with no model behind them."""

import asyncio
import ssl
from contextlib import asynccontextmanager, nullcontext, suppress
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import trustme
from confluent_kafka import Consumer, TopicPartition
from fakeredis import FakeRedis
from selectolax.lexbor import LexborHTMLParser

from hatesift_files.rows import InputFile
from hatesift_stream.api.health import Health
from hatesift_stream.events.posts import Post
from hatesift_stream.kafka.embedded import EmbeddedBroker
from hatesift_stream.runtime import ingest, web
from hatesift_stream.runtime.modes import DEMO, LIVE
from hatesift_stream.sources.reader import Reader
from tests.desk.making import alert, score_by_words
from tests.desk.serving import RemoteVisitor, lead_at, path_of, visitor, words_of

TOKEN = "a-token-for-the-tests"


@pytest.fixture
def topics(monkeypatch):
    """Stands in for the model and the pipeline, so that only the web server and the stores are real."""
    topics = SimpleNamespace(enqueue=AsyncMock())
    service = SimpleNamespace(batcher=SimpleNamespace(score=score_by_words))
    monkeypatch.setattr(web, "load_scorer", lambda settings, cached: None)
    monkeypatch.setattr(web, "ScoringService", lambda settings, scorer: service)
    monkeypatch.setattr(web, "open_topics", lambda *_: nullcontext(topics))
    monkeypatch.setattr(web, "running_pipeline", lambda *_: nullcontext(SimpleNamespace(health=Health())))
    return topics


@asynccontextmanager
async def running(store, mode=LIVE, **changes):
    server = web.WebServer(store.settings.changed(port=0, **changes))
    async with server.with_pipeline(mode):
        yield server


@asynccontextmanager
async def tls_proxy(authority, find_port):
    """Yields its address. It adds no header, so the server cannot tell that the browser speaks TLS."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        their_reader, their_writer = await asyncio.open_connection("127.0.0.1", find_port())
        await asyncio.gather(copy(reader, their_writer), copy(their_reader, writer))

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    async with await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context) as proxy:
        yield f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"


async def test_the_desk_and_the_apis_page_work_behind_a_tls_proxy(sqlite_store, topics):
    sqlite_store.take(alert(1))
    authority = trustme.CA()
    trusting = ssl.create_default_context()
    authority.configure_trust(trusting)

    def browse(address, link):
        with RemoteVisitor(
            base_url=address, verify=trusting, follow_redirects=True, timeout=60, trust_env=False
        ) as lee:
            assert path_of(lee.get(link)) == "/"
            assert [cookie.secure for cookie in lee.cookies.jar] == [True]
            assert [lee.get(path).url for path in ("/", "/desk")] == [f"{address}/desk/"] * 2
            assert lee.judge("hate").url == f"{address}/desk/"

            for page in ("/desk/", "/docs"):
                for tag in LexborHTMLParser(lee.get(page).text).css("script[src], link[href]"):
                    path = tag.attributes.get("src") or tag.attributes["href"]
                    assert path.startswith("/")
                    assert lee.head(path).is_success, path

            document = lee.get("/openapi.json").json()
            assert "servers" not in document  # So the page calls the address that it came from.
            body = document["paths"]["/v1/posts"]["post"]["requestBody"]["content"]["application/json"]
            headers = {"authorization": f"Bearer {TOKEN}", "origin": address}
            assert lee.post("/v1/posts", json=body["schema"]["examples"][0], headers=headers).status_code == 202

    async with (
        tls_proxy(authority, lambda: server._listener.getsockname()[1]) as address,
        running(sqlite_store, public_url=address, token=TOKEN) as server,
    ):
        await asyncio.to_thread(browse, address, server.link("lee"))
    assert [each["label"] for each in sqlite_store.published()] == ["hate"]
    (sent,) = topics.enqueue.await_args.args
    assert [type(each) for each in sent] == [Post], "the page's example must not delete anything"


@pytest.mark.parametrize(("mode", "deletions"), [(LIVE, 1), (DEMO, 0)], ids=["up", "demo"])
async def test_an_erasure_on_the_demos_desk_reaches_no_real_broker(sqlite_store, topics, mode, deletions):
    def erase(address):
        lead = lead_at(address, sqlite_store)
        receipt = words_of(lead.submit("/privacy/erase", what="post", name="1", source="x"))
        lead.close()
        return receipt

    sqlite_store.take(alert(1))
    with EmbeddedBroker(["hatesift.deletions"]) as broker:
        async with running(sqlite_store, mode, broker=broker.address) as server:
            receipt = await asyncio.to_thread(erase, server.address)
        consumer = Consumer({"bootstrap.servers": broker.address, "group.id": "test"})
        _, published = consumer.get_watermark_offsets(TopicPartition("hatesift.deletions", 0), timeout=60)
        consumer.close()
    assert (published, sqlite_store.ids(), "not complete" in receipt) == (deletions, [], False)


async def test_the_overview_counts_the_dead_letters_that_ingest_finds(sqlite_store, tmp_path, monkeypatch):
    redis = FakeRedis()
    monkeypatch.setattr(ingest, "connect", lambda settings: redis)
    monkeypatch.setattr(ingest, "create_topics", AsyncMock())
    path = tmp_path / "posts.jsonl"
    path.write_text('{"text": "a"}\n{"text": \n{"no": "text"}\n')
    with EmbeddedBroker(["hatesift.posts", "hatesift.dead-letter"]) as broker:
        settings = sqlite_store.settings.changed(broker=broker.address, redis="redis://127.0.0.1")
        sent = await ingest.ingest_into_kafka(ingest.from_file(Reader().file(InputFile(path))), settings)
    sqlite_store.collect(redis)
    assert sent == {"posts": 1, "dead-letter": 2}
    assert "Dead letters 2" in visitor(sqlite_store).words("/overview")
