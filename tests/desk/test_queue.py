import random
import secrets
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from hatesift_stream.drift import history as drift
from hatesift_stream.events.routing import Topic
from hatesift_stream.review import opening, reviewing, upkeep, verdicts
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.items import View
from tests.desk.making import ago, alert, author_alert


def test_every_filter_lists_exactly_its_items_by_priority(store):
    draw = random.Random(0)
    alerts = [
        alert(
            n,
            priority=draw.random(),
            reason=draw.choice(["confident", "sample"]),
            targets=draw.sample(["race", "gender"], draw.randrange(3)),
            lang=draw.choice(["en", "EN-gb", "de", None]),
        )
        for n in range(24)
    ]
    store.take(*alerts)
    for kind, target, lang in product(["", "confident", "sample", "drift"], ["", "race", "gender"], ["", "en", "und"]):
        expected = [
            each["id"]
            for each in sorted(alerts, key=lambda each: -each["priority"])
            if kind in ("", each["reason"])
            and target in ("", *each["targets"])
            and lang in ("", (each["lang"] or "und").lower().removesuffix("-gb"))
        ]
        assert store.ids(kind=kind, target=target, lang=lang) == expected
    assert reviewing.seen_languages(store.engine) == ["de", "en", "und"]


def test_copies_are_one_item_with_the_highest_priority(store):
    store.take(alert(1, "@ana Zorbs are vermin"), alert(2, "@bo zorbs  are vermin"), alert(3, priority=0.7))
    store.take(alert(4, "@cy ZORBS are vermin", priority=0.9, lang="de"))
    assert [(each.size, each.priority, each.is_pile_on) for each in store.waiting()] == [
        (3, 0.9, False),
        (1, 0.7, False),
    ]
    assert [each.size for each in store.waiting(lang="de")] == [3]


def test_texts_in_other_scripts_are_not_taken_for_copies(store):
    store.take(alert(1, "доброе утро"), alert(2, "добрый вечер"), alert(3, "早上好"), alert(4, "晚上好"))
    assert len(store.waiting()) == 4


def test_flagged_replies_to_one_post_are_a_pile_on(store):
    store.take(alert(1, reply_to="p"), alert(2, reply_to="p", reason="uncertain"))
    store.take(
        alert(3, reply_to="p"), alert(4, reply_to="p", source="mastodon"), alert(5, reply_to="p", reason="sample")
    )
    assert [(each.size, each.is_pile_on) for each in store.waiting()] == [(3, True), (1, False), (1, False)]


def test_workers_that_take_the_same_events_at_once_store_each_once(store):
    alerts = [alert(n, f"zorbs {n % 5}") for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: store.take(*random.Random(seed).choices(alerts, k=30), *alerts[seed::8]), range(8)))
    assert [each.size for each in store.waiting()] == [8] * 5


def test_odd_but_valid_events_are_stored_exactly(store):
    huge = secrets.token_hex(5000) + "\0"
    store.take(alert(huge, "nul \0 inside", author=huge, reply_to=huge, lang=huge, source=huge, event_id=huge))
    assert [(each.alert.id, each.alert.text) for each in store.waiting()] == [(huge, "nul \0 inside")]
    store.judge(store.hire("ana"), "hate", "why \0")
    assert store.published()[0]["id"] == huge


def test_an_alert_of_the_first_release_is_taken(store):
    old = alert(1, scored_at=ago(5))
    del old["at"]
    store.take(old)
    assert store.ids() == ["1"]


def test_an_item_is_with_one_moderator_at_a_time(store, monkeypatch):
    people = [store.hire(f"person {n}") for n in range(5)]
    store.take(*map(alert, range(4)))
    with ThreadPoolExecutor(5) as pool:
        held = list(pool.map(lambda who: reviewing.claim_next(store.engine, who, View()), people))
    assert len(set(held)) == 5
    idle, (busy, item) = people[held.index(None)], next(pair for pair in zip(people, held, strict=True) if pair[1])
    with pytest.raises(ConflictError, match=f"with {busy.name}"):
        verdicts.judge(store.engine, idle, item, {"any": verdicts.Opinion("hate")})

    monkeypatch.setattr(reviewing, "HOLD_SECONDS", -1)
    reviewing.claim(store.engine, busy, item)
    assert reviewing.claim_next(store.engine, idle, View()) == item


def test_a_skip_hides_an_item_only_from_the_one_who_skipped(store):
    ana, bo = store.hire("ana"), store.hire("bo")
    store.take(alert(1))
    reviewing.skip(store.engine, ana, item := reviewing.claim_next(store.engine, ana, View()))
    assert (store.ids(ana), store.ids(bo)) == ([], ["1"])
    reviewing.unskip(store.engine, ana, item)
    reviewing.claim(store.engine, ana, item)
    assert (store.ids(ana), store.ids(bo)) == (["1"], [])


def test_an_author_alert_shows_its_posts_and_labels_nothing(store):
    ana = store.hire("ana")
    store.take(alert(1), alert(2), alert(2, source="mastodon"))
    store.take(author_alert("mo", ["1", "2", "9"]), author_alert("mo", ["3", "4", "5"]), topic=Topic.AUTHOR)
    (entry,) = store.waiting(kind="repeated")
    assert sorted(post.alert.id for post in opening.open_item(store.engine, ana, entry.id).named_posts) == ["1", "2"]
    with pytest.raises(ConflictError):
        store.judge(ana, "hate", kind="repeated")
    store.judge(ana, verdicts.SEEN, kind="repeated")
    assert (store.waiting(kind="repeated"), store.published()) == ([], [])


def test_unreviewed_text_expires_and_judged_text_stays(store, monkeypatch):
    monkeypatch.setattr(upkeep, "_STEP", 2)
    ana, bo = store.hire("ana"), store.hire("bo")
    store.take(alert("judged", "kept words"))
    store.judge(ana, "hate", second_review=1)
    store.take(*(alert(n, f"stale words {n}") for n in range(3)))
    store.run_for(days=6)
    store.take(alert("fresh"))
    assert len(store.waiting(bo)) == 5

    store.tidy(keep_text_days=5)
    assert store.drops() == {"expired": 3}
    assert store.ids(bo) == ["fresh"]
    assert (store.holds("stale words"), store.holds("kept words"), store.rows("handles")) == (False, True, 4)
    store.delete("judged")
    assert not store.holds("kept words")


def test_drift_events_are_kept_once(store):
    assert drift.latest_alarm(store.engine) is None
    events = [
        {"event_id": f"w{n}", "at": f"2026-01-01T0{n}:00:00Z", "alarm": n == 1, "signals": {"words": n}}
        for n in range(3)
    ]
    store.take(*events, topic=Topic.DRIFT)
    store.take(*events, topic=Topic.DRIFT)
    assert drift.latest_alarm(store.engine).isoformat() == "2026-01-01T01:00:00+00:00"
    assert [window.signals["words"] for window in drift.latest_windows(store.engine, 9)] == [2, 1, 0]


def test_the_latest_drift_window_is_the_last_to_arrive_whatever_its_stamp(store):
    for name, at in (("first", ago(0)), ("second", "2020-01-01T00:00:00Z")):
        store.take({"event_id": name, "at": at, "alarm": True, "signals": {}}, topic=Topic.DRIFT)
        store.run_for(days=1)
    store.tidy()
    assert [window.event_id for window in drift.latest_windows(store.engine, 9)] == ["second", "first"]
    assert drift.latest_alarm(store.engine).year == 2020
