from unittest.mock import Mock

import fakeredis
import pytest

from hatesift_models.registry import Registry
from hatesift_models.scorer import Scorer
from hatesift_stream.db import redis_client
from hatesift_stream.scoring.cache import KEY, ScoreCache
from tests import tiny


@pytest.fixture
def server():
    return fakeredis.FakeServer()


@pytest.fixture
def client(server):
    return fakeredis.FakeRedis(server=server)


@pytest.fixture
def cached(scorer, settings, client):
    engine = Mock(wraps=scorer.engine, tokenizer=scorer.engine.tokenizer, is_coarse=False, batch_tokens=4096)
    bundle = Registry(settings.registry_url, settings.cache_dir).find(settings.model)
    return Scorer(bundle, engine, ScoreCache(client, "v1", 1000))


def test_a_retweet_is_not_scored_again(cached, client):
    first = cached.score([tiny.HATEFUL])
    assert cached.score([f"RT @someone: {tiny.HATEFUL}"]) == first
    assert cached.engine.call_count == 1
    assert b"zorbs" not in b"".join(client.hvals(KEY))


def test_another_model_never_sees_an_old_score(client):
    ScoreCache(client, "v1", 1).put({"a": [0.5]})
    assert ScoreCache(client, "v1", 1).get(["a", "b"]) == {"a": [0.5]}
    assert ScoreCache(client, "v2", 1).get(["a"]) == {}


def test_it_is_bounded_and_never_answers_for_another_text(client):
    cache, scored = ScoreCache(client, "v1", 50), {f"note {n}": [float(n)] for n in range(1000)}
    cache.put(scored)
    found = cache.get(list(scored))
    assert len(found) == client.hlen(KEY) == 50
    assert all(scored[text] == row for text, row in found.items())
    assert client.ttl(KEY) > 0


def test_scoring_goes_on_without_redis_and_returns_to_it(cached, scorer, server, client, monkeypatch):
    monkeypatch.setattr(redis_client, "_PAUSE_SECONDS", 0)
    server.connected = False
    assert cached.score([tiny.HATEFUL]) == scorer.score([tiny.HATEFUL])
    server.connected = True
    cached.score([tiny.HATEFUL])
    assert client.hlen(KEY) == 1
