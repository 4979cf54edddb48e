import base64

import pytest

from hatesift_stream.events.routing import Topic
from tests.scores import Bench, score

AT = 1_700_000_000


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
