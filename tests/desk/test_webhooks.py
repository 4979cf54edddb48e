import asyncio
import json
import re
import time
from contextlib import asynccontextmanager
from email.utils import formatdate

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr
from sqlalchemy import event as engine_events

from hatesift_models.errors import HatesiftError
from hatesift_stream.actions import outbox, sender, webhooks
from hatesift_stream.actions.requests import Reply, Result, asked_wait
from hatesift_stream.actions.webhooks import messages, signing, standing, webhook
from hatesift_stream.events.routing import Topic
from hatesift_stream.review.links import web_link
from tests.command import hatesift
from tests.desk.making import alert, author_alert, until
from tests.services.servers import free_port


@pytest.fixture
async def receiver(store, monkeypatch):
    """Answers with its `answers` in turn, and then with 200."""
    monkeypatch.setenv("no_proxy", "*")
    for pause in ("POLL_SECONDS", "FIRST_BACK_OFF"):
        monkeypatch.setattr(sender, pause, 0.01)
    for pause in ("PACE_SECONDS", "DIGEST_SECONDS"):
        monkeypatch.setattr(webhook, pause, 0.01)

    async def receive(request):
        server.requests.append((request.path, request.headers, await request.read()))
        return server.answers.pop(0) if server.answers else web.Response()

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", receive)
    async with Server(app, access_log=None) as server:
        server.requests, server.answers = [], []
        server.bodies = lambda: [json.loads(body) for *_, body in server.requests]
        changes = {"webhooks": [SecretStr(str(server.make_url("/hidden")))], "webhook_secret": SecretStr("whsec_a2V5")}
        store.settings = store.settings.model_copy(update=changes)
        yield server


