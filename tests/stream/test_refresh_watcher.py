import os
import threading
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.exc import OperationalError

from hatesift_models.errors import HatesiftError
from hatesift_models.gate_report import GateReport
from hatesift_models.registry import Registry
from hatesift_stream.db.database import open_database
from hatesift_stream.drift.history import latest_alarm, record_windows
from hatesift_stream.events.shapes import DriftWindow
from hatesift_stream.refresh import watcher as watcher_module
from hatesift_stream.refresh.watcher import Watcher, labels_digest
from hatesift_stream.review.labels import LabelledPost, import_labels, training_labels
from hatesift_stream.settings import Settings

ALARM, SCHEDULE = "a drift alarm", "the schedule"


class Site:
    def __init__(self, home, **settings):
        self.settings = Settings.load(home=home, **settings)
        self.database = open_database(self.settings)
        self.registry = Registry(self.settings.registry_url, home)
        self.watcher = Watcher(self.settings)

    def alarm(self, days_ago):
        at = datetime.now(UTC) - timedelta(days_ago)
        record_windows(self.database, [DriftWindow(event_id=str(days_ago), at=at.isoformat(), alarm=True, signals={})])

    def label(self, total):
        import_labels(self.database, [LabelledPost(None, f"post {n}", "normal") for n in range(total)])

    def report(self, outcome, days=0):
        labels = training_labels(self.database)
        known = {
            "labels": 1,
            "labels_stored": len(labels),
            "labels_digest": labels_digest(labels),
            "alarm": latest_alarm(self.database),
        }
        parent, when = self.registry.find(None).manifest.version, datetime.now(UTC) + timedelta(days)
        self.registry.add_report(GateReport(when=when, parent=parent, outcome=outcome, reason="", **known))

    def cause(self, days=0):
        return self.watcher.cause(datetime.now(UTC) + timedelta(days))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, refresh_schedule="never")


def test_an_alarm_is_tried_again_as_labels_arrive_until_it_is_answered(site):
    assert site.cause(days=100) is None
    site.alarm(days_ago=2)
    assert site.cause() == ALARM
    site.report("waiting for labels")
    assert site.cause() is None
    site.label(1)
    assert site.cause() == ALARM
    site.report("awaiting approval")
    site.label(500)
    assert site.cause() is None
    site.alarm(days_ago=1)  # from a backlog: older than the report, and still news
    assert site.cause() == ALARM


def test_each_rejection_asks_for_more_labels_than_the_last(site):
    site.alarm(days_ago=1)
    for enough in (50, 150, 350):
        site.report("rejected")
        site.label(enough - 1)
        assert site.cause() is None
        site.label(enough)
        assert site.cause() == ALARM


def test_the_schedule_passes_over_labels_that_have_not_changed(tmp_path):
    site = Site(tmp_path, refresh_schedule="0 3 * * 0")
    assert [site.cause(), site.cause(days=7)] == [None, SCHEDULE]
    site.report("rejected", days=7)
    assert site.cause(days=14) is None
    site.label(1)
    assert [site.cause(days=14), site.cause(days=21)] == [None, SCHEDULE]


def test_a_turn_missed_while_no_watcher_ran_is_made_up(tmp_path):
    site = Site(tmp_path, refresh_schedule="0 3 * * 0")
    site.report("rejected", days=-8)
    site.label(1)
    assert site.cause() == SCHEDULE


def test_a_bad_schedule_is_named(tmp_path):
    with pytest.raises(HatesiftError, match="refresh_schedule: Bad hour"):
        Site(tmp_path, refresh_schedule="0 25 * * *")


def test_it_outlasts_an_outage_and_refreshes_in_a_niced_process(site, monkeypatch, caplog):
    site.alarm(days_ago=1)
    stop, outages, niceness, set_priority = threading.Event(), [1, 2], [], os.setpriority

    def flaky(database):
        if outages and outages.pop():
            raise OperationalError("", None, Exception("connection refused"))
        if site.registry.reports():
            stop.set()
        return latest_alarm(database)

    def record(kind, child, value):
        set_priority(kind, child, value)
        niceness.append(os.getpriority(kind, child))

    monkeypatch.setattr(watcher_module, "latest_alarm", flaky)
    monkeypatch.setattr(watcher_module, "_REST_SECONDS", 0)
    monkeypatch.setattr(os, "setpriority", record)
    site.watcher.run(stop, poll_seconds=0)
    (report,) = site.registry.reports()
    assert (report.outcome, report.alarm) == ("waiting for labels", latest_alarm(site.database))
    assert niceness == [19]
    assert caplog.text.count("Waiting for the database") == 2
