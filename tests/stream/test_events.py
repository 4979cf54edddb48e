import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.scorer import Score
from hatesift_stream.events.alerts import AlertPolicy
from hatesift_stream.events.posts import DeadLetter, Deletion, Post, read_record
from hatesift_stream.events.routing import Topic, route_input, route_outputs

POLICY = AlertPolicy(alert=0.8, review=0.4)


def read(fields):
    return read_record(json.dumps(fields).encode(), "posts", 2, 7)


def score(hate, stacked=None):
    scores = {"hate": hate, "offensive": 0, "normal": 1 - hate}
    return Score("hate" if hate >= 0.5 else "normal", scores, scores, [hate] * 5, hate if stacked is None else stacked)


def outputs(item, *scores):
    return {topic: (key, json.loads(value)) for topic, key, value in route_outputs([item], scores, "v1", POLICY)}


@pytest.mark.parametrize("number", [0, 2**53 + 1, 2**70 + 1])
def test_a_numeric_id_keeps_every_digit(number):
    assert read({"id": number, "text": ""}).id == read({"author": number, "text": ""}).author == str(number)


def test_a_missing_id_is_the_records_place():
    assert read({"text": "hello"}) == Post("posts:2:7", "hello")


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-31T09:00:00Z",
        "2027-01-31 10:00:00+01:00",
        "2027/01/31 09:00",
        "31.01.2027 09:00",
        "1/31/2027 9:00 AM",
        "Sun Jan 31 09:00:00 +0000 2027",
        "Sun Jan 31 2027 11:00:00 GMT+0200 (Eastern European Time)",
        "20270131090000",
        1801386000,
        "1801386000000",
    ],
)
def test_times_become_utc(time):
    assert read({"text": "", "created_at": time}).created_at == "2027-01-31T09:00:00Z"


@pytest.mark.parametrize("count", [12345, 12345.0, "12345", "12,345", "12.345", "12 345"])
def test_counts_as_people_write_them(count):
    assert read({"text": "", "followers": count}).followers == 12345
    assert read({"text": "", "followers": "1.2K"}).followers is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "no text"),
        ({"text": 5}, "text is not a string"),
        ({"text": None}, "text is not a string"),
        ({"text": "a" * 100_001}, "100,000 characters"),
        ({"text": "", "id": True}, "id is not"),
        ({"text": "", "id": 1.8e18}, "id is not"),
        ({"text": "", "id": "a" * 3000}, "id is longer"),
        ({"text": "", "author": {}}, "author is not"),
        ({"text": "", "created_at": "01/02/2027"}, "ambiguous"),
        ({"text": "", "created_at": "9:30"}, "incomplete"),
        ({"text": "", "created_at": "Jan 31 2027 9:00 XYZT"}, "not a date"),
        ({"op": "delete"}, "needs an id"),
    ],
)
def test_a_wrong_record_is_a_dead_letter_with_its_reason_place_and_bytes(fields, reason):
    ((_, event),) = outputs(read(fields)).values()
    assert reason in event["reason"]
    assert event["place"] == {"topic": "posts", "partition": 2, "offset": 7}
    assert base64.b64decode(event["bytes"]) == json.dumps(fields).encode()[: 64 << 10]
    assert event["cut"] == (reason == "100,000 characters")


def test_a_tombstone_is_a_dead_letter_and_a_keep_alive_is_nothing():
    assert "tombstone" in read_record(None, "posts", 0, 0).reason
    assert read_record(b"\r\n", "posts", 0, 0) is None


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=2)
RECORDS = st.fixed_dictionaries({"text": st.text()}, optional=dict.fromkeys([*Post._fields[2:], "id", "op"], VALUES))


@given(st.binary(min_size=1) | RECORDS.map(lambda fields: json.dumps(fields).encode()))
def test_any_bytes_give_an_item_that_survives_the_posts_topic(value):
    item = read_record(value, "posts", 0, 0)
    if isinstance(item, Post | Deletion):
        assert read_record(route_input(item).value, "other", 1, 1) == item
    else:
        assert isinstance(item, DeadLetter) or not value.strip()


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
