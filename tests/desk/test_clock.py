"""A time that someone else sets destroys nothing, hides nothing and holds up nothing."""

import time

import pytest
from pydantic import SecretStr

from hatesift_stream.actions import outbox as deliveries
from hatesift_stream.actions import webhooks
from hatesift_stream.actions.webhooks.webhook import Webhook
from hatesift_stream.db import clock, leases
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.times import DAY
from hatesift_stream.review import erasure, outbox, reviewing, upkeep
from hatesift_stream.review.items import View
from tests.desk.making import ago, alert

HOUR = 3600
URL = "http://127.0.0.1:1/hook"


class Host:
    """Its wall clock can be set, its uptime cannot, and while Hatesift runs there is a round of upkeep each minute."""

    def __init__(self, store):
        self.store = store
        self.wall = time.time()
        self.uptime = 0
        self._last_tick = None

    def run(self, minutes):
        for _ in range(minutes):
            self._last_tick = upkeep.tick(self.store.engine, self._last_tick)
            self.wall += 60
            self.uptime += 60
        self.store.tidy()

    def stop(self, seconds):
        self._last_tick = None
        self.wall += seconds


@pytest.fixture
def host(store, monkeypatch):
    host = Host(store)
    store.settings = store.settings.model_copy(update={"webhooks": [SecretStr(URL)]})
    monkeypatch.setattr(time, "time", lambda: host.wall)
    monkeypatch.setattr(clock, "uptime", lambda: host.uptime)
    for module in (clock, deliveries, erasure, leases, outbox, reviewing):  # in place of PostgreSQL's clock
        monkeypatch.setattr(module, "wall_time", lambda _: host.wall)
    host.run(minutes=1)
    return host


def hook(store):
    return Webhook(store.settings, 1, URL)


def receive(store, *alerts):
    store.take(*alerts)
    webhooks.take(store.engine, store.settings, Topic.HATE, list(alerts))


@pytest.mark.parametrize("at", [ago(8 * DAY), "1970-01-21T19:00:00Z"], ids=["8 days ago", "in seconds"])
def test_text_expires_by_when_it_was_received(store, host, at):
    receive(store, alert(1, at=at))
    store.run_for(days=6.9)
    store.tidy()
    assert store.ids() == ["1"]
    assert [event["id"] for _, event in deliveries.claim(store.engine, hook(store)).shipments[0].content] == ["1"]

    store.run_for(days=0.2)
    store.tidy()
    assert not store.holds("vermin")
    assert store.drops("queue") == store.drops("webhooks") == {"expired": 1}


@pytest.mark.parametrize("jump", [8 * DAY, -8 * DAY, 9000 * DAY])
@pytest.mark.parametrize("minutes", [1, 90])
def test_a_jump_expires_nothing_and_is_logged(store, host, jump, minutes, caplog):
    receive(store, alert("before"))
    store.delete("overtaken")
    host.wall += jump
    store.tidy()  # before any tick has seen it
    host.run(minutes)
    receive(store, alert("during"))
    host.wall -= jump
    host.run(minutes=90)
    receive(store, alert("overtaken"))
    assert (store.ids(), store.rows("deliveries")) == (["before", "during"], 2)
    assert "The clock has jumped ahead" in caplog.text
    assert "The clock has gone back" in caplog.text

    store.run_for(days=7)
    store.tidy()
    assert store.ids() == []


def test_a_start_with_the_clock_ahead_expires_nothing(store, host):
    receive(store, alert(1))
    host.stop(8 * DAY)
    host.run(minutes=5)
    host.wall -= 8 * DAY
    host.run(minutes=90)
    assert store.ids() == ["1"]


def test_a_real_stop_counts_after_an_hour_for_what_came_before_it(store, host):
    receive(store, alert("before"))
    host.stop(8 * DAY)
    receive(store, alert("before the first tick"))
    host.run(minutes=55)
    assert store.ids() == ["before", "before the first tick"]
    host.run(minutes=10)
    assert store.ids() == ["before the first tick"]


def test_stops_add_up(store, host):
    for day in range(10):
        receive(store, alert(day))
        host.stop(DAY)
        host.run(minutes=1)
    host.run(minutes=61)
    assert store.ids() == ["4", "5", "6", "7", "8", "9"]


def test_a_clock_that_goes_back_holds_up_no_webhook_verdict_or_item(store, host):
    ana, bo = store.hire("ana"), store.hire("bo")
    receive(store, alert(1), alert(2), alert(3))
    store.judge(ana, "hate")
    reviewing.skip(store.engine, bo, reviewing.claim_next(store.engine, bo, View()))
    store.take(alert(4, priority=0.9))
    reviewing.claim_next(store.engine, ana, View())
    assert outbox._claim(store.engine)  # by a relay that then dies
    deliveries.settle(store.engine, hook(store), [], 300, failures=1)
    assert (deliveries.claim(store.engine, hook(store)), store.published(), store.ids(bo)) == (None, [], ["3"])

    host.wall -= HOUR
    assert deliveries.claim(store.engine, hook(store)).failures == 1
    assert [event["id"] for event in store.published()] == ["1"]
    assert store.ids(bo) == ["4", "2", "3"]


def test_an_account_that_was_erased_while_the_clock_was_ahead_is_moderated_afterwards(store, host):
    host.wall += 8 * DAY
    store.delete(None, "mo")
    host.wall -= 8 * DAY
    store.take(alert(1, author="mo", at=ago(0)))
    assert store.ids() == ["1"]


def test_a_post_that_came_while_the_clock_was_ahead_goes_with_its_account(store, host):
    host.wall += 8 * DAY
    store.take(alert(1, author="mo"))
    host.wall -= 8 * DAY
    store.delete(None, "mo")
    assert store.ids() == []
