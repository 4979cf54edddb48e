"""Attributes and threats on their way to moderators, with scores made to order."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from hatesift_stream.actions.webhooks import messages
from hatesift_stream.api import openapi
from hatesift_stream.events.routing import Topic
from hatesift_stream.policy.decide import AlertPolicy, priority
from tests.scores import Bench, rich_score, score, unscored


def posts(count, **fields):
    return [{"id": n, "text": "a", **fields} for n in range(count)]


async def test_events_carry_the_attributes_that_the_model_has():
    threat = rich_score(threat=0.9)
    published = await Bench().label(posts(3), [threat, score(0.1), unscored("empty")])
    assert [event["attributes"] for event in published[Topic.LABELED]] == [threat.attributes, {}, None]
    assert published[Topic.REVIEW][0]["attributes"] == threat.attributes
    documented = openapi.SCORE.response["properties"]["results"]["items"]
    assert set(documented["required"]) == published[Topic.LABELED][0].keys()


@pytest.mark.parametrize(
    ("given_score", "alerts"),
    [
        (rich_score(threat=0.5), [(Topic.REVIEW, "threat")]),
        (rich_score(0.6, threat=0.9), [(Topic.REVIEW, "threat")]),
        (rich_score(0.9, threat=0.9), [(Topic.HATE, "threat")]),
        (rich_score(0.9, stacked=0.3, threat=0.9), [(Topic.REVIEW, "threat")]),
        (rich_score(0.9, threat=0.49), [(Topic.HATE, "confident")]),
        (rich_score(threat=0.49, insult=0.99, toxicity=0.99), []),
    ],
)
async def test_where_a_threat_is_sent(given_score, alerts):
    published = await Bench().label(posts(1), [given_score])
    assert [(topic, alert["reason"]) for topic in (Topic.HATE, Topic.REVIEW) for alert in published[topic]] == alerts


@given(st.floats(0.5, 1), *[st.floats(0, 1)] * 5)
def test_a_threat_raises_an_alert_under_any_thresholds_and_budget(threat, hate, stacked, alert, review, floor):
    policy = AlertPolicy(alert, review, floor=floor)
    assert policy.reason(rich_score(hate, stacked, threat=threat), "f" * 32) == "threat"


@given(st.floats(0.5, 0.9999), st.floats(0, 1), st.integers(0, 10**7), st.integers(0, 9))
def test_a_threat_comes_before_hate_of_the_same_score(threat, hate, followers, record):
    threatening = priority(rich_score(hate, threat=threat), "threat", followers, record)
    assert priority(score(threat), "confident", followers, record) < threatening <= 1
    assert priority(score(hate), "confident", followers, record) <= threatening


async def test_metrics_count_attributes_and_reasons():
    def counts():
        attributes = [("hatesift_attributes_total", {"attribute": name}) for name in ("threat", "insult", "profanity")]
        series = [*attributes, ("hatesift_alerts_total", {"reason": "threat"})]
        return [REGISTRY.get_sample_value(*each) or 0 for each in series]

    before = counts()
    await Bench().label(posts(3), [rich_score(threat=0.9, insult=0.9), rich_score(insult=0.9), unscored("empty")])
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 2, 0, 1]


@pytest.mark.parametrize(
    ("hate", "topic", "title"), [(0, Topic.REVIEW, "Threat"), (0.9, Topic.HATE, "Threat and hate")]
)
async def test_a_chat_message_names_the_threat_and_the_likely_attributes(hate, topic, title):
    (alert,) = (await Bench().label(posts(1), [rich_score(hate, threat=0.9, severe_toxicity=0.6)]))[topic]
    text = json.loads(messages.body([(topic, alert)], None))["text"]
    assert text == f"{title}, priority 0.77, severe toxicity 0.60, threat 0.90, plain post 0: “a”"
