import random
import time
from datetime import datetime
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from hatesift_stream.events.routing import Topic
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.review.authors import AuthorRecords
from hatesift_stream.review.tally import PERIOD_SECONDS
from tests.desk.making import ago, alert, deletion
from tests.scores import Bench, by_topic, rich_score, score, unscored

HOUR = 3600
LAST_WEEK = time.time() - 200 * HOUR


def posts(count, **fields):
    return [{"id": n, "text": "a", **fields} for n in range(count)]


@pytest.mark.parametrize(
    ("given_score", "alerts"),
    [
        (score(0.9), {Topic.HATE}),
        (score(0.6), {Topic.REVIEW}),
        (score(0.45), {Topic.REVIEW}),
        (score(0.9, stacked=0.3), {Topic.REVIEW}),
        (score(0.1, stacked=0.7), {Topic.REVIEW}),
        (score(0.1), set()),
        (unscored("empty"), set()),
        (unscored("language"), set()),
    ],
)
async def test_where_a_post_is_sent(given_score, alerts):
    assert (await Bench().label(posts(1), [given_score])).keys() == {Topic.LABELED, *alerts}


@given(st.floats(0.5, 1), *[st.floats(0, 1)] * 4)
def test_hate_raises_an_alert_under_any_thresholds_and_budget(hate, stacked, alert, review, floor):
    assert AlertPolicy(alert, review, floor=floor).reason(score(hate, stacked), "f" * 32)


async def test_a_setting_sends_other_languages_to_review_but_not_empty_posts():
    alerts = (await Bench(review_unscored=True).label(posts(2), [unscored("empty"), unscored("language")]))[
        Topic.REVIEW
    ]
    assert [(alert["id"], alert["reason"]) for alert in alerts] == [("1", "language")]


async def test_a_small_sample_of_unflagged_posts_is_reviewed_and_a_replay_draws_the_same():
    draws = [(await Bench(review_sample=0.02).label(posts(5000), [score(0.01)] * 5000))[Topic.REVIEW] for _ in range(2)]
    assert 70 < len(draws[0]) < 130
    assert [(alert["id"], "sample") for alert in draws[0]] == [(alert["id"], alert["reason"]) for alert in draws[1]]


async def test_priority_rises_with_score_reach_and_the_authors_record():
    bench = Bench()
    await bench.label([{"id": f"old {n}", "text": "a", "author": "known"} for n in range(2)], [score(0.9)] * 2)
    cases = [{}, {}, {"followers": 50_000}, {"author": "known"}, {"author": "new"}]
    published = await bench.label([{"text": "a"} | case for case in cases], [score(0.85), *[score(0.9)] * 4])
    weaker, plain, reaching, known, new = (alert["priority"] for alert in published[Topic.HATE])
    assert 0 < weaker < plain == new < min(reaching, known) <= 1


async def test_alerts_go_out_while_redis_is_down():
    bench = Bench(redis="redis://127.0.0.1:1")
    assert len((await bench.label(posts(3, author="ann"), [score(0.9)] * 3))[Topic.HATE]) == 3
    await bench.labeller.report()


async def author_alerts(hours, ids=None, repeats=1, bench=None, **fields):
    bench, found = bench or Bench(), []
    for post, hour in [*zip(ids or range(len(hours)), hours, strict=True)] * repeats:
        record = {"id": post, "text": f"at {hour}", "author": "ann", **fields}
        alerts = (await bench.label([record], [score(0.9)], LAST_WEEK + hour * HOUR))[Topic.HATE]
        found += by_topic(AuthorRecords(bench.stores.redis, bench.settings).take(Topic.HATE, alerts))[Topic.AUTHOR]
    return found


@pytest.mark.parametrize(
    ("hours", "alerts"),
    [
        ([0, 1], 0),
        ([0, 1, 2], 1),
        ([2, 0, 1], 1),
        ([0, 20, 40], 0),
        ([0, 40, 20], 0),
        (range(9), 1),
        (range(0, 60, 6), 2),
    ],
)
async def test_repeated_hate_within_a_window_of_record_time_alerts_once(hours, alerts):
    assert len(await author_alerts(hours)) == alerts


async def test_neither_repeats_nor_edits_count_against_an_author():
    assert await author_alerts([0, 1], repeats=3) == []
    assert await author_alerts([0, 1, 2], ids=["same"] * 3) == []
    first, again = await author_alerts([0, 1, 2], repeats=2)
    assert first["event_id"] == again["event_id"]
    assert (first["count"], again["count"], first["ids"]) == (3, 3, ["0", "1", "2"])


async def test_an_archives_own_dates_decide_the_window():
    bench = Bench()
    for year in (2001, 2002, 2003):
        assert await author_alerts([0], [year], bench=bench, created_at=f"{year}-01-01T00:00:00Z") == []


async def test_a_deleted_account_is_forgotten():
    bench = Bench()
    await author_alerts([0, 1], bench=bench)
    deletions = (await bench.label([{"op": "delete", "author": "ann"}], []))[Topic.DELETIONS]
    AuthorRecords(bench.stores.redis, bench.settings).take(Topic.DELETIONS, deletions)
    assert await author_alerts([0, 1, 2], ids=[0, 1, 2], bench=bench) == []  # late, or read again


