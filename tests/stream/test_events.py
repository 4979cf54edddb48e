import base64
import json
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_files.records import BadRecordError
from hatesift_stream.api import openapi
from hatesift_stream.events.decisions import Decided, Decision
from hatesift_stream.events.outputs import alert_event
from hatesift_stream.events.posts import PLAIN_FIELDS, Post
from hatesift_stream.events.reading import SHAPES, read_as, read_event
from hatesift_stream.events.routing import Topic, route_alert
from hatesift_stream.events.shapes import Alert, DeadLetterEvent, Labeled, as_event
from hatesift_stream.settings.sources import PostField
from hatesift_stream.sources.marked import encode
from tests.desk.making import alert as made_alert
from tests.payloads import commit, jetstream_v1
from tests.scores import Bench, score, unscored

AT = 1_700_000_000
RELEASED = Path(__file__).parents[1] / "released/0.2.0/topics"


@pytest.mark.parametrize("size", [10, 100_000])
async def test_a_dead_letter_has_its_reason_place_and_bytes(size):
    (event,) = (await Bench().label([b"x" * size], []))[Topic.DEAD_LETTER]
    assert "broken JSON" in event["reason"]
    assert event["place"] == {"topic": "posts", "partition": 0, "offset": 0}
    assert base64.b64decode(event["bytes"]) == b"x" * min(size, 64 << 10)
    assert event["cut"] == (size == 100_000)


async def test_an_alert_is_the_labeled_event_plus_the_original_text():
    published = await Bench().label([{"id": 7, "text": "ｔｅｘｔ", "author": "ann"}], [score(0.9)], AT)
    (labeled,), (alert,) = published[Topic.LABELED], published[Topic.HATE]
    assert "text" not in labeled
    assert (
        alert.items() >= (labeled | {"text": "ｔｅｘｔ", "reason": "confident", "at": "2023-11-14T22:13:20Z"}).items()
    )


async def test_the_event_id_follows_the_id_and_the_text_as_in_the_first_release():
    posts = [
        {"id": 1, "text": "a"},
        {"id": 1, "text": "a", "author": "b"},
        {"id": 1, "text": "c"},
        {"id": 2, "text": "a"},
    ]
    ids = [event["event_id"] for event in (await Bench().label(posts, [score(0)] * 4))[Topic.LABELED]]
    assert ids[0] == ids[1] == "532712eaa1ca5cec2f495ceef04996b0"
    assert len(set(ids)) == 3


async def test_chosen_fields_pass_through_to_labels_and_alerts():
    bench = Bench(fields={"text": "comment.body"}, pass_through=["forum.id"])
    published = await bench.label([{"comment": {"body": "a"}, "forum": {"id": 7}}], [score(0.9)])
    assert [events[0]["extra"] for events in published.values()] == [{"forum.id": 7}] * 2


async def test_a_deleted_account_has_no_id():
    (event,) = (await Bench().label([{"op": "delete", "author": "ann"}], [], AT))[Topic.DELETIONS]
    assert (event["id"], event["author"], event["source"]) == (None, "ann", "plain")


@pytest.mark.parametrize("at", [-1, 1e15])
async def test_a_record_with_no_time_or_an_absurd_one_is_labeled(at):
    assert (await Bench().label([{"text": "a"}], [score(0.9)], at))[Topic.HATE][0]["at"].startswith("20")


@pytest.mark.parametrize(("value", "community"), [("kids", "kids"), (7, "7"), ({"name": "kids"}, None), (None, None)])
async def test_the_community_is_on_labels_and_alerts_and_never_keeps_a_post_from_being_scored(value, community):
    published = await Bench().label([{"text": "a", "community": value}], [score(0.9)])
    assert [events[0]["community"] for events in published.values()] == [community] * 2


async def test_the_community_is_mapped_like_every_field_of_the_plain_form():
    assert set(PLAIN_FIELDS) < set(get_args(PostField))
    bench = Bench(fields={"community": "room.name"})
    published = await bench.label([{"text": "a", "room": {"name": "kids"}}], [score(0)])
    assert published[Topic.LABELED][0]["community"] == "kids"


async def test_an_alert_has_what_its_platform_needs_to_act():
    from_bluesky = jetstream_v1(1, commit() | {"cid": "bafy1"})
    from_mastodon = encode(Post("1", "a", source="mastodon", instance="social.example"))
    alerts = (await Bench().label([from_bluesky, from_mastodon], [score(0.9)] * 2))[Topic.HATE]
    assert [(alert["cid"], alert["instance"]) for alert in alerts] == [("bafy1", None), (None, "social.example")]


async def test_a_labeled_event_has_the_fields_that_openapi_promises_and_a_stage_only_if_scored():
    scored, skipped = (await Bench().label([{"text": "a"}, {"text": ""}], [score(0), unscored("empty")]))[Topic.LABELED]
    schema = openapi.SCORE.response["properties"]["results"]["items"]
    assert list(scored) == schema["required"]
    assert skipped.keys() - scored.keys() == {"reason"}
    assert (scored["stage"], skipped["stage"]) == ("ensemble", None)


@pytest.mark.parametrize("topic", [topic for topic in Topic if topic is not Topic.POSTS])
def test_every_field_of_the_last_releases_events_is_still_read(topic):
    shape = (SHAPES | {Topic.LABELED: Labeled, Topic.DEAD_LETTER: DeadLetterEvent})[topic]
    events = [json.loads(line) for line in (RELEASED / f"{topic}.jsonl").read_text().splitlines()]
    assert events
    for event in events:
        assert as_event(read_as(shape, event)).items() >= event.items()


NAMES = st.none() | st.text(max_size=5)
POSTS = st.builds(
    Post,
    id=st.text(min_size=1, max_size=5),
    text=st.text(max_size=5),
    author=NAMES,
    community=NAMES,
    cid=NAMES,
    incomplete=st.booleans(),
    extra=st.none() | st.dictionaries(st.text(max_size=3), NAMES, max_size=2),
    replaces=st.lists(st.text(max_size=3), max_size=2).map(tuple),
)


@given(POSTS, NAMES)
def test_an_alert_is_the_same_after_its_topic_and_after_the_database(post, rule):
    decision = Decision(outcome="review", reason="uncertain", rule=rule)
    decided = Decided(post, score(0.6), decision, event_id="e", at=AT, scored_at="2027-01-02T09:00:00Z")
    sent = route_alert(decided, priority=0.5)
    received = read_as(Alert, read_event(sent.topic, sent.value))
    assert received == read_as(Alert, received.stored()) == alert_event(decided, priority=0.5)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"at": "yesterday"}, "at is not a time with a zone"),
        ({"created_at": "2027-01-02T09:00:00"}, "created_at is not a time with a zone"),
        ({"reason": "whim"}, "reason: "),
        ({"extra": {"a": "x" * 300_000}}, "together larger than 256 KiB"),
        ({"extra": {"a": json.loads("[" * 300 + "]" * 300)}}, "extra is nested too deeply"),
    ],
)
def test_an_alert_that_could_not_be_stored_or_repeated_in_a_verdict_is_turned_away(fields, fault):
    with pytest.raises(BadRecordError, match=fault):
        read_event(Topic.HATE, json.dumps(made_alert(1, **fields)).encode())
