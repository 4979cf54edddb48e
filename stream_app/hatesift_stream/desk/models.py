"""The operator's view: which model scores, drift, the next refresh, and the registry's versions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from hatesift_models.bundle import Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.gate_report import LEAST_NEW, GateReport
from hatesift_models.registry import Registry
from hatesift_stream.db.leases import is_leased
from hatesift_stream.desk.drift import drift_chart, explain
from hatesift_stream.desk.visit import Desk, Lead, SignedIn, Visit, go
from hatesift_stream.drift.history import latest_windows
from hatesift_stream.drift.observer import PART_POSTS, WINDOW_PARTS, posts_waiting
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.labels import count_labels_since
from hatesift_stream.review.traffic_log import recent_workers
from hatesift_stream.scoring.batcher import OverloadedError

WINDOWS = 288  # a day of them, at one every five minutes
_SHOWN = 10
_LABELS_COUNTED = 1000

router = APIRouter()


class Holdings(NamedTuple):
    """What the registry holds."""

    versions: list[Manifest]  # newest first, and the starter last
    reports: list[GateReport]  # newest first
    promotions: list[str]  # those that have not been rolled back

    @property
    def promoted(self) -> str:
        return self.promotions[-1] if self.promotions else self.versions[-1].version

    @property
    def learnt_until(self) -> float:
        """When the refresh ran that made the promoted model. A trained model has learnt none of the stored labels."""
        return next((report.when.timestamp() for report in self.reports if report.candidate == self.promoted), 0)

    def awaits_approval(self, version: str) -> bool:
        return any(report.candidate == version and report.outcome == "awaiting approval" for report in self.reports)

    def outcome_now(self, report: GateReport) -> str:
        """A report tells what the gate did. People may have approved its candidate since, or rolled it back."""
        if report.candidate == self.promoted:
            return "promoted"
        if report.candidate in self.promotions:
            return "promoted, and since replaced"
        return "promoted, and since rolled back" if report.outcome == "promoted" else report.outcome


@router.get("/models")
async def models(visit: SignedIn) -> Response:
    try:
        # The registry only says which model should score. A score says which one does.
        (score,) = await visit.desk.score(["hello"])
        scoring = score.manifest.version
    except OverloadedError:
        scoring = None
    return await run_in_threadpool(_page, visit, scoring)


@router.post("/models/promote")
def promote(visit: Lead) -> Response:
    version = visit.form.get("version", "")
    with _changing_registry(visit) as registry:
        registry.promote(version, registry.promoted())
    visit.record("promotion", version=version)
    return go("/models")


@router.post("/models/rollback")
def roll_back(visit: Lead) -> Response:
    with _changing_registry(visit) as registry:
        version = registry.rollback()
    visit.record("rollback", version=version)
    return go("/models")


def _page(visit: Visit, scoring: str | None) -> Response:
    try:
        holdings = _holdings(_registry(visit.desk))
        problem = None
    except (HatesiftError, OSError) as error:
        holdings = None
        problem = str(error)
    windows = latest_windows(visit.engine, WINDOWS)[::-1]
    return visit.page(
        "models",
        scoring=scoring,
        workers=recent_workers(visit.engine),
        settings=visit.desk.settings,
        holdings=holdings,
        registry_problem=problem,
        is_refreshing=is_leased(visit.engine, "refresh"),
        new_labels=count_labels_since(visit.engine, holdings.learnt_until, _LABELS_COUNTED) if holdings else None,
        least_labels=LEAST_NEW,
        chart=drift_chart(windows) if any(window.signals for window in windows) else None,
        alarm_slots=[slot for slot, window in enumerate(windows) if window.alarm],
        alarms=[explain(window) for window in latest_windows(visit.engine, _SHOWN, alarms_only=True)],
        waiting=_posts_waiting(visit.desk),
        window_posts=PART_POSTS * WINDOW_PARTS,
        part_posts=PART_POSTS,
    )


def _registry(desk: Desk) -> Registry:
    return Registry(desk.settings.registry_url, desk.settings.cache_dir)


def _holdings(registry: Registry) -> Holdings:
    starter, *others = registry.versions()
    reports = registry.reports()
    promotions = registry.promotions()
    made = {report.candidate: report.when.timestamp() for report in reports}

    def age(manifest: Manifest) -> tuple[str, float, int]:
        """A version begins with its day and ends in a hash, so reports and promotions give the order within a day."""
        version = manifest.version
        promotion = promotions.index(version) if version in promotions else len(promotions)
        return version[:8], made.get(version, 0), promotion

    return Holdings([*sorted(others, key=age, reverse=True), starter], reports[::-1], promotions)


@contextmanager
def _changing_registry(visit: Visit) -> Iterator[Registry]:
    """The form names the version that its page showed as promoted, so a second click cannot roll back twice."""
    try:
        registry = _registry(visit.desk)
        if _holdings(registry).promoted != visit.form.get("promoted"):
            raise ConflictError("Another version was promoted meanwhile. Reload the page.")
        yield registry
    except OSError as error:
        raise HTTPException(503, f"The registry cannot be changed from here: {error}") from error


def _posts_waiting(desk: Desk) -> int | None:
    try:
        return posts_waiting(desk.redis, desk.settings.topic_prefix)
    except RedisError:
        return None
