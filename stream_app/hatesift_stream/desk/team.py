"""The record of verdicts, and what a lead does about people."""

import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from hatesift_stream.desk.visit import Lead, RowId, SignedIn, Visit, go
from hatesift_stream.events.times import DAY
from hatesift_stream.review import figures, moderators, verdicts

RECORD_DAYS = 30

router = APIRouter()
Number = Annotated[int | None, Query(ge=0, lt=2**63)]


@router.get("/verdicts")
def history(visit: SignedIn, by: Number = None, disputed: bool = False, before: Number = None) -> Response:
    """A moderator sees only their own, so that second reviews stay blind."""
    by, disputed = (by, disputed) if visit.me.lead else (visit.me.id, False)
    rulings = figures.history(visit.engine, by, disputed, before)
    return visit.page(
        "verdicts",
        rulings=rulings,
        chosen={"by": by, "disputed": disputed},
        before=before,
        has_older=len(rulings) == figures.HISTORY_PAGE,
        names={each.id: each.name for each in moderators.everyone(visit.engine)},
    )


@router.post("/verdicts/{verdict}/overturn")
def overturn(visit: Lead, verdict: RowId, by: Number = None, disputed: bool = False, before: Number = None) -> Response:
    verdicts.overturn(visit.engine, visit.me, verdict, *visit.verdict())
    return go("/verdicts", by=by, disputed=disputed, before=before)


@router.get("/team")
def team(visit: Lead) -> Response:
    return _team_page(visit, None)


@router.post("/team")
def add(visit: Lead) -> Response:
    name = visit.form.get("name", "").strip()
    return _team_page(visit, (name, moderators.add(visit.engine, name, lead="lead" in visit.form)))


@router.post("/team/revoke")
def revoke(visit: Lead) -> Response:
    if (name := visit.form.get("name", "")) == visit.me.name:
        raise HTTPException(400, "You cannot revoke yourself.")
    moderators.revoke(visit.engine, name)
    return go("/team")


@router.post("/team/training")
def training(visit: Lead) -> Response:
    moderators.set_training(visit.engine, visit.form.get("name", ""), "trains" in visit.form)
    return go("/team")


def _team_page(visit: Visit, added: tuple[str, str] | None) -> Response:
    records = figures.records(visit.engine, time.time() - RECORD_DAYS * DAY)
    return visit.page("team", people=moderators.everyone(visit.engine), records=records, days=RECORD_DAYS, added=added)
