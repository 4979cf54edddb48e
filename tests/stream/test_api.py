"""`hatesift serve` as a process, and its limits in this one."""

import asyncio
import json
import threading

import httpx
import pytest
from fastapi import FastAPI
from prometheus_client import REGISTRY

from hatesift_models.errors import HatesiftError
from hatesift_stream.api import guard
from hatesift_stream.api.app import create_app
from hatesift_stream.api.health import Health
from hatesift_stream.api.server import bind, serving
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.settings import Settings
from tests import tiny
from tests.command import hatesift
from tests.desk.making import until
from tests.payloads import status as mastodon_status
from tests.scores import score
from tests.site import schemathesis, served

TOKEN = "a-token-that-no-log-may-show"
ONE = {"posts": [{"text": tiny.HATEFUL}]}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("api") / "log"


@pytest.fixture(scope="module")
def api(settings, scorer, log):
    with served(log, "serve", model=settings.model, token=TOKEN) as client:
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client


def local(batcher=None, enqueue=None, health=None, host="127.0.0.1"):
    app = create_app(Settings.load(), batcher, health or Health(), enqueue, FastAPI())
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=f"http://{host}:8080")


def test_results_are_the_scorers_in_order(api, scorer):
    texts = [tiny.HATEFUL, "", tiny.KIND, f"{tiny.RUDE} \ud83c"]
    posts = [{"text": text} for text in texts] + [{"id": 2**70, "text": "a"}, {"data": {"id": "5", "text": "a"}}]
    results = api.post("/v1/score", content=json.dumps({"posts": posts})).json()["results"]
    assert [result["label"] for result in results[:4]] == ["hate", "unscored", "normal", "offensive"]
    assert results[0]["scores"] == pytest.approx(scorer.score([tiny.HATEFUL])[0].scores, abs=1e-3)
    assert len({result["id"] for result in results}) == len(posts)
    assert [(result["id"], result["source"]) for result in results[4:]] == [(str(2**70), "plain"), ("5", "x")]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"posts": [', 400, "broken JSON"),
        (b'{"posts": [{"text": "\xff"}]}', 400, "UTF-8"),
        (b"[" * 100_000, 400, "nested"),
        (b'{"text": "a"}', 400, '{"posts"'),
        (b'{"posts": [{"text": "a"}, 5]}', 400, "posts[1]"),
        (b'{"posts": [{"text": 5}]}', 400, "text is not a string"),
        (b'{"posts": [{"id": 5, "op": "delete"}]}', 400, "deletion"),
        (json.dumps({"posts": [{"text": "a" * 100_001}]}), 400, "100,000"),
        (json.dumps({"posts": [{"text": "a"}] * 1001}), 400, "1,000 posts"),
        (b" " * (guard.MAX_BODY_BYTES + 1), 413, "16 MiB"),
        ([b" " * (1 << 20)] * 17, 413, "16 MiB"),
    ],
    ids=range(11),
)
def test_a_bad_request_names_its_cause(api, body, status, cause):
    response = api.post("/v1/score", content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


def test_only_health_docs_and_the_desks_door_need_no_token(api):
    def status(path, method="GET", token=None):
        headers = {"Authorization": f"Bearer {token}".encode()} if token else {}
        return httpx.request(method, f"{api.base_url}{path}", headers=headers, trust_env=False).status_code

    assert [status(path) for path in ("/healthz", "/readyz", "/desk/sign-in", "/docs")] == [200] * 4
    assert {status(path) for path in ("/metrics", f"/metrics?key={TOKEN}")} == {401}
    assert {status(path, "POST", "wröng") for path in ("/v1/score", "/v1/posts", "/v1alpha1/comments:analyze")} == {401}
    assert api.get("/", follow_redirects=True).url.path == "/desk/sign-in"


def test_text_and_token_stay_out_of_logs_and_metrics(api, log):
    api.post("/v1/score", json=ONE)
    api.post(f"/v1alpha1/comments:analyze?key={TOKEN}", json={"comment": {"text": tiny.HATEFUL}})
    api.get(f"/{tiny.GROUPS[0]}")
    seen = api.get("/metrics").text + log.read_text()
    assert 'hatesift_http_requests_total{status="404"}' in seen
    assert TOKEN not in seen
    assert tiny.GROUPS[0] not in seen


def test_posts_cannot_be_enqueued_without_a_broker(api):
    response = api.post("/v1/posts", json=ONE)
    assert (response.status_code, response.json()["error"]["status"]) == (503, "UNAVAILABLE")


def test_the_api_agrees_with_its_own_openapi_document(api, tmp_path):
    """A post can fit the schema and still be refused. Posts and reports need a broker: see `up`."""
    schemathesis(
        api, tmp_path, "--exclude-path-regex", "^/v1/(posts|reports)$", "--header", f"Authorization: Bearer {TOKEN}"
    )


def test_no_address_but_loopback_without_a_token():
    assert "needs a token" in hatesift("serve", "--host", "0.0.0.0", status=1).stderr


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("127.0.0.1", None, 503),
        ("localhost", "http://localhost:8080", 503),
        ("[::1]", None, 503),
        ("127.0.0.1", "https://page.example", 403),
        ("127.0.0.1", "http://127.0.0.1:3000", 403),
        ("127.0.0.1", "null", 403),
        ("page.example", "http://page.example:8080", 403),
        ("localhost.page.example", None, 403),
    ],
)
async def test_a_web_page_cannot_post_to_a_server_without_a_token(host, origin, status):
    response = await local(host=host).post("/v1/posts", json=ONE, headers={"Origin": origin} if origin else {})
    assert response.status_code == status


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP"])
async def test_a_proxy_does_not_open_a_server_without_a_token(header):
    client = local()
    assert (await client.post("/v1/posts", json=ONE, headers={header: "192.0.2.1"})).status_code == 403
    assert (await client.get("/readyz", headers={header: "192.0.2.1"})).status_code == 200


