"""Every address here is a server of the test's own, on loopback."""

import asyncio
import errno
import hashlib
import json
import time
from contextlib import AsyncExitStack, aclosing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from prometheus_client import REGISTRY

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.posts import DeadLetter, Deletion
from hatesift_stream.settings import Settings
from hatesift_stream.sources import bluesky
from hatesift_stream.sources.live import CHUNK_BYTES, Timing, open_feed
from hatesift_stream.sources.routing import route_input
from tests.payloads import DEEP, V2, commit, frame, jetstream_v1, jetstream_v2, nested, status, tweet_v2

pytestmark = pytest.mark.timeout(60)

TOKEN = "s3cret-t0ken"
NOW = time.time_ns() // 1000
V1_PATH, V2_PATH, X_PATH, MASTODON_PATH = "/subscribe", f"/xrpc/{V2}", "/2/tweets/search/stream", "/api/v1/streaming"
SILENCE, CUT, PING = "silence", "cut", "ping"


class Server:
    """Plays one script per connection: a status to refuse with, a response, or a list of things to send."""

    def __init__(self, scripts):
        self.scripts, self.requests, self.sent = list(scripts), [], 0
        self.is_instance = False

    def url(self, scheme, path=""):
        return f"{scheme}://127.0.0.1:{self.port}{path}"

    def asked(self, parameter):
        return [request.query.get(parameter) for request in self.requests]

    async def handle(self, request):
        if request.path == "/api/v2/instance" and not self.is_instance:
            return web.Response(status=404)
        self.requests.append(request)
        script = self.scripts.pop(0) if self.scripts else 410
        if isinstance(script, int | web.Response):
            return web.Response(status=script) if isinstance(script, int) else script
        is_socket = "Upgrade" in request.headers
        response = web.WebSocketResponse(timeout=0.01) if is_socket else web.StreamResponse()
        await response.prepare(request)
        for step in script:
            if step == SILENCE or isinstance(step, float):
                await asyncio.sleep(60 if step == SILENCE else step)
            elif step == CUT:
                request.transport.close()
            elif step == PING:
                await response.ping()
            elif is_socket:
                await response.send_frame(
                    step if isinstance(step, bytes) else json.dumps(step).encode(), web.WSMsgType.TEXT
                )
            else:
                await response.write(step if isinstance(step, bytes) else json.dumps(step).encode() + b"\r\n")
            self.sent += 1
        return response


@pytest.fixture
async def serve():
    async with AsyncExitStack() as stack:

        async def start(*scripts, is_instance=False):
            server, app = Server(scripts), web.Application()
            server.is_instance = is_instance
            app.router.add_get("/{path:.*}", server.handle)
            server.port = (await stack.enter_async_context(TestServer(app, host="127.0.0.1"))).port
            return server

        yield start


@pytest.fixture
def waits():
    return []


@pytest.fixture
def follow(tmp_path, waits):
    async def sleep(seconds):
        waits.append(seconds)
        await asyncio.sleep(0)

    def follow(source, stall=20, quiet=600, **settings):
        tokens = {"x_token": TOKEN, "mastodon_token": TOKEN}
        timing = Timing(stall, 0.001, quiet=quiet, sleep=sleep)
        return open_feed(source, Settings(home=tmp_path, **tokens | settings), timing)

    return follow


async def drain(feed, ending="410", *, save=False):
    """All items until a server that has played its scripts refuses for good."""
    items = []

    async def read():
        async for chunk in feed.arrivals():
            items.extend(chunk.items)
            if save:
                feed.save(chunk)

    with pytest.raises(HatesiftError, match=ending) as error:
        await read()
    assert TOKEN not in str(error.value)
    return items


def texts(items):
    return [item.text for item in items]


def sky(*numbers, wrap=jetstream_v1, start=NOW):
    return [wrap(start + n, commit(n, str(n))) for n in numbers]


def tweets(*numbers, age=0):
    return [tweet_v2(n, str(n), created_at=(datetime.now(UTC) - timedelta(seconds=age)).isoformat()) for n in numbers]


