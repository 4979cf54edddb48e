"""What every page needs: who is asking, a form that is really theirs, and the way to answer."""

import hmac
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from redis import Redis
from sqlalchemy import Engine
from starlette.datastructures import QueryParams

from hatesift_models.labels import LABELS
from hatesift_models.scorer import MAX_TEXT_CHARACTERS, Score
from hatesift_stream.actions.log import Attention, attention
from hatesift_stream.desk import access
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.review.links import web_link
from hatesift_stream.review.moderators import Moderator, hashed
from hatesift_stream.review.verdicts import MAX_REASON
from hatesift_stream.settings import Settings

KIND_TITLES = {
    "threat": "Likely threat",
    "confident": "Likely hate",
    "uncertain": "Uncertain",
    "disagreement": "Models disagree",
    "repeated": "Repeat author",
    "sample": "Random sample",
    "language": "Other language",
    "drift": "Drift",
    "report": "Reported",
    "rule": "By a rule",
}
ATTRIBUTE_TITLES = {
    "threat": "Threatening",
    "insult": "Insulting",
    "sexual_explicit": "Sexually explicit",
    "profanity": "Profane",
    "toxicity": "Toxic",
    "severe_toxicity": "Severely toxic",
}
_FORM_BYTES = 12 * MAX_TEXT_CHARACTERS + 4096  # the longest text, in emoji, percent-encoded

ScoreTexts = Callable[[Sequence[str]], Awaitable[list[Score]]]
RowId = Annotated[int, Path(ge=0, lt=2**63)]


class SignInError(Exception):
    """Nobody is signed in."""


@dataclass(frozen=True)
class Desk:
    settings: Settings
    engine: Engine
    score: ScoreTexts
    redis: Redis


@dataclass
class Visit:
    """`secret` is the cookie. Before sign-in it belongs to no session, and only ties the form to the browser."""

    request: Request
    desk: Desk
    secret: str
    form: QueryParams = field(default_factory=QueryParams)
    moderator: Moderator | None = None
    open_actions: Attention | None = None  # for a lead

    @classmethod
    def of(cls, request: Request) -> "Visit":
        return cls(request, request.app.state.desk, request.cookies.get(_cookie_name(request)) or access.new_secret())

    @property
    def me(self) -> Moderator:
        if self.moderator is None:
            raise SignInError
        return self.moderator

    @property
    def engine(self) -> Engine:
        return self.desk.engine

    @property
    def csrf(self) -> str:
        return hashed(f"csrf {self.secret}")

    def verdict(self, *more_labels: str) -> tuple[str, str | None]:
        """The form's label and reason."""
        label, reason = self.form.get("label", ""), self.form.get("reason", "").strip()
        if label not in (*LABELS, *more_labels) or len(reason) > MAX_REASON:
            raise HTTPException(400, f"A verdict takes a label, and a reason of at most {MAX_REASON} characters.")
        return label, reason or None

    def page(self, name: str, status: int = 200, **values: Any) -> HTMLResponse:
        shared = {"me": self.moderator, "csrf": self.csrf, "page": name, "open_actions": self.open_actions}
        return HTMLResponse(_TEMPLATES.get_template(f"{name}.html").render(shared | values), status)

    def keep_cookie(self, response: Response) -> Response:
        is_https = self.request.url.scheme == "https" or str(self.desk.settings.public_url).lower().startswith("https:")
        response.set_cookie(_cookie_name(self.request), self.secret, path=access.ROOT, secure=is_https, httponly=True)
        return response


def address(path: str, **query: object) -> str:
    wanted = urlencode({name: value for name, value in query.items() if value})
    return f"{access.ROOT}{path}?{wanted}" if wanted else f"{access.ROOT}{path}"


def go(path: str, **query: object) -> RedirectResponse:
    return RedirectResponse(address(path, **query), 303)


async def _anyone(request: Request) -> Visit:
    visit = request.state.visit = Visit.of(request)
    visit.moderator = await run_in_threadpool(access.signed_in, visit.engine, visit.secret)
    if request.method == "POST":
        visit.form = await _read_form(request)
        # Another port on this host can set our cookie, and so knows its token. The browser tells on it.
        is_ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if not is_ours or not hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode()):
            raise HTTPException(403, "That form is out of date, or did not come from this desk. Reload and try again.")
    return visit


Anyone = Annotated[Visit, Depends(_anyone)]


async def _signed_in(visit: Anyone) -> Visit:
    if visit.moderator is None:
        raise SignInError
    if visit.moderator.lead and visit.request.method == "GET":
        visit.open_actions = await run_in_threadpool(attention, visit.engine)
    return visit


SignedIn = Annotated[Visit, Depends(_signed_in)]


async def _lead(visit: SignedIn) -> Visit:
    if not visit.me.lead:
        raise HTTPException(403, "Only a lead can do that.")
    return visit


Lead = Annotated[Visit, Depends(_lead)]


async def _read_form(request: Request) -> QueryParams:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _FORM_BYTES or piece.count(b"&") > 100:
            raise HTTPException(413, "That form is too large.")
    return QueryParams([(name, value.replace("\0", " ")) for name, value in parse_qsl(body.decode(errors="replace"))])


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two desks on one host must not sign each other out."""
    return f"hatesift_{stable_hash(request.headers.get('host'))[:8]}"


def _age(seconds: float) -> str:
    passed = time.time() - seconds
    units = (("d", 86_400), ("h", 3600), ("min", 60))
    return next((f"{passed // size:.0f} {unit} ago" for unit, size in units if passed >= size), "just now")


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.2g}%" if 0 < share < 0.095 else f"{share:.0%}"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals |= {"address": address, "KINDS": KIND_TITLES, "LABELS": LABELS, "MAX_REASON": MAX_REASON}
_TEMPLATES.globals["ATTRIBUTES"] = ATTRIBUTE_TITLES
_TEMPLATES.filters |= {
    "age": _age,
    "percent": _percent,
    "web_link": web_link,
    "number": "{:,.0f}".format,
    "moment": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC",
}
