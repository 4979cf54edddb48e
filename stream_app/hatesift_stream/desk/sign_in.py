"""Signing in and out."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from hatesift_stream.desk import access
from hatesift_stream.desk.visit import Anyone, SignedIn, Visit, go

router = APIRouter()
Code = Annotated[str, Path(pattern=r"^[\w-]{1,100}$")]


@router.get("/sign-in")
def sign_in_page(visit: Anyone) -> Response:
    return go("/") if visit.moderator else visit.keep_cookie(visit.page("sign_in", problem=None))


@router.post("/sign-in")
def sign_in(visit: Anyone) -> Response:
    secret = access.sign_in(visit.engine, visit.form.get("token", ""))
    return _admit(visit, secret, "That token is wrong or was revoked.")


@router.get("/session")
def session(visit: SignedIn) -> dict[str, str]:
    """For a page that was open while its moderator signed in again in another tab."""
    return {"csrf": visit.csrf}


@router.api_route("/enter/{code}", methods=["GET", "HEAD"])
def follow_link(visit: Anyone, code: Code, again: bool = False) -> Response:
    """A chat's preview fetches a link too. So only a GET that brings back a cookie spends it, as a browser's does."""
    if visit.request.method == "GET" and not again:
        return visit.keep_cookie(go(f"/enter/{code}", again=True))
    if visit.request.method == "GET" and visit.has_cookie:
        return _enter(visit, code)
    return visit.page("sign_in", problem="This link needs a browser that accepts cookies.")


@router.post("/sign-out")
def sign_out(visit: Anyone) -> Response:
    if visit.moderator:
        access.sign_out(visit.engine, visit.secret, visit.moderator.id)
    return go("/sign-in")


def _enter(visit: Visit, code: str) -> Response:
    secret = access.enter(visit.engine, code)
    if secret is None and visit.moderator:
        return go("/")
    return _admit(visit, secret, "That link was used already or has expired.")


def _admit(visit: Visit, secret: str | None, problem: str) -> Response:
    if secret is None:
        return visit.keep_cookie(visit.page("sign_in", 403, problem=problem))
    visit.secret = secret
    return visit.keep_cookie(go("/"))