@pytest.mark.parametrize(
    ("path", "wrap", "start", "filter_name"),
    [(V1_PATH, jetstream_v1, NOW, "wantedCollections"), (V2_PATH, jetstream_v2, 500, "collections")],
    ids=["v1", "v2"],
)
async def test_jetstream_resumes_after_a_stall_without_repeats(serve, follow, caplog, path, wrap, start, filter_name):
    events = sky(*range(7), wrap=wrap, start=start)
    server = await serve([*events[:5], *[PING, 0.05] * 1000], events[4:])
    assert texts(await drain(follow(server.url("ws", path), stall=0.6))) == list("0123456")
    assert server.asked("cursor") == [None, str(start + 4), str(start + 6)]
    assert server.requests[0].query.keys() == {filter_name, "maxMessageSizeBytes"}
    assert server.asked(filter_name) == ["app.bsky.feed.post"] * 3
    assert "Authorization" not in server.requests[0].headers
    assert "nothing arrived" in caplog.text


async def test_events_that_share_a_cursor_and_edits_that_restore_a_text_are_kept(serve, follow):
    first, twin = jetstream_v1(NOW, commit(1, "a")), jetstream_v1(NOW, commit(2, "b"))
    edits = [jetstream_v1(NOW + n, commit(1, text, "update")) for n, text in enumerate("ca", 1)]
    server = await serve([first], [first, twin, *edits])
    assert texts(await drain(follow(server.url("ws", V1_PATH)))) == list("abca")


async def test_a_new_process_resumes_from_the_saved_chunk_and_not_from_later_ones(serve, follow):
    server = await serve([*sky(1), SILENCE], sky(1, 2), 410, sky(1, 2, 3))
    source = server.url("ws", V1_PATH + "?cursor=7")
    feed = follow(source)
    async with aclosing(feed.arrivals()) as chunks:
        first = await anext(chunks)
    assert texts(await drain(feed)) == ["2"]
    feed.save(first)
    assert texts(await drain(follow(source))) == ["2", "3"]
    assert server.asked("cursor")[:4] == ["7", str(NOW + 1), str(NOW + 2), str(NOW + 1)]


@pytest.mark.parametrize(("path", "wrap"), [(V1_PATH, jetstream_v1), (V2_PATH, jetstream_v2)], ids=["v1", "v2"])
async def test_a_first_start_that_dies_before_any_chunk_is_safe_resumes_at_its_first_post(serve, follow, path, wrap):
    server = await serve([*sky(1, 2, wrap=wrap), SILENCE], sky(1, 2, 3, wrap=wrap))
    async with aclosing(follow(server.url("ws", path)).arrivals()) as chunks:
        await anext(chunks)
    assert texts(await drain(follow(server.url("ws", path)))) == ["1", "2", "3"]
    assert server.asked("cursor")[:2] == [None, str(NOW + 1)]