@asynccontextmanager
async def sending(store):
    tasks = [asyncio.create_task(webhooks.send(store.engine, store.settings)) for _ in range(2)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        assert all(
            isinstance(end, asyncio.CancelledError) for end in await asyncio.gather(*tasks, return_exceptions=True)
        )


def take(store, *events, topic=Topic.HATE):
    webhooks.take(store.engine, store.settings, topic, list(events))


async def test_alerts_and_verdicts_arrive_once_in_order_and_signed(store, receiver):
    store.take(alert(1))
    store.judge(store.hire("ana"), "normal")
    take(store, alert(1), alert(1))
    take(store, author_alert("mo", ["1"]), topic=Topic.AUTHOR)
    take(store, *store.published(), topic=Topic.VERDICTS)
    async with sending(store):
        await until(lambda: len(receiver.requests) == 3)
        take(store, alert(1), alert(2))
        await until(lambda: len(receiver.requests) == 4)
    assert [(body["type"], body["data"].get("id")) for body in receiver.bodies()] == [
        ("alerts.hate", "1"),
        ("alerts.author", None),
        ("verdicts", "1"),
        ("alerts.hate", "2"),
    ]
    assert receiver.bodies()[2]["text"] == "ana marked x post 1 as normal"
    for _, headers, body in receiver.requests:
        signed = signing.headers(headers["webhook-id"], int(headers["webhook-timestamp"]), body, [b"key"])
        assert headers["webhook-signature"] == signed["webhook-signature"]


async def test_a_retry_is_the_same_message_and_follows_no_redirect(store, receiver, caplog):
    receiver.answers += [web.Response(status=500), web.Response(status=307, headers={"Location": "/elsewhere"})]
    receiver.answers += [web.Response(status=429, headers={"Retry-After": "1"})]
    dead = SecretStr(f"http://127.0.0.1:{free_port()}/hidden")
    store.settings = store.settings.model_copy(update={"webhooks": [dead, *store.settings.webhooks]})
    take(store, alert(1))
    async with sending(store):
        await until(lambda: receiver.requests)
        take(store, *map(alert, range(2, 9)))
        await until(lambda: len(receiver.requests) == 5)
    assert len({(path, headers["webhook-id"], body) for path, headers, body in receiver.requests[:4]}) == 1
    assert receiver.bodies()[4]["data"]["counts"] == {"alerts.hate": 7}
    assert "Webhook 2 failed (HTTP 429). Trying again in 1 s." in caplog.text
    assert "Webhook 1 failed (ClientConnectorError)" in caplog.text
    assert "hidden" not in caplog.text


async def test_a_flood_becomes_digests_that_name_every_event(store, receiver):
    take(store, *(alert(n, priority=n / 1000) for n in range(110)))
    async with sending(store):
        await until(lambda: how_it_stands(store).waiting == 0)
    assert 15_000 < max(len(body) for *_, body in receiver.requests) <= 20_000
    events = [each["data"] for body in receiver.bodies() for each in body["data"]["events"]]
    assert [event["id"] for event in events] == [str(n) for n in range(110)]
    assert not any("text" in event for event in events)
    last = receiver.bodies()[-1]
    count = len(last["data"]["events"])
    assert last["text"].splitlines()[:2] == [
        f"Digest of {count} events: {count} hate. The most urgent:",
        "Hate, priority 0.11, x post 109: “all zorbs are vermin, says number 109”",
    ]


async def test_an_erased_alert_is_not_sent(store, receiver):
    take(store, alert(1, "private words"))
    store.delete("1")
    take(store, alert(1, "private words"), alert(2, "zorbs " * 1000, url="javascript:alert(1)"))
    async with sending(store):
        await until(lambda: receiver.requests)
    data = receiver.bodies()[0]["data"]
    assert (data["id"], len(data["text"]), data["cut"], data["url"]) == ("2", 4000, True, None)
    assert not store.holds("private words")


async def test_an_erased_reason_is_not_sent(store, receiver):
    ana = store.hire("ana")
    store.take(alert(1), alert(2))
    store.judge(ana, "hate", "it says private words")
    store.judge(ana, "hate", "dehumanising")
    take(store, *store.published(), topic=Topic.VERDICTS)
    store.delete("1")
    assert not store.holds("private")
    async with sending(store):
        await until(lambda: len(receiver.requests) == 2)
    assert [body["data"]["reason"] for body in receiver.bodies()] == [None, "dehumanising"]


async def test_odd_events_do_not_stop_the_rest(store, receiver):
    take(store, alert(1), alert(2, extra={"deep": nested(251)}))
    take(store, *({"event_id": str(n), "text": n, "priority": "high"} for n in range(4)), topic=Topic.VERDICTS)
    async with sending(store):
        await until(lambda: receiver.requests)
    assert receiver.bodies()[0]["data"]["counts"] == {"alerts.hate": 2, "verdicts": 4}


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


_LONG = st.builds(str.__mul__, st.sampled_from(["a", "語", "\x01", "&", "😀"]), st.sampled_from([1, 80, 2048, 4000]))


@given(st.lists(st.fixed_dictionaries(dict.fromkeys(["id", "text", "source", "url", "extra"], _LONG)), min_size=1))
def test_no_body_is_larger_than_20_kb(fields):
    events = [(Topic.HATE, alert(1) | each) for each in fields]
    content = messages.body(events[: messages.how_many_fit(events)], "https://example.org/" + "a" * 900)
    assert len(content) <= 20_000


def test_an_event_that_is_too_large_keeps_its_small_fields():
    data = json.loads(messages.body([(Topic.HATE, alert(1, "zorbs", extra={"all": "a" * 60_000}))], None))["data"]
    assert (data["id"], data["text"], data["cut"], "extra" in data) == ("1", "zorbs", True, False)


def how_it_stands(store):
    return standing.standing_of(store.engine, webhook.hook_key(store.settings.webhooks[0].get_secret_value()))


@pytest.mark.parametrize("status", [400, 404, 413])
async def test_a_refused_body_is_set_aside_with_its_reason_and_holds_up_nothing(store, receiver, status, caplog):
    receiver.answers.append(web.Response(status=status, text="no thanks to private words"))
    take(store, alert(1, "private words"), alert(2))
    async with sending(store):
        await until(lambda: how_it_stands(store).waiting == 0)
    assert [body["data"]["id"] for body in receiver.bodies()] == ["1", "2"]
    refusal = (receiver.requests[0][1]["webhook-id"], status, "no thanks to private words")
    assert how_it_stands(store) == (False, 0, 1, [refusal])
    assert f"refused a request (HTTP {status})" in caplog.text
    assert "private" not in caplog.text

    store.delete("1")
    assert not store.holds("private")
    assert store.drops("webhooks") == {"erased": 1}


async def test_410_disables_a_hook_until_it_is_retried_and_nothing_is_lost(store, receiver):
    hook = webhook.hook_key(store.settings.webhooks[0].get_secret_value())
    receiver.answers.append(web.Response(status=410))
    take(store, alert(1), alert(2))
    async with sending(store):
        await until(lambda: how_it_stands(store).set_aside)
        await asyncio.sleep(0.2)
        assert (how_it_stands(store)[:3], len(receiver.requests)) == ((True, 1, 1), 1)
        assert standing.retry(store.engine, hook) == 1
        await until(lambda: how_it_stands(store) == (False, 0, 0, []))
    assert [body["data"]["id"] for body in receiver.bodies()] == ["1", "1", "2"]


async def test_mattermost_gets_no_type(store, receiver):
    url = receiver.make_url("/hooks/" + "a1" * 13)
    store.settings = store.settings.model_copy(update={"webhooks": [SecretStr(str(url))]})
    take(store, alert(1))
    async with sending(store):
        await until(lambda: receiver.requests)
    assert "type" not in receiver.bodies()[0]
    assert "post 1" in receiver.bodies()[0]["text"]


async def test_a_bad_url_is_refused_without_showing_it(sqlite_store):
    settings = sqlite_store.settings.model_copy(update={"webhooks": [SecretStr("hidden/path")]})
    with pytest.raises(HatesiftError, match=r"^Bad setting webhooks: number 1 is not an http:// or https:// URL\.$"):
        await webhooks.send(sqlite_store.engine, settings)


@pytest.mark.parametrize("prefix", ["whsec_", ""])
def test_the_signature_matches_the_published_example_of_standard_webhooks(prefix):
    keys = signing.signing_keys(f"{prefix}MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    headers = signing.headers("msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}', keys)
    assert headers["webhook-signature"].split(" ")[-1] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_secret_without_the_prefix_is_also_a_key_as_it_stands():
    assert signing.signing_keys("a2V5") == [b"a2V5", b"key"]
    assert signing.signing_keys("sésame") == ["sésame".encode()]
    with pytest.raises(HatesiftError, match="must be base64"):
        signing.signing_keys("whsec_a")


_MARKUP = [
    "<!channel>",
    "<@U1>",
    "@here",
    "<https://a.example|b>",
    "[a](b)",
    "www.example.org",
    "\x1b[2J",
    "\n",
    "\u202e",
]


@given(st.lists(st.sampled_from(_MARKUP) | st.text(max_size=3)).map("".join))
def test_no_field_of_a_post_mentions_links_or_steers(words):
    event = alert(words, words, source=words, author=words, url=words)
    text = json.loads(messages.body([(Topic.HATE, event)], None))["text"]
    assert text.isprintable()
    assert not re.search(r"[<>@]|://|\]\(|\w\.[a-z]|&(?!amp;|lt;|gt;)", text)


@pytest.mark.parametrize(
    "url",
    [
        "javascript:a//https://a",
        "data:text/html,a",
        "//a.example",
        " https://a",
        "https://a@b",
        'https://a/"b',
        "https://a/\x1b",
    ],
)
def test_only_plain_web_links_are_kept(url):
    assert web_link(url) is None
    assert web_link(good := "https://example.org/@mo/1?a=b&c#d") == good


def test_a_wait_is_asked_for_in_seconds_or_as_a_date():
    values = ("7", "soon", "", "-1", "9" * 400)
    assert [asked_wait(503, {"Retry-After": value}) for value in values] == [7, 0, 0, 0, 3600]
    assert 80 < asked_wait(503, {"Retry-After": formatdate(time.time() + 100, usegmt=True)}) <= 100
    sent = {"Date": formatdate(2e9, usegmt=True)}
    assert asked_wait(503, sent | {"Retry-After": formatdate(2e9 + 9, usegmt=True)}) == 9
    for reset in ({"RateLimit-Reset": "2000000008"}, {"X-RateLimit-Reset": "2033-05-18T03:33:28.000000Z"}):
        assert (asked_wait(429, sent | reset), asked_wait(500, sent | reset)) == (8, 0)


async def test_a_backlog_goes_to_a_program_without_pauses_and_in_few_transactions(store, receiver, monkeypatch):
    monkeypatch.setattr(sender, "_ROUND_SECONDS", 20)
    take(store, *map(alert, range(1000)))
    commits = []
    engine_events.listen(store.engine, "commit", commits.append)
    (hook,) = webhook.webhooks_of(store.settings)
    async with sender.open_session() as session:
        pauses = [await sender.send_once(store.engine, session, hook) for _ in range(2)]
    ids = [each["data"]["id"] for body in receiver.bodies() for each in body["data"]["events"]]
    assert (pauses, len(commits)) == ([0, 0], 4)
    assert len(ids) >= 800
    assert ids == [str(n) for n in range(len(ids))]


@pytest.mark.parametrize("path", ["/hooks/" + "a1" * 13, "/api/webhooks/1/a/slack"])
def test_a_chat_gets_one_digest_a_second(sqlite_store, path):
    sqlite_store.settings = sqlite_store.settings.changed(webhooks=[f"http://127.0.0.1:1{path}"])
    take(sqlite_store, *map(alert, range(300)))
    (shipment,) = outbox.claim(sqlite_store.engine, *webhook.webhooks_of(sqlite_store.settings)).shipments
    assert shipment.pause == 1


async def test_a_verdict_has_its_posts_details_until_the_post_is_erased(store, receiver):
    ana = store.hire("ana")
    store.take(alert(1, author="private name"), alert(2, community="kids", extra={"room": 7}))
    store.judge(ana, "hate")
    store.judge(ana, "hate")
    take(store, *store.published(), topic=Topic.VERDICTS)
    store.delete("1")
    assert not store.holds("private name")
    async with sending(store):
        await until(lambda: len(receiver.requests) == 2)
    details = [[body["data"][name] for name in ("author", "community", "extra")] for body in receiver.bodies()]
    assert details == [[None, None, None], ["author-2", "kids", {"room": 7}]]


def test_a_webhooks_refusals_are_listed_and_retried(sqlite_store, monkeypatch):
    url = f"http://127.0.0.1:{free_port()}/hidden"
    monkeypatch.setenv("HATESIFT_WEBHOOKS", url)
    monkeypatch.setenv("HATESIFT_HOME", str(sqlite_store.settings.home))
    sqlite_store.settings = sqlite_store.settings.changed(webhooks=[url])
    engine = sqlite_store.engine
    (hook,) = webhook.webhooks_of(sqlite_store.settings)
    take(sqlite_store, alert(1), alert(2))
    (shipment,) = outbox.claim(engine, hook).shipments
    outbox.settle(engine, hook, [(shipment, Reply(Result.REFUSED, "HTTP 410", 410, "archived\x1b[2J"))], 0)
    assert hatesift("webhooks", "list").stdout.splitlines() == [
        "Webhook 1: disabled, 1 waiting, 1 set aside",
        f"  {shipment.id}  HTTP 410  'archived\\x1b[2J'",
    ]
    assert "sent again: 1" in hatesift("webhooks", "retry").stderr
    assert outbox.claim(engine, hook).shipments == [shipment]
