"""Signing in and out."""

from fastapi import APIRouter, Response

from hatesift_stream.desk import access
from hatesift_stream.desk.visit import Anyone, Visit, go

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(visit: Anyone) -> Response:
    return go("/") if visit.moderator else visit.keep_cookie(visit.page("sign_in", problem=None))


@router.post("/sign-in")
def sign_in(visit: Anyone) -> Response:
    secret = access.sign_in(visit.engine, visit.form.get("token", ""))
    return _admit(visit, secret, "That token is wrong or was revoked.")


@router.get("/enter/{code}")
def enter(visit: Anyone, code: str) -> Response:
    secret = access.enter(visit.engine, code)
    if secret is None and visit.moderator:
        return go("/")
    return _admit(visit, secret, "That link was used already or has expired.")


@router.post("/sign-out")
def sign_out(visit: Anyone) -> Response:
    if visit.moderator:
        access.sign_out(visit.engine, visit.secret, visit.moderator.id)
    return go("/sign-in")


def _admit(visit: Visit, secret: str | None, problem: str) -> Response:
    if secret is None:
        return visit.keep_cookie(visit.page("sign_in", 403, problem=problem))
    visit.secret = secret
    return visit.keep_cookie(go("/"))