async def test_a_full_disk_pauses_the_feed_until_there_is_room(serve, follow, waits, monkeypatch, caplog, tmp_path):
    def write_half(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    server = await serve([*sky(1), SILENCE], sky(1, 2), sky(2), [SILENCE])
    feed = follow(server.url("ws", V1_PATH), stall=0.3)
    async with aclosing(feed.arrivals()) as chunks:
        first = await anext(chunks)
        with monkeypatch.context() as full_disk:
            full_disk.setattr(Path, "write_bytes", write_half)
            feed.save(first)
            second = asyncio.ensure_future(anext(chunks))
            while waits.count(2) < 3:
                await asyncio.sleep(0.01)
            assert not second.done()
            assert "The feed pauses" in caplog.text
            assert "No space left on device" in caplog.text
            assert [path.suffix for path in (tmp_path / "feeds").iterdir()] == [".json"]
        assert texts((await second).items) == ["2"]
    assert len(follow(server.url("ws", V1_PATH))._delivered.recent) == 1


async def test_the_name_jetstream_goes_on_from_the_legacy_services_resume_point(serve, follow, monkeypatch, tmp_path):
    digest = hashlib.blake2b(b"wss://jetstream1.us-east.bsky.network/subscribe", digest_size=8).hexdigest()
    (tmp_path / "feeds").mkdir()
    (tmp_path / "feeds" / f"jetstream-{digest}.json").write_text(json.dumps({"position": NOW, "recent": []}))
    server = await serve(sky(1, wrap=jetstream_v2, start=900))
    monkeypatch.setattr(bluesky, "ADDRESS", server.url("ws", V2_PATH))
    await drain(follow("jetstream"), save=True)
    await drain(follow("jetstream"))
    assert server.asked("cursor") == [str(NOW), "901", "901"]


async def test_a_damaged_resume_point_is_named(serve, follow, tmp_path):
    source = (await serve(sky(1))).url("ws", V1_PATH)
    await drain(follow(source), save=True)
    (saved,) = (tmp_path / "feeds").iterdir()
    saved.write_text("{")
    with pytest.raises(HatesiftError, match=saved.name):
        follow(source)


async def test_a_cursor_that_is_too_old_gives_way_to_the_oldest_event(serve, follow, caplog):
    too_old = web.json_response({"error": "CursorTooOld"}, status=400)
    notice = jetstream_v2(None, {"name": "OutdatedCursor"}, "info")
    ending = {"$type": "error", "error": "ConsumerTooSlow"}
    server = await serve(too_old, [notice, *sky(1, wrap=jetstream_v2, start=900), ending, SILENCE], 400)
    assert texts(await drain(follow(server.url("ws", V2_PATH + "?cursor=7")), "400")) == ["1"]
    assert server.asked("cursor") == ["7", str(10**15), "901"]
    assert all(words in caplog.text for words in ("too old", "OutdatedCursor", "ConsumerTooSlow"))


async def test_a_bad_frame_costs_only_itself_and_skipped_events_are_counted(serve, follow):
    skipped = REGISTRY.get_sample_value("hatesift_skipped_total")
    like = jetstream_v1(NOW + 9, commit(collection="app.bsky.feed.like"))
    server = await serve([b'{"did":"\xff', b"[" * 2_000_000, *sky(1), like])
    not_text, too_large, post = await drain(follow(server.url("ws", V1_PATH), pass_through=["kind"]))
    assert not_text == DeadLetter("the record is not UTF-8", {"feed": "jetstream", "record": 1}, b'{"did":"\xff')
    assert ("1 MiB" in too_large.reason, post.extra) == (True, {"kind": "commit"})
    assert REGISTRY.get_sample_value("hatesift_skipped_total") == skipped + 1
    assert server.asked("cursor")[-1] == str(NOW + 9)


@pytest.mark.parametrize(
    ("scheme", "path", "notice", "post"),
    [
        ("ws", V1_PATH, {"$type": "error", "error": DEEP}, sky(1)[0]),
        ("ws", V2_PATH, jetstream_v2(None, {"name": DEEP, "message": DEEP}, "info"), sky(1, wrap=jetstream_v2)[0]),
        ("http", X_PATH, {"errors": [{"title": DEEP}]}, tweets(1)[0]),
        ("http", X_PATH, {"errors": [{"title": DEEP, "disconnect_type": 1}]}, tweets(1)[0]),
        ("ws", MASTODON_PATH, {"error": DEEP, "status": 500}, frame(status(1, "1"))),
    ],
    ids=["jetstream error", "jetstream info", "x error", "x disconnect", "mastodon error"],
)
async def test_a_deeply_nested_notice_ends_at_most_a_connection(serve, follow, scheme, path, notice, post):
    server = await serve([nested(notice) + b"\n"], [post])
    assert texts(await drain(follow(server.url(scheme, path)))) == ["1"]


async def test_a_chunk_of_tiny_bad_frames_is_bounded_by_what_they_become(serve, follow):
    server = await serve([b"?\n" * 20_000, SILENCE])
    async with aclosing(follow(server.url("http", X_PATH)).arrivals()) as chunks:
        messages = map(route_input, (await anext(chunks)).items)
        assert sum(len(message.value) for message in messages) <= CHUNK_BYTES


async def test_a_slow_consumer_holds_the_server_back_and_is_no_stall(serve, follow):
    total, text, items = 1000, "a" * 50_000, []
    server = await serve((jetstream_v1(NOW + n, commit(n, text)) for n in range(total)), [SILENCE])
    async with aclosing(follow(server.url("ws", V1_PATH), stall=1).arrivals()) as chunks:
        async for chunk in chunks:
            assert len(chunk.items) * len(text) <= CHUNK_BYTES + len(text)
            if not items:
                await asyncio.sleep(1.5)
                assert server.sent < total / 2
            items += [item.id.rpartition("k")[2] for item in chunk.items]
            if len(items) == total:
                break
    assert items == [str(n) for n in range(total)]


async def test_a_blocked_event_loop_is_no_stall(serve, follow):
    server = await serve([*tweets(1), 0.1, *tweets(2), SILENCE])
    async with aclosing(follow(server.url("http", X_PATH), stall=1).arrivals()) as chunks:
        await anext(chunks)
        time.sleep(1.2)
        assert (await anext(chunks)).items[-1].text == "2"


async def test_x_is_asked_for_whole_texts_and_read_across_any_cut(serve, follow):
    line = json.dumps(tweets(1)[0] | {"note": "a\u2028b"}, ensure_ascii=False).encode() + b"\r\n"
    huge = b"a" * 3_000_000 + b"\r\n"
    server = await serve([b"\r\n", line[:30], 0.02, line[30:-1], 0.02, line[-1:] + huge, *tweets(2), line[:30], CUT])
    first, too_large, second = await drain(follow(server.url("http", X_PATH + "?tweet.fields=geo,lang")))
    assert (first.text, "1 MiB" in too_large.reason, second.text) == ("1", True, "2")
    assert server.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert dict(server.requests[0].query) == {
        "tweet.fields": "created_at,lang,author_id,note_tweet,referenced_tweets,geo",
        "expansions": "author_id,referenced_tweets.id",
        "user.fields": "public_metrics",
    }


async def test_x_backs_off_as_its_guide_says(serve, follow, waits):
    crowded = [{"title": "ConnectionException", "connection_issue": "TooManyConnections"}, SILENCE]
    goodbye = [*tweets(1), {"errors": [{"title": "operational-disconnect"}]}, SILENCE]
    later = web.Response(status=503, headers={"Retry-After": "90"})
    server = await serve(*[[]] * 66, *[503] * 8, 429, 429, crowded, goodbye, tweets(1), 500, later)
    assert texts(await drain(follow(server.url("http", X_PATH)))) == ["1"]
    assert waits[:66] == [min(n / 4, 16) for n in range(1, 67)]
    assert waits[66:] == [5, 10, 20, 40, 80, 160, 320, 320, 60, 120, 240, 0, 0.25, 5, 90]


async def test_x_backfills_the_gap_in_a_new_process_too(serve, follow):
    server = await serve(tweets(1, age=120), 410, tweets(1, 2, age=900))
    assert texts(await drain(follow(server.url("http", X_PATH)), save=True)) == ["1"]
    assert texts(await drain(follow(server.url("http", X_PATH)))) == ["2"]
    assert server.asked("backfill_minutes") == [None, "3", "3", "5"]


async def test_x_goes_on_without_backfill_where_the_plan_has_none(serve, follow, caplog):
    server = await serve(tweets(1), 403, tweets(2), 403)
    assert texts(await drain(follow(server.url("http", X_PATH)), "403.*HATESIFT_X_TOKEN")) == ["1", "2"]
    assert server.asked("backfill_minutes") == [None, "1", None, None]
    assert "backfill was refused" in caplog.text


@pytest.mark.parametrize(("refusal", "advice"), [(402, "no credits left"), (409, "has no rules")])
async def test_x_s_refusals_get_advice_that_fits(serve, follow, refusal, advice):
    assert await drain(follow((await serve(refusal)).url("http", X_PATH)), f"{refusal}.*{advice}") == []


async def test_a_server_that_is_down_is_tried_until_it_is_up(follow, waits, unused_tcp_port):
    async with aclosing(follow(f"ws://127.0.0.1:{unused_tcp_port}{V1_PATH}").arrivals()) as chunks:
        first = asyncio.ensure_future(anext(chunks))
        while len(waits) < 8:
            await asyncio.sleep(0.01)
        app = web.Application()
        app.router.add_get(V1_PATH, Server([sky(1)]).handle)
        async with TestServer(app, host="127.0.0.1", port=unused_tcp_port):
            assert texts((await first).items) == ["1"]
    assert waits[:8] == [1, 2, 4, 8, 16, 32, 60, 60]


def as_events(frames):
    return [f":thump\nevent: {f['event']}\r\ndata: {f['payload']}\n\n".encode() for f in frames]


@pytest.mark.parametrize(
    ("scheme", "written", "alive", "asked"),
    [("ws", list, PING, "?stream=public"), ("http", as_events, b":)\n", "/public")],
)
async def test_mastodon_scores_edits_skips_the_unknown_and_lives_on_heartbeats(
    serve, follow, scheme, written, alive, asked
):
    edits = [frame(status(1, text), "status.update") for text in "ba"]
    frames = written([frame(status(1, "a")), *edits, frame("undefined", "future.thing"), frame("1", "delete")])
    server = await serve([*[alive, 0.05] * 16, *frames, SILENCE], written([frame(status(2, "c"))]))
    *posts, deletion, last = await drain(follow(server.url(scheme, MASTODON_PATH), stall=0.6))
    assert (texts(posts), deletion, last.text) == (list("aba"), Deletion("1", source="mastodon"), "c")
    assert server.requests[0].path_qs == MASTODON_PATH + asked
    assert server.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


async def test_mastodons_error_frame_ends_the_feed_after_the_posts_before_it(serve, follow):
    server = await serve([frame(status()), {"error": "Unknown stream type", "status": 400}, SILENCE])
    assert texts(await drain(follow(server.url("ws", MASTODON_PATH)), "400 Unknown stream type")) == ["Kites"]


async def test_an_instance_names_its_streaming_host(serve, follow):
    streaming = await serve([frame(status())])
    description = web.json_response({"configuration": {"urls": {"streaming": streaming.url("ws")}}})
    instance = await serve(description, 404, is_instance=True)
    assert texts(await drain(follow("mastodon:" + instance.url("http", "?stream=hashtag&tag=kites")))) == ["Kites"]
    assert streaming.requests[0].path_qs == MASTODON_PATH + "?stream=hashtag&tag=kites"
    assert streaming.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert [request.path for request in instance.requests] == ["/api/v2/instance"] * 2 + [MASTODON_PATH]


def switched_off(feeds, *sides):
    access = {"local": "public", "remote": "authenticated"} | dict.fromkeys(sides, "disabled")
    return web.json_response({"configuration": {"timelines_access": {feeds: access}}})


@pytest.mark.parametrize(
    ("source", "feeds", "sides", "timeline"),
    [
        ("mastodon:http://{}", "live_feeds", ["local", "remote"], "public"),
        ("ws://{}/api/v1/streaming?stream=public:local", "live_feeds", ["local"], "public"),
        ("http://{}/api/v1/streaming/public/remote", "live_feeds", ["remote"], "public"),
        ("mastodon:http://{}?stream=hashtag&tag=kites", "hashtag_feeds", ["local", "remote"], "tag/kites"),
    ],
)
async def test_a_feed_that_the_instance_has_switched_off_is_refused(serve, follow, source, feeds, sides, timeline):
    server = await serve(switched_off(feeds, *sides), *[web.json_response([]) for _ in sides], is_instance=True)
    assert await drain(follow(source.format(f"127.0.0.1:{server.port}")), "switched its .* feeds off") == []
    asked = [request.path_qs for request in server.requests[1:]]
    assert asked == [f"/api/v1/timelines/{timeline}?{side}=true&limit=1" for side in sides]


@pytest.mark.parametrize(("local_posts", "is_warned"), [([status()], False), ([], True)], ids=["exempt", "half"])
async def test_a_feed_that_brings_the_token_some_posts_is_followed(serve, follow, caplog, local_posts, is_warned):
    scripts = [switched_off("live_feeds", "local"), web.json_response(local_posts), [frame(status())]]
    server = await serve(*scripts, is_instance=True)
    assert texts(await drain(follow("mastodon:" + server.url("http")))) == ["Kites"]
    assert server.requests[1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert ("off for local posts" in caplog.text) == is_warned


async def test_a_connection_that_brings_only_deletions_shows_in_the_log_and_the_metrics(serve, follow, caplog):
    server = await serve([frame("1", "delete"), 0.3, frame("2", "delete")])
    await drain(follow(server.url("ws", MASTODON_PATH), quiet=0.2))
    assert "connected, but no post has come" in caplog.text
    assert REGISTRY.get_sample_value("hatesift_feed_quiet_seconds") >= 0.3


async def test_an_instances_description_that_is_too_deep_or_too_long_is_ignored(serve, follow):
    deep = web.Response(body=nested({"configuration": {"urls": {"streaming": DEEP}}}), content_type="application/json")
    endless = iter(lambda: b" " * 65_536, None)
    server = await serve(deep, [frame(status())], endless, [frame(status())], is_instance=True)
    assert texts(await drain(follow("mastodon:" + server.url("http")))) == ["Kites"] * 2


@pytest.mark.parametrize(("scheme", "path"), [("http", X_PATH), ("ws", MASTODON_PATH), ("http", MASTODON_PATH)])
async def test_the_token_stays_out_of_logs_and_does_not_follow_a_redirect(serve, follow, caplog, scheme, path):
    elsewhere = await serve(401)
    echo = web.Response(status=500, text=f"\x1b[2Jbad\nheader {TOKEN}")
    server = await serve(echo, web.Response(status=307, headers={"Location": elsewhere.url("http", path)}))
    await drain(follow(server.url(scheme, path)), f"401.*redirect.*{elsewhere.port}")
    assert "Authorization" not in elsewhere.requests[0].headers
    assert "500 [2Jbad header [token]" in caplog.text
    assert TOKEN not in caplog.text + "".join(request.path_qs for request in server.requests)


@pytest.mark.parametrize("source", ["posts.jsonl", "./x", "-", "x.csv", "mastodon.jsonl", "C:/jetstream"])
def test_a_file_name_is_no_feed(follow, source):
    assert follow(source) is None


@pytest.mark.parametrize(
    ("source", "url"),
    [
        ("jetstream", f"wss://jetstream.us-east.bsky.network{V2_PATH}"),
        ("x", "https://api.x.com/2/tweets/search/stream"),
        ("mastodon:social.example", "https://social.example"),
    ],
)
def test_a_name_stands_for_an_address(follow, source, url):
    assert str(follow(source).url) == url  # opening connects to nothing


@pytest.mark.parametrize(
    ("source", "settings", "advice"),
    [
        ("mastodon", {}, "Name the instance"),
        ("x", {"x_token": None}, "HATESIFT_X_TOKEN"),
        ("http://127.0.0.1" + X_PATH, {"x_token": "a\r\nb"}, "no token has"),
        ("http://127.0.0.1/posts.jsonl", {}, "no known feed"),
        ("ws://127.0.0.1:port/subscribe", {}, "host and port"),
        ("ws://127.0.0.1/subscribe?compress=true", {}, "zstd"),
        (f"ws://127.0.0.1{MASTODON_PATH}?access_token={TOKEN}", {}, "Keep secrets out"),
    ],
)
def test_a_wrong_source_is_refused_before_any_connection(follow, source, settings, advice):
    with pytest.raises(HatesiftError, match=advice) as error:
        follow(source, **settings)
    assert TOKEN not in str(error.value)
