"""Making topics on a broker that has rules of its own."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from aiokafka.errors import InvalidConfigurationError, PolicyViolationError, TopicAuthorizationFailedError

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Topic
from hatesift_stream.kafka import topics
from hatesift_stream.settings import Settings
from tests.services.servers import free_port


class CappedBroker:
    def __init__(self, most_days, error):
        self.most_days = most_days
        self.error = error
        self.days = {}
        self.requests = 0

    async def list_topics(self):
        return list(self.days)

    async def describe_cluster(self):
        return {"brokers": [1]}

    async def create_topics(self, wanted):
        self.requests += 1
        return SimpleNamespace(topic_errors=[self.create(topic) for topic in wanted])

    def create(self, topic):
        days = int(topic.topic_configs["retention.ms"]) / 86_400_000
        if days > self.most_days:
            return topic.name, self.error.errno, "the broker's own words"
        self.days[topic.name] = days
        return topic.name, 0, None


@pytest.fixture
def capped(monkeypatch):
    def capped(most_days, error=PolicyViolationError):
        broker = CappedBroker(most_days, error)
        monkeypatch.setattr(topics, "administering", lambda _: nullcontext(broker))
        return broker

    return capped


@pytest.mark.parametrize("error", [PolicyViolationError, InvalidConfigurationError])
@pytest.mark.parametrize(
    ("asked", "allowed", "labeled", "posts"),
    [(90, 365, 90, 7), (365, 365, 365, 7), (2, 365, 2, 2), (90, 30, 30, 7), (90, 14, 7, 7), (90, 1, 1, 1)],
)
async def test_a_topic_keeps_what_was_asked_or_less_with_a_line_in_the_log(
    capped, caplog, error, asked, allowed, labeled, posts
):
    broker = capped(allowed, error)
    assert len(await topics.create_topics(Settings.load(retention_days=asked))) == len(broker.days) == len(Topic)
    assert (broker.days["hatesift.labeled"], broker.days["hatesift.posts"]) == (labeled, posts)
    assert (f"hatesift.labeled keeps events for only {labeled} days" in caplog.text) == (labeled < asked)


@pytest.mark.parametrize(("error", "requests"), [(PolicyViolationError, 5), (TopicAuthorizationFailedError, 1)])
async def test_a_refusal_for_another_reason_is_quoted(capped, error, requests):
    broker = capped(0, error)
    with pytest.raises(HatesiftError, match=f"{error.__name__}.*the broker's own words"):
        await topics.create_topics(Settings.load())
    assert broker.requests == requests


async def test_a_broker_that_is_away_is_named_once_with_the_cause(caplog):
    with pytest.raises(HatesiftError, match="Connect call failed"):
        await topics.create_topics(Settings.load(broker=f"127.0.0.1:{free_port()}"))
    assert caplog.text == ""