async def test_a_deleted_accounts_later_posts_count():
    bench = Bench()
    await author_alerts([0, 3], ["old", "a"], bench=bench)
    gone = await bench.label([{"op": "delete", "author": "ann"}], [], LAST_WEEK + 2 * HOUR)
    take(bench, Topic.DELETIONS, gone[Topic.DELETIONS])
    (repeated,) = await author_alerts([4, 5], ["b", "c"], bench=bench)
    assert repeated["ids"] == ["a", "b", "c"]


def take(bench, topic, events):
    """The author alerts that follow."""
    return by_topic(AuthorRecords(bench.stores.redis, bench.settings).take(topic, events))[Topic.AUTHOR]


def verdict(about, label):
    return {"event_id": "v", "source": "x", "id": about["id"], "post_event_id": about["event_id"], "label": label}


def ids_after_two_more(bench):
    """The posts that an author alert names once two more are flagged, which alone raise none."""
    repeated = take(bench, Topic.HATE, [alert(post, author="ann", at=ago(0)) for post in ("y", "z")])
    return repeated[0]["ids"] if repeated else []


@pytest.mark.parametrize(
    ("model", "verdicts", "counts"),
    [
        ("hate", [], True),
        ("hate", ["normal"], False),
        ("hate", ["offensive"], False),
        ("hate", ["normal", None], True),
        ("hate", ["normal", "hate"], True),
        ("normal", [], False),
        ("normal", ["hate"], True),
        ("normal", ["hate", None], False),
    ],
)
@pytest.mark.parametrize("alert_comes", ["first", "last", "first and again"])
def test_an_authors_record_follows_verdicts_and_undos(model, verdicts, counts, alert_comes):
    bench, post = Bench(), alert("a", author="ann", label=model)
    if alert_comes != "last":
        take(bench, Topic.REVIEW, [post])
    for label in verdicts:
        take(bench, Topic.VERDICTS, [verdict(post, label)])
    if alert_comes != "first":
        take(bench, Topic.REVIEW, [post])
    assert ids_after_two_more(bench) == (["a", "y", "z"] if counts else [])


@pytest.mark.parametrize(("label", "counts"), [(None, True), ("offensive", True), ("normal", False)])
def test_a_threat_counts_unless_it_is_judged_normal(label, counts):
    bench, post = Bench(), alert("a", author="ann", label="offensive", reason="threat")
    take(bench, Topic.REVIEW, [post])
    take(bench, Topic.VERDICTS, [verdict(post, label)])
    assert ids_after_two_more(bench) == (["a", "y", "z"] if counts else [])


async def test_threats_use_up_the_budget():
    bench = Bench(review_budget=10 * 144)
    scores = [rich_score(threat=0.9)] * 10 + [score(0.3)]
    await bench.label(posts(11), scores)
    await bench.labeller.report()
    assert REGISTRY.get_sample_value("hatesift_review_threshold") == 0.31


@pytest.mark.parametrize("deleted", ["a", "edit"])
def test_a_deleted_post_leaves_the_record_in_any_order(deleted):
    steps = [
        (Topic.HATE, alert("a", author="ann")),
        (Topic.HATE, alert("edit", author="ann", replaces=["a"])),
        (Topic.DELETIONS, deletion(deleted)),
        (Topic.VERDICTS, verdict(alert("a"), "hate")),
    ]
    for order in permutations(steps):
        bench = Bench()
        for topic, event in order:
            take(bench, topic, [event])
        assert ids_after_two_more(bench) == [], order


def test_a_verdict_does_not_clear_a_later_edit():
    bench, first = Bench(), alert("a", "mild words", author="ann")
    take(bench, Topic.HATE, [first])
    take(bench, Topic.VERDICTS, [verdict(first, "normal")])
    take(bench, Topic.HATE, [alert("a", "worse words", author="ann")])
    assert ids_after_two_more(bench) == ["a", "y", "z"]


async def test_deletions_in_the_same_batch_count_before_the_role_has_them():
    bench = Bench()
    first, second, third = posts(3, author="ann")
    feed = [first, second, {"id": 0, "op": "delete"}, {"id": 1, "op": "delete"}, third]
    assert take(bench, Topic.HATE, (await bench.label(feed, [score(0.9)] * 3))[Topic.HATE]) == []


@pytest.mark.parametrize(
    "stamp", [time.time() / 1000, -0.001, time.time() + 100 * HOUR], ids=["long ago", "negative", "in the future"]
)
async def test_a_stamp_that_cannot_be_true_gives_way_to_the_time_of_arrival(stamp):
    before = time.time()
    (event,) = (await Bench().label(posts(1), [score(0.9)], stamp))[Topic.HATE]
    assert before - 0.001 <= datetime.fromisoformat(event["at"]).timestamp() <= time.time()


@pytest.mark.parametrize("budget", [1440, 14_400])
async def test_the_budget_moves_the_threshold_until_alerts_fit(budget):
    bench, draw, alerts = Bench(review_budget=budget), random.Random(0), []
    for period in range(6):
        scores = [score(draw.uniform(0, 0.5)) for _ in range(300)] + [score(0.9)] * 4
        published = await bench.label(posts(304), scores, LAST_WEEK + period * PERIOD_SECONDS)
        await bench.labeller.report()
        assert len(published[Topic.HATE]) == 4
        alerts.append(4 + len(published[Topic.REVIEW]))
    assert alerts[0] == pytest.approx(64, abs=20)
    assert sum(alerts[1:]) / 5 == pytest.approx(budget / 144, rel=0.15, abs=6)
