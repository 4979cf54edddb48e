"""What was done on the platforms, and what a lead does about the actions that need a person."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from hatesift_stream.actions import ledger, limit, log
from hatesift_stream.desk.visit import Lead, RowId, go

router = APIRouter()


@router.get("/actions")
def actions(
    visit: Lead, everything: bool = False, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Response:
    """For leads only, since an action gives away its verdict, and second reviews are blind."""
    found = log.latest_actions(visit.engine, only_open=not everything, before=before)
    return visit.page(
        "actions",
        actions=found,
        everything=everything,
        has_older=len(found) == log.PAGE,
        is_dry_run=visit.desk.settings.actions_dry_run,
    )


@router.post("/actions/{action}/retry")
def retry(visit: Lead, action: RowId) -> Response:
    ledger.retry(visit.engine, [action], visit.actor)
    return go("/actions")


@router.post("/actions/{action}/settle")
def settle(visit: Lead, action: RowId) -> Response:
    ledger.settle(visit.engine, [action], visit.actor)
    return go("/actions")


@router.post("/actions/{action}/undo")
def undo(visit: Lead, action: RowId) -> Response:
    ledger.take_back(visit.engine, [action], actor=visit.actor)
    return go("/actions", everything=True)


@router.post("/actions/resume")
def resume(visit: Lead) -> Response:
    limit.resume(visit.engine, send_held=visit.form.get("held") == "send", actor=visit.actor)
    return go("/actions")
