"""OAUTHBEARER's tokens. Apache Kafka's default check takes an unsigned token that has not expired."""

import base64
import json
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from aiokafka.errors import KafkaConnectionError
from pydantic import SecretStr

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.kafka.clients import client_options, consuming
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics, partitions_of
from hatesift_stream.settings import Settings

SECRET = "a secret:that/no-log-may-show"


def unsigned_token(seconds=3600):
    parts = ({"alg": "none"}, {"sub": "hatesift", "iat": time.time() - 7200, "exp": time.time() + seconds})
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class OAuthServer:
    def __init__(self):
        self.requests = []
        self.status = 200
        self.answer = {"access_token": unsigned_token(), "token_type": "Bearer", "expires_in": 3600}

    async def handle(self, request):
        self.requests.append((request.headers["Authorization"], dict(await request.post())))
        return web.json_response(self.answer, status=self.status, headers={"Location": str(request.url)})


@pytest.fixture
async def oauth():
    oauth = OAuthServer()
    app = web.Application()
    app.router.add_post("/token", oauth.handle)
    async with TestServer(app) as server:
        url = str(server.make_url("/token"))
        oauth.settings = {"broker_token_url": url, "broker_username": "app", "broker_password": SecretStr(SECRET)}
        yield oauth


def options(**changes):
    return client_options(Settings.load(**{"broker": "127.0.0.1", "broker_sasl": "OAUTHBEARER"} | changes))


def provider(**changes):
    return options(**changes)["sasl_oauth_token_provider"]


@pytest.mark.parametrize(("expires_in", "requests"), [(3600, 1), ("3599", 1), (0, 2), (None, 2)])
async def test_a_token_is_asked_for_by_client_credentials_and_reused_while_it_lasts(oauth, expires_in, requests):
    oauth.answer["expires_in"] = expires_in
    tokens = provider(**oauth.settings, broker_token_scope="kafka", broker_token_extensions={"logicalCluster": "a"})
    assert [await tokens.token(), await tokens.token()] == [oauth.answer["access_token"]] * 2
    basic = "Basic " + base64.b64encode(b"app:a+secret%3Athat%2Fno-log-may-show").decode()
    assert oauth.requests == [(basic, {"grant_type": "client_credentials", "scope": "kafka"})] * requests
    assert tokens.extensions() == {"logicalCluster": "a"}


@pytest.mark.parametrize(
    ("status", "answer", "cause"),
    [(401, {}, "answered 401"), (307, {}, "answered 307"), (200, {}, "no access_token"), (200, [], "no access_token")],
)
async def test_a_failure_is_named_and_can_pass(oauth, status, answer, cause):
    tokens = provider(**oauth.settings)
    oauth.status = status
    oauth.answer = answer
    with pytest.raises(KafkaConnectionError, match=cause):
        await tokens.token()
    oauth.status = 200
    oauth.answer = {"access_token": "new"}
    assert await tokens.token() == "new"


async def test_a_file_is_read_again_for_each_connection(tmp_path):
    tokens = provider(broker_token_path=tmp_path / "token")
    with pytest.raises(KafkaConnectionError, match="No such file"):
        await tokens.token()
    for token in ("first", "second"):
        (tmp_path / "token").write_text(f"{token}\n")
        assert await tokens.token() == token


async def test_a_token_for_msk_is_a_signed_request_to_connect_and_goes_over_tls(monkeypatch):
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    chosen = options(broker_aws_region="eu-west-1")
    signed = urlsplit(base64.urlsafe_b64decode(await chosen["sasl_oauth_token_provider"].token() + "==").decode())
    assert signed.hostname == "kafka.eu-west-1.amazonaws.com"
    assert parse_qs(signed.query)["Action"] == ["kafka-cluster:Connect"]
    assert chosen["security_protocol"] == "SASL_SSL"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "needs one of"),
        ({"broker_token_path": "token", "broker_aws_region": "eu-west-1"}, "needs one of"),
        ({"broker_token_url": "http://login.invalid/token"}, "https"),
        ({"broker_token_url": "https://login.invalid/token"}, "id and secret"),
        ({"broker_token_path": "token", "broker_sasl": None}, "to be OAUTHBEARER"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(HatesiftError, match=message):
        options(**changes)


@pytest.mark.services
async def test_apache_kafka_takes_a_good_token_and_no_other(kafka, cluster, oauth):
    listener = {"broker": cluster.address("SASL_SSL"), "broker_ca": cluster.folder / "ca.pem"}
    secured = kafka.model_copy(update=listener | {"broker_sasl": "OAUTHBEARER"} | oauth.settings)
    async with Publisher.connect(secured) as publisher, consuming(secured) as consumer:
        await publisher.publish([Message(Topic.POSTS, b"key", b"a post")])
        consumer.assign(await partitions_of(secured, f"{kafka.topic_prefix}posts"))
        assert (await consumer.getone()).value == b"a post"

    oauth.answer["access_token"] = unsigned_token(-3600)
    with pytest.raises(HatesiftError, match="Check its token"):
        await create_topics(secured)
    oauth.status = 401
    with pytest.raises(HatesiftError, match="broker_token_url answered 401"):
        await create_topics(secured)
