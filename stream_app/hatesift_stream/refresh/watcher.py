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
from hatesift_models.registry import Registry
from hatesift_stream.db.database import OUTAGES, describe_outage, open_database
from hatesift_stream.drift.history import latest_alarm
from hatesift_stream.review.labels import Label, training_labels
from hatesift_stream.settings import Settings

POLL_SECONDS = 15.0
_REST_SECONDS = 300  # after a refresh that failed, or found another running
_MORE_LABELS = 50  # before an alarm gets its second try. Each rejection doubles it

log = logging.getLogger(__name__)


def digest(labels: Sequence[Label]) -> str:
    rows = sorted((label.text, label.label, *sorted(label.attributes.items())) for label in labels)
    return hashlib.sha256(orjson.dumps(rows)).hexdigest()[:16]


class Watcher:
    def __init__(self, settings: Settings, full: bool = False) -> None:
        self._settings, self._full = settings, full
        self._registry = Registry(settings.registry_url, settings.cache_dir)
        self._started, self._attended = datetime.now(UTC), datetime.min.replace(tzinfo=UTC)
        try:
            self._next_turn(self._started)
        except CronSimError as error:
            raise HatesiftError(f"Bad setting refresh_schedule: {error}. Give five cron fields, or never.") from error

    def run(self, stop: threading.Event, poll_seconds: float = POLL_SECONDS) -> None:
        """Until `stop` is set, which also ends a refresh under way."""
        log.info("Watching for drift alarms, with the schedule %s (UTC)", self._settings.refresh_schedule)
        while not stop.is_set():
            try:
                if (cause := self.cause(datetime.now(UTC))) and not self._refresh(cause, stop):
                    stop.wait(_REST_SECONDS)
            except OUTAGES as error:
                log.warning("Waiting for the database: %s", describe_outage(error))
            except (HatesiftError, OSError) as error:
                log.warning("%s", error)
            stop.wait(poll_seconds)

    def cause(self, now: datetime) -> str | None:
        """Why a refresh is due, if one is."""
        reports, alarm = self._registry.reports(), latest_alarm(self._database)
        # A turn that was missed while no watcher ran is made up for.
        turn = self._next_turn(max(reports[-1].when if reports else self._started, self._attended))
        on_schedule = turn is not None and turn <= now
        answers = [report for report in reports if report.alarm == alarm and report.outcome != "waiting for labels"]
        is_alarmed = alarm is not None and all(report.outcome == "rejected" for report in answers)
        if not (on_schedule or is_alarmed):
            return None

        labels = training_labels(self._database)
        inputs = self._registry.find(self._settings.model).manifest.version, digest(labels)
        if any((report.parent, report.labels_digest) == inputs for report in reports):
            self._attended = now
            return None
        if is_alarmed and _is_worth_a_try(answers, len(labels)):
            return "a drift alarm"
        return "the schedule" if on_schedule else None

    @cached_property
    def _database(self) -> Engine:
        return open_database(self._settings)

    def _next_turn(self, after: datetime) -> datetime | None:
        schedule = self._settings.refresh_schedule
        return None if schedule == "never" else next(CronSim(schedule, after), None)

    def _refresh(self, cause: str, stop: threading.Event) -> bool:
        """In a process of its own, on half the cores and behind everything else, so that scoring keeps its pace."""
        log.info("Starting a refresh for %s", cause)
        command = [sys.executable, "-P", "-m", "hatesift_stream", "refresh", *(["--full"] if self._full else [])]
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
        settings = self._settings
        passed = settings.model_dump(include={"home", "registry", "cache_dir", "model", "device", "promotion"})
        passed["database"] = settings.database and settings.database.get_secret_value()
        passed["threads"] = threads = settings.threads or max(usable_cores() // 2, 1)
        own = {f"HATESIFT_{name.upper()}": str(value) for name, value in passed.items() if value}
        return {"OMP_NUM_THREADS": str(threads), **os.environ, **own}


def _is_worth_a_try(rejections: Sequence[GateReport], labels: int) -> bool:
    return not rejections or labels >= rejections[-1].labels_stored + (_MORE_LABELS << len(rejections) - 1)