@pytest.mark.parametrize(("token", "is_warned"), [(None, True), (TOKEN, False)])
def test_a_public_address_without_a_token_is_warned_of(caplog, token, is_warned):
    create_app(Settings.load(public_url="https://hatesift.example", token=token), None, Health(), None, FastAPI())
    assert ("HATESIFT_TOKEN is not set" in caplog.text) == is_warned


async def test_overload_gets_429_and_those_who_were_let_in_get_answers():
    go = threading.Event()
    async with Batcher(lambda texts: go.wait(30) and [score(0.1)] * len(texts), 10, 0).running() as batcher:
        client = local(batcher)
        requests = [asyncio.create_task(client.post("/v1/score", json=ONE)) for _ in range(100)]
        refused = await next(asyncio.as_completed(requests))
        await asyncio.sleep(0.2)
        go.set()
        statuses = [response.status_code for response in await asyncio.gather(*requests)]
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert set(statuses) == {200, 429}
        assert (await client.post("/v1/score", json=ONE)).status_code == 200


async def test_a_large_request_whose_client_has_gone_is_not_scored():
    go = threading.Event()
    scored = []

    def model(texts):
        scored.extend(texts)
        go.wait(30)
        return [score(0.1)] * len(texts)

    settings = Settings.load()
    body = json.dumps({"posts": [{"text": "a" * 16_000}] * 1000}).encode()
    async with (
        Batcher(model, 4096, 0).running() as batcher,
        serving(create_app(settings, batcher, Health(), None, FastAPI()), bind(settings, 0)) as address,
        httpx.AsyncClient(base_url=address, timeout=60, trust_env=False) as client,
    ):
        request = asyncio.create_task(client.post("/v1/score", content=body))
        await until(lambda: scored)
        assert (await client.post("/v1/score", content=body)).status_code == 429
        request.cancel()
        await until(lambda: REGISTRY.get_sample_value("hatesift_http_requests_total", {"status": "499"}))
        go.set()
        assert (await client.post("/v1/score", json=ONE)).status_code == 200
    assert len(scored) == 3  # the two that had been started, and the last


@pytest.mark.parametrize(
    ("post", "cause"),
    [({"text": "a", "more": [[]] * 1_000_000}, "brackets"), (mastodon_status(content="<b>" * 400_000), "longer than")],
    ids=["lists", "tags"],
)
async def test_a_body_that_is_costly_to_unpack_is_refused(post, cause):
    response = await local().post("/v1/posts", json={"posts": [post]})
    assert (response.status_code, cause in response.text) == (400, True)


async def test_bodies_that_are_held_at_once_are_bounded(monkeypatch):
    async def never(items):
        await asyncio.Event().wait()

    monkeypatch.setattr(guard, "_OPEN_BYTES", 100)
    client = local(enqueue=never)
    requests = [asyncio.create_task(client.post("/v1/posts", json=ONE)) for _ in range(3)]
    assert (await next(asyncio.as_completed(requests))).status_code == 429
    for request in requests:
        request.cancel()


async def test_a_broker_that_fails_gives_503():
    async def fail(items):
        raise HatesiftError("on purpose")

    assert (await local(enqueue=fail).post("/v1/posts", json=ONE)).status_code == 503


async def test_stalled_work_fails_the_health_check():
    assert (await local(health=Health(lambda: 61)).get("/healthz")).status_code == 503
