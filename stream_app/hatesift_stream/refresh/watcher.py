"""`hatesift refresh --watch`. What has been done is read from the gate reports, so watchers share no state."""

import hashlib
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property

import orjson
from cronsim import CronSim, CronSimError
from sqlalchemy import Engine

from hatesift_models.errors import HatesiftError
from hatesift_models.gate_report import GateReport
from hatesift_models.network.engine import usable_cores
from hatesift_stream.db.database import OUTAGES, describe_outage, open_database
from hatesift_stream.drift.history import latest_alarm
from hatesift_stream.refresh.versions import registry_of
from hatesift_stream.review.labels import Label, training_labels
from hatesift_stream.settings.refresh import RefreshSettings

POLL_SECONDS = 15.0
_REST_SECONDS = 300  # After a refresh that failed, or that found another running.
_MORE_LABELS = 50  # Before an alarm gets its second try.

log = logging.getLogger(__name__)


def labels_digest(labels: Sequence[Label]) -> str:
    """A gate report keeps this, to tell whether the labels have changed since."""
    rows = sorted((label.text, label.label, *sorted(label.attributes.items())) for label in labels)
    return hashlib.sha256(orjson.dumps(rows)).hexdigest()[:16]


class Watcher:
    def __init__(self, settings: RefreshSettings, full: bool = False) -> None:
        self._settings = settings
        self._full = full
        self._registry = registry_of(settings)
        self._started = datetime.now(UTC)
        self._skipped_at = datetime.min.replace(tzinfo=UTC)  # The last time that a due refresh had nothing new.
        try:
            self._next_turn(self._started)
        except CronSimError as error:
            raise HatesiftError(f"Bad setting refresh_schedule: {error}. Give five cron fields, or never.") from error

    def run(self, stop: threading.Event, poll_seconds: float = POLL_SECONDS) -> None:
        """Until `stop` is set, which also ends a refresh under way."""
        log.info("Watching for drift alarms, with the schedule %s (UTC)", self._settings.refresh_schedule)
        while not stop.is_set():
            try:
                cause = self.cause(datetime.now(UTC))
                if cause and not self._refresh(cause, stop):
                    stop.wait(_REST_SECONDS)
            except OUTAGES as error:
                log.warning("Waiting for the database: %s", describe_outage(error))
            except (HatesiftError, OSError) as error:
                log.warning("%s", error)
            stop.wait(poll_seconds)

    def cause(self, now: datetime) -> str | None:
        """Why a refresh is due, if one is."""
        reports = self._registry.reports()
        is_on_schedule = self._is_turn_due(reports, now)
        alarm = latest_alarm(self._database)
        tries = [report for report in reports if report.alarm == alarm and report.outcome != "waiting for labels"]
        is_alarm_open = alarm is not None and all(report.outcome == "rejected" for report in tries)
        if not (is_on_schedule or is_alarm_open):
            return None

        labels = training_labels(self._database)
        if self._was_tried(reports, labels):
            self._skipped_at = now
            return None
        if is_alarm_open and _is_worth_a_try(tries, len(labels)):
            return "a drift alarm"
        return "the schedule" if is_on_schedule else None

    def _is_turn_due(self, reports: Sequence[GateReport], now: datetime) -> bool:
        """It counts from the last report, so a turn that was missed while no watcher ran is made up for."""
        last_refresh = reports[-1].when if reports else self._started
        turn = self._next_turn(max(last_refresh, self._skipped_at))
        return turn is not None and turn <= now

    def _was_tried(self, reports: Sequence[GateReport], labels: Sequence[Label]) -> bool:
        """The same model and the same labels would only give the same result again."""
        parent = self._registry.find(self._settings.model).manifest.version
        digest = labels_digest(labels)
        return any(report.parent == parent and report.labels_digest == digest for report in reports)

    @cached_property
    def _database(self) -> Engine:
        return open_database(self._settings)

    def _next_turn(self, after: datetime) -> datetime | None:
        schedule = self._settings.refresh_schedule
        return None if schedule == "never" else next(CronSim(schedule, after), None)

    def _refresh(self, cause: str, stop: threading.Event) -> bool:
        """In a process of its own, on half the cores and behind everything else, so that scoring keeps its pace."""
        log.info("Starting a refresh for %s", cause)
        command = [sys.executable, "-P", "-m", "hatesift_stream", "refresh"]
        if self._full:
            command.append("--full")
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2, env=self._environment()) as child:
            try:
                os.setpriority(os.PRIO_PROCESS, child.pid, 19)
                while child.poll() is None and not stop.is_set():
                    time.sleep(0.2)
            finally:
                child.terminate()
        if child.returncode and not stop.is_set():
            log.warning("The refresh ended with status %d. The next try is in %d s.", child.returncode, _REST_SECONDS)
        return child.returncode == 0

    def _environment(self) -> dict[str, str]:
        """The child reads its settings anew, so it is told those that may have come from flags."""
        settings = self._settings
        threads = settings.threads or max(usable_cores() // 2, 1)
        passed = settings.model_dump(include={"home", "registry", "cache_dir", "model", "device", "promotion"})
        passed["database"] = settings.database and settings.database.get_secret_value()
        passed["threads"] = threads
        variables = {f"HATESIFT_{name.upper()}": str(value) for name, value in passed.items() if value}
        return {"OMP_NUM_THREADS": str(threads), **os.environ, **variables}


def _is_worth_a_try(rejections: Sequence[GateReport], label_count: int) -> bool:
    """After each rejection, twice as many new labels must come before the next try."""
    if not rejections:
        return True
    new_labels = label_count - rejections[-1].labels_stored
    needed: int = _MORE_LABELS * 2 ** (len(rejections) - 1)
    return new_labels >= needed
