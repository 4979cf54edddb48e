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
    return _admit(visit, secret) if secret else _refuse(visit, "That token is wrong or was revoked.")


@router.get("/session")
def session(visit: SignedIn) -> dict[str, str]:
    """For a page that was open while its moderator signed in again in another tab."""
    return {"csrf": visit.csrf}


@router.api_route("/enter/{code}", methods=["GET", "HEAD"])
def link_page(visit: Anyone, code: Code) -> Response:
    """A chat's preview fetches a link too, and may keep cookies. So only the button on this page spends it."""
    owner = access.signed_in(visit.engine, code, by_link=True)
    if owner is None:
        return _refuse_link(visit)
    return visit.keep_cookie(visit.page("enter", code=code, owner=owner.name))


@router.post("/enter/{code}")
def enter(visit: Anyone, code: Code) -> Response:
    secret = access.enter(visit.engine, code)
    return _admit(visit, secret) if secret else _refuse_link(visit)


@router.post("/sign-out")
def sign_out(visit: Anyone) -> Response:
    if visit.moderator:
        access.sign_out(visit.engine, visit.secret, visit.moderator.id)
    return go("/sign-in")


def _admit(visit: Visit, secret: str) -> Response:
    visit.secret = secret
    return visit.keep_cookie(go("/"))


def _refuse_link(visit: Visit) -> Response:
    return go("/") if visit.moderator else _refuse(visit, "That link was used already or has expired.")


def _refuse(visit: Visit, problem: str) -> Response:
    return visit.keep_cookie(visit.page("sign_in", 403, problem=problem))
