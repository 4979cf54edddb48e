import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.scorer import Score
from hatesift_stream.events.alerts import AlertPolicy
from hatesift_stream.events.posts import DeadLetter, Post
from hatesift_stream.events.routing import Topic, route_outputs

POLICY = AlertPolicy(alert=0.8, review=0.4)


def score(hate, stacked=None):
    scores = {"hate": hate, "offensive": 0, "normal": 1 - hate}
    return Score("hate" if hate >= 0.5 else "normal", scores, scores, [hate] * 5, hate if stacked is None else stacked)


def outputs(item, *scores):
    return {topic: (key, json.loads(value)) for topic, key, value in route_outputs([item], scores, "v1", POLICY)}


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_dead_letter_has_its_reason_place_and_bytes(size):
    ((_, event),) = outputs(DeadLetter("broken", {"file": "a.jsonl", "line": 7}, b"x" * size)).values()
    assert (event["reason"], event["place"]) == ("broken", {"file": "a.jsonl", "line": 7})
    assert base64.b64decode(event["bytes"]) == b"x" * min(size, 64 << 10)
    assert event["cut"] == (size == 100_000)


def test_an_alert_is_the_labeled_event_plus_the_original_text():
    published = outputs(Post("7", "ｔｅｘｔ", "ann"), score(0.9))
    (key, labeled), (alert_key, alert) = published[Topic.LABELED], published[Topic.HATE]
    assert key == alert_key == b"7"
    assert "text" not in labeled
    assert alert == labeled | {"text": "ｔｅｘｔ", "priority": 0.9, "reason": "confident", "url": None}


def test_the_event_id_follows_the_id_and_the_text():
    posts = [Post("1", "a"), Post("1", "a", "another author"), Post("1", "edited"), Post("2", "a")]
    ids = [outputs(post, score(0))[Topic.LABELED][1]["event_id"] for post in posts]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


@pytest.mark.parametrize(
    ("given_score", "alerts"),
    [
        (score(0.9), {Topic.HATE}),
        (score(0.6), {Topic.REVIEW}),
        (score(0.45), {Topic.REVIEW}),
        (score(0.9, stacked=0.3), {Topic.REVIEW}),
        (score(0.1, stacked=0.7), {Topic.REVIEW}),
        (score(0.1), set()),
        (Score("unscored", reason="empty"), set()),
    ],
)
def test_where_a_post_is_sent(given_score, alerts):
    assert outputs(Post("1", "a"), given_score).keys() == {Topic.LABELED, *alerts}


@given(st.floats(0.5, 1), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_hate_raises_an_alert_under_any_thresholds(hate, stacked, alert, review):
    assert AlertPolicy(alert, review).reason(score(hate, stacked))
