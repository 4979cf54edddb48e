"""Users' reports in the queue, and the review budget as a cap."""

import random
from itertools import permutations

import pytest

from hatesift_stream.review import budget, reviewing
from hatesift_stream.review.items import View
from tests.desk.making import ANY_LEAD, ago, alert, report
from tests.desk.serving import visitor


@pytest.mark.parametrize("together", [True, False])
def test_a_post_is_one_item_whatever_the_order_of_its_alert_and_its_reports(store, together):
    for n, order in enumerate(permutations(range(3))):
        events = [alert(n, priority=0.6), report(n, reporter="pat"), report(n, reporter="sam", priority=0.7)]
        arriving = [events[step] for step in order] * 2
        for batch in [arriving] if together else zip(arriving):
            store.take(*batch)
    for kind in ("", "report", "confident"):
        found = [(each.size, each.reports, each.priority, each.alert.reason) for each in store.waiting(kind=kind)]
        assert found == [(1, 2, 0.7, "confident")] * 6
    assert store.drops() == {"repeat": 18}


def test_an_item_shows_who_reported_it_and_a_judged_post_is_not_reopened(sqlite_store):
    sqlite_store.take(report(1, reporter="pat", reason="first words"), report(1, reporter="pat", reason="later words"))
    ana = visitor(sqlite_store)
    assert "Reported by 1 person. The model did not flag it. first words The author" in ana.words("/items/1")
    ana.judge("normal")
    sqlite_store.take(report(1, reporter="sam"))
    assert (sqlite_store.waiting(), sqlite_store.rows("reports")) == ([], 2)


def test_a_report_goes_with_its_reporter_its_post_or_its_time(store):
    reports = [report(n, reporter=f"reporter-{n}", reason=f"private {n}") for n in range(4)]
    store.take(*reports)
    store.judge(store.hire("ana"), "hate")
    store.delete(None, "reporter-1")
    store.delete("2")
    store.take(*reports)
    assert ([store.holds(f"private {n}") for n in range(4)], store.ids()) == ([True, False, False, True], ["1", "3"])

    store.run_for(days=8)
    store.tidy()
    assert [store.holds(f"private {n}") for n in (0, 3)] == [True, False]
    store.take({"event_id": "d", "source": "x", "author": "reporter-0", "at": ago(0)}, topic="deletions")
    assert (store.holds("private"), store.holds("reporter-")) == (False, False)


@pytest.mark.parametrize("seed", range(2))
def test_the_budget_lets_in_the_most_urgent_items_and_no_more(store, seed):
    store.settings = store.settings.changed(review_budget=5)
    draw = random.Random(seed)
    alerts = [alert(n, priority=draw.random()) for n in range(30)]
    for start in range(0, 30, 4):
        store.take(*alerts[start : start + 4])
    assert store.ids() == [each["id"] for each in sorted(alerts, key=lambda each: -each["priority"])[:5]]
    assert budget.left_out(store.engine) == 25


def test_what_the_budget_charges_for(store):
    store.settings = store.settings.changed(review_budget=3)
    store.take(alert("judged", priority=0.3), alert("held", priority=0.2), alert("waiting", priority=0.1))
    store.judge(store.hire("bo"), "hate")
    reviewing.claim_next(store.engine, ANY_LEAD, View())
    store.take(alert("urgent", "some words", priority=0.9), alert("copy", "some words"), alert("next", priority=0.8))
    assert store.ids() == ["urgent", "held"]
    assert "left out 2 posts" in visitor(store).words("/")

    store.take(report("waiting"), report("new", priority=0.4))
    assert (store.ids(), budget.left_out(store.engine)) == (["urgent", "new", "waiting", "held"], 1)
    store.run_for(days=1.1)
    store.take(alert("tomorrow", priority=0.01))
    assert store.ids()[-1] == "tomorrow"
