"""What a lead does about people, and everyone's own token."""

import time

from fastapi import APIRouter, HTTPException, Response

from hatesift_stream.desk import access
from hatesift_stream.desk.visit import Lead, SignedIn, Visit, go
from hatesift_stream.events.times import DAY
from hatesift_stream.review import figures, moderators

RECORD_DAYS = 30

router = APIRouter()


@router.get("/team")
def team(visit: Lead) -> Response:
    return _team_page(visit, None)


@router.post("/team")
def add(visit: Lead) -> Response:
    name = visit.form.get("name", "").strip()
    token = moderators.add(visit.engine, name, "lead" in visit.form, visit.actor)
    return _team_page(visit, (name, token))


@router.post("/team/token")
def replace_token(visit: Lead) -> Response:
    name = _someone_else(visit, "Your own token is replaced on your own page.")
    return _team_page(visit, (name, moderators.replace_token(visit.engine, name, visit.actor)))


@router.post("/team/revoke")
def revoke(visit: Lead) -> Response:
    moderators.revoke(visit.engine, _someone_else(visit, "You cannot revoke yourself."), visit.actor)
    return go("/team")


@router.post("/team/role")
def set_role(visit: Lead) -> Response:
    name = _someone_else(visit, "You cannot change your own role.")
    moderators.set_lead(visit.engine, name, "lead" in visit.form, visit.actor)
    return go("/team")


@router.post("/team/training")
def set_training(visit: Lead) -> Response:
    moderators.set_training(visit.engine, visit.form.get("name", ""), "trains" in visit.form, visit.actor)
    return go("/team")


@router.get("/me")
def own_page(visit: SignedIn) -> Response:
    return visit.page("me", token=None)


@router.post("/me")
def replace_own_token(visit: SignedIn) -> Response:
    """That ends all their sessions, so this browser signs in afresh."""
    token = moderators.replace_token(visit.engine, visit.me.name, visit.actor)
    visit.secret = access.sign_in(visit.engine, token) or visit.secret
    visit.moderator = visit.me._replace(has_token=True)
    return visit.keep_cookie(visit.page("me", token=token))


def _someone_else(visit: Visit, refusal: str) -> str:
    """So that the last lead cannot lock the team out."""
    name = visit.form.get("name", "")
    if moderators.named(visit.engine, name).id == visit.me.id:
        raise HTTPException(400, refusal)
    return name


def _team_page(visit: Visit, new_token: tuple[str, str] | None) -> Response:
    people = moderators.everyone(visit.engine)
    records = figures.records(visit.engine, time.time() - RECORD_DAYS * DAY)
    return visit.page("team", people=people, records=records, days=RECORD_DAYS, new_token=new_token)
