"""Users' reports, from a request or a record to the alert."""

import httpx
import orjson
import pytest
from fastapi import FastAPI
from prometheus_client import REGISTRY

from hatesift_files.rows import InputFile
from hatesift_stream.api.app import create_app
from hatesift_stream.api.health import Health
from hatesift_stream.events.routing import Topic
from hatesift_stream.settings import Settings
from hatesift_stream.sources.marked import encode
from hatesift_stream.sources.reader import Reader
from tests import payloads
from tests.policy.making import EXAMPLE
from tests.scores import Bench, rich_score, unscored

POST = {"id": "1841", "text": "Good morning!", "author": "77", "community": "kids"}
REPORT = POST | {"reporter": 52, "reason": "Every hour."}


async def send(body, **settings):
    """The answer, and the records that went onto the posts topic."""
    records = []

    async def enqueue(items):
        records.extend(map(encode, items))

    app = create_app(Settings.load(**settings), None, Health(), enqueue, FastAPI())
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
        return await client.post("/v1/reports", json=body), records


@pytest.mark.parametrize(
    "body", [REPORT, {"reports": [REPORT]}, {"post": POST, "reporter": "52", "reason": "Every hour."}]
)
async def test_a_request_gives_the_same_alert_as_a_record_on_the_topic(body):
    answer, records = await send(body)
    assert (answer.status_code, answer.json()) == (202, {"ids": ["1841"]})
    published = await Bench().label([*records, REPORT | {"op": "report"}], [rich_score()] * 2)
    requested, recorded = published[Topic.REVIEW]
    assert requested == recorded
    assert requested.items() >= (POST | {"reason": "report", "rule": None}).items()
    assert requested["report"] == {"reporter": "52", "reason": "Every hour."}


@pytest.mark.parametrize(
    ("score", "priority"),
    [(rich_score(0), 0.3), (unscored("language"), 0.3), (rich_score(0.99), 0.594), (rich_score(threat=0.9), 0.77)],
)
async def test_a_report_goes_to_review_whatever_the_score_and_the_rules(tmp_path, score, priority):
    (tmp_path / "policy.toml").write_text(EXAMPLE)
    bench = Bench(policy=tmp_path / "policy.toml")
    (labeled,) = (await bench.label([POST], [score]))[Topic.LABELED]
    counted = REGISTRY.get_sample_value("hatesift_posts_total", {"label": score.label})

    published = await bench.label([REPORT | {"op": "report"}], [score])
    assert list(published) == [Topic.REVIEW]
    assert published[Topic.REVIEW][0]["event_id"] == labeled["event_id"]
    assert published[Topic.REVIEW][0]["priority"] == priority
    assert REGISTRY.get_sample_value("hatesift_posts_total", {"label": score.label}) == counted


@pytest.mark.parametrize(
    ("post", "settings"),
    [
        (payloads.tweet_v2(7, "Good morning!"), {}),
        (payloads.status(7, "<p>Good morning!</p>"), {}),
        ({"comment": {"key": 7, "body": "Good morning!"}}, {"fields": {"id": "comment.key", "text": "comment.body"}}),
    ],
    ids=["x", "mastodon", "mapped"],
)
async def test_a_post_in_a_platforms_shape_is_the_one_that_the_feed_brought(post, settings):
    _, records = await send({"post": post, "reporter": "52"}, **settings)
    published = await Bench(**settings).label([post, *records], [rich_score()] * 2)
    assert published[Topic.REVIEW][0]["event_id"] == published[Topic.LABELED][0]["event_id"]


async def test_a_long_reason_is_cut_and_a_post_with_a_reporter_is_no_report():
    records = [REPORT | {"op": "report", "reason": "a" * 5000}, REPORT]
    published = await Bench().label(records, [rich_score()] * 2)
    assert [len(alert["report"]["reason"]) for alert in published[Topic.REVIEW]] == [2048]


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (POST, "a report needs a reporter"),
        (REPORT | {"reporter": [5]}, "reporter is not a string"),
        (REPORT | {"reason": ["spam"]}, "reason is not a string"),
        (REPORT | {"id": None}, "needs the id of the post"),
        ({"id": "1", "reporter": "52"}, "text"),
        ({"post": {"op": "delete", "id": "1"}, "reporter": "52"}, "must hold a post"),
    ],
)
async def test_a_bad_report_is_refused_with_its_cause(report, cause):
    answer, records = await send({"reports": [REPORT, report]})
    assert (answer.status_code, records) == (400, [])
    assert answer.json()["error"]["message"].startswith("reports[1]: ")
    assert cause in answer.json()["error"]["message"]
    (letter,) = (await Bench().label([report | {"op": "report"}], []))[Topic.DEAD_LETTER]
    assert cause in letter["reason"]


@pytest.mark.parametrize("body", [[REPORT], {"reports": REPORT}, {"reports": [5]}, {"reports": [REPORT] * 1001}])
async def test_a_body_of_another_shape_is_refused(body):
    answer, records = await send(body)
    assert (answer.status_code, records) == (400, [])


def test_a_reports_own_user_and_time_in_a_file_are_not_taken_for_the_posts(tmp_path):
    record = {"op": "report", "reporter": "52", "user_id": "52", "timestamp": "2027-01-02T09:00:00Z"}
    path = tmp_path / "reports.jsonl"
    path.write_bytes(orjson.dumps(record | {"post": {"id": "1841", "text": "Good morning!"}}))
    (post,) = Reader().file(InputFile(path))
    assert (post.report.reporter, post.author, post.created_at) == ("52", None, None)
