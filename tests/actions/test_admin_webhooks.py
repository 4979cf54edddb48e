"""Mastodon's admin webhooks, as they arrive at the API."""

import hmac
import json

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from hatesift_stream.api.app import create_app
from hatesift_stream.api.health import Health
from hatesift_stream.events.posts import UserReport
from hatesift_stream.settings import Settings
from hatesift_stream.sources.marked import encode
from tests.payloads import status

PRIVATE = {"email": "private@mail.example", "ip": "192.0.2.7", "ips": [{"ip": "192.0.2.7"}]}
DIRECT = status(2, "<p>private words</p>", visibility="direct")


class Mastodon(TestClient):
    def __init__(self, **changes):
        self.posts = []
        usual = {"token": "other", "mastodon_server": "https://social.example", "mastodon_webhook_secret": "key"}
        super().__init__(create_app(Settings.load(**usual | changes), None, Health(), self.enqueue, FastAPI()))

    async def enqueue(self, posts):
        self.posts += posts

    def deliver(self, event, subject, secret=b"key"):
        body = json.dumps({"event": event, "created_at": "2027-01-31T09:00:00.000Z", "object": subject}).encode()
        return self.sign(body, secret)

    def sign(self, body, secret=b"key"):
        signature = "sha256=" + hmac.new(secret, body, "sha256").hexdigest()
        return self.post("/v1/webhooks/mastodon", content=body, headers={"X-Hub-Signature": signature})


@pytest.fixture(scope="module")
def shared_server():
    return Mastodon()


@pytest.fixture
def server(shared_server):
    shared_server.posts.clear()
    return shared_server


def report(*statuses, comment="They keep at it"):
    accounts = {"account": {"id": "8"} | PRIVATE, "target_account": {"id": "7"} | PRIVATE}
    return {"id": "1", "category": "other", "comment": comment, "statuses": statuses} | accounts


@pytest.mark.parametrize("event", ["status.created", "status.updated"])
def test_a_signed_reply_is_taken_without_a_token(server, event):
    answer = server.deliver(event, status(1, visibility="unlisted", in_reply_to_id="9"))
    (post,) = server.posts
    assert (answer.status_code, post.text, post.reply_to, post.instance) == (202, "Kites", "9", "social.example")


def test_a_wrong_signature_is_refused_and_there_is_no_route_without_a_secret(server):
    assert server.deliver("status.created", status(visibility="public"), b"guess").status_code == 401
    assert server.post("/v1/webhooks/mastodon", content=b"{}").status_code == 401
    assert Mastodon(mastodon_webhook_secret=None).sign(b"{}", b"").status_code == 404
    assert server.posts == []


@pytest.mark.parametrize(
    ("event", "subject"),
    [
        ("status.created", DIRECT),
        ("status.updated", DIRECT),
        ("status.created", status(visibility="private")),
        ("status.created", status()),
        ("status.created", status(visibility="public", reblog=DIRECT)),
        ("report.created", report(DIRECT)),
        ("report.created", report(status(visibility="public"), comment="Hatesift: a moderator has judged this post.")),
        ("report.updated", report(status(visibility="public"))),
        ("account.created", {"id": "7"} | PRIVATE),
        (["odd"], 7),
    ],
)
def test_nothing_is_kept_of_private_posts_accounts_or_our_own_reports(server, event, subject):
    assert (server.deliver(event, subject).status_code, server.posts) == (202, [])


def test_a_report_keeps_its_posts_and_its_reason_but_nothing_private(server):
    server.deliver("report.created", report(status(1, visibility="private")))
    server.deliver("report.created", report(status(3, visibility="public"), DIRECT, comment="They said private words"))
    assert [(post.id, post.report) for post in server.posts] == [
        ("1", UserReport("8", "They keep at it")),
        ("3", UserReport("8", "other")),
    ]
    records = b"".join(map(encode, server.posts))
    assert b"private" not in records
    assert b"192.0.2.7" not in records


def test_a_broken_body_is_refused_without_being_quoted_or_passed_on(server, caplog):
    answers = [
        server.sign(b'{"event": "private words'),
        server.deliver("report.created", report({"visibility": "public", "content": "private words"})),
    ]
    assert ([answer.status_code for answer in answers], server.posts) == ([400, 400], [])
    assert "private" not in caplog.text + "".join(answer.text for answer in answers)
