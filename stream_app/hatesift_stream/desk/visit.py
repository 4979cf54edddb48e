"""What every page needs: who is asking, a form that is really theirs, and the way to answer."""

import hmac
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from redis import Redis
from sqlalchemy import Engine
from starlette.datastructures import QueryParams

from hatesift_models.labels import LABELS
from hatesift_models.scorer import MAX_TEXT_CHARACTERS, Score
from hatesift_stream.actions.log import Attention, attention
from hatesift_stream.db.database import writing
from hatesift_stream.desk import access
from hatesift_stream.desk.rendering import address, render
from hatesift_stream.drift.history import has_recent_alarm
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.review import audit, handbook
from hatesift_stream.review.audit import Actor
from hatesift_stream.review.handbook import LONGEST_PRESET, Handbook
from hatesift_stream.review.moderators import Moderator, hashed
from hatesift_stream.review.verdicts import ABUSES, MAX_REASON, SEEN, Opinion
from hatesift_stream.settings import Settings

_FORM_BYTES = 12 * MAX_TEXT_CHARACTERS + 4096  # the longest text, in emoji, percent-encoded
_MOST_FIELDS = 100

ScoreTexts = Callable[[Sequence[str]], Awaitable[list[Score]]]
RowId = Annotated[int, Path(ge=0, lt=2**63)]
Number = Annotated[int | None, Query(ge=0, lt=2**63)]
Key = Annotated[str, Path(pattern="^[0-9a-f]{32}$")]


class SignInError(Exception):
    """Nobody is signed in."""


@dataclass(frozen=True)
class Desk:
    settings: Settings
    engine: Engine
    score: ScoreTexts
    redis: Redis


class Surroundings(NamedTuple):
    """What every page of a signed-in moderator may show."""

    handbook: Handbook = Handbook()
    has_drift_alarm: bool = False
    open_actions: Attention | None = None  # for a lead


@dataclass
class Visit:
    """`secret` is the cookie. Before sign-in it belongs to no session, and only ties the form to the browser."""

    request: Request
    desk: Desk
    secret: str
    form: QueryParams = field(default_factory=QueryParams)
    moderator: Moderator | None = None
    surroundings: Surroundings = field(default_factory=Surroundings)

    @classmethod
    def of(cls, request: Request) -> "Visit":
        return cls(request, request.app.state.desk, request.cookies.get(_cookie_name(request)) or access.new_secret())

    @property
    def me(self) -> Moderator:
        if self.moderator is None:
            raise SignInError
        return self.moderator

    @property
    def actor(self) -> Actor:
        """With the form's random name, so that a reload or the Back button does not do the deed again."""
        return Actor(self.me.id, self.form.get("form", "")[:64] or None)

    @property
    def engine(self) -> Engine:
        return self.desk.engine

    @property
    def csrf(self) -> str:
        return hashed(f"csrf {self.secret}")

    @property
    def has_cookie(self) -> bool:
        return _cookie_name(self.request) in self.request.cookies

    def opinion(self, row: str = "") -> Opinion | None:
        """What the form says of one of its rows, or of its only post. None if it gives no label."""
        label = self.form.get(f"label{row}") or self.form.get("label")
        if not label:
            return None
        reason = self.form.get("reason", "").strip()
        preset = self.form.get("preset", "")
        if label not in (*LABELS, SEEN) or len(reason) > MAX_REASON or len(preset) > LONGEST_PRESET:
            raise HTTPException(400, f"A verdict takes a label, and a reason of at most {MAX_REASON} characters.")
        abuse = tuple(name for name in ABUSES if name in self.form.getlist(f"abuse{row}"))
        if abuse and label == "normal":
            raise HTTPException(400, "A threat, an insult or harassment is not normal. Untick it, or choose Offensive.")
        return Opinion(label, reason or None, preset or None, abuse)

    def required_opinion(self) -> Opinion:
        opinion = self.opinion()
        if opinion is None or opinion.label == SEEN:
            raise HTTPException(400, "Choose a label.")
        return opinion

    def record(self, deed: str, **facts: object) -> None:
        """For a deed that does not write its own entry in the audit log."""
        with writing(self.engine) as connection:
            audit.record(connection, Actor(self.me.id), deed, **facts)

    def page(self, name: str, status: int = 200, **values: Any) -> HTMLResponse:
        shared = {"me": self.moderator, "csrf": self.csrf, "page": name, **self.surroundings._asdict()}
        return HTMLResponse(render(name, shared | values), status)

    def keep_cookie(self, response: Response) -> Response:
        is_https = self.request.url.scheme == "https" or str(self.desk.settings.public_url).lower().startswith("https:")
        response.set_cookie(_cookie_name(self.request), self.secret, path=access.ROOT, secure=is_https, httponly=True)
        return response


def go(path: str, **query: object) -> RedirectResponse:
    return RedirectResponse(address(path, **query), 303)


def is_from_script(request: Request) -> bool:
    """The page's script saves forms itself, so that a failure leaves the page as it is. It wants JSON back."""
    return request.headers.get("accept") == "application/json"


async def _anyone(request: Request) -> Visit:
    visit = request.state.visit = Visit.of(request)
    if request.method == "POST":
        visit.form = await _read_form(request)  # first, so that the page of any failure can give it back
    await run_in_threadpool(_recognise, visit)
    if request.method == "POST":
        # Another port on this host can set our cookie, and so knows its token. The browser tells on it.
        is_ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if not is_ours:
            visit.form = QueryParams()
        if not is_ours or not hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode()):
            raise HTTPException(403, "That form is out of date, or did not come from this desk. Reload and try again.")
    return visit


Anyone = Annotated[Visit, Depends(_anyone)]


async def _signed_in(visit: Anyone) -> Visit:
    if visit.moderator is None:
        raise SignInError
    return visit


SignedIn = Annotated[Visit, Depends(_signed_in)]


async def _lead(visit: SignedIn) -> Visit:
    if not visit.me.lead:
        raise HTTPException(403, "Only a lead can do that.")
    return visit


Lead = Annotated[Visit, Depends(_lead)]


def _recognise(visit: Visit) -> None:
    visit.moderator = access.signed_in(visit.engine, visit.secret)
    if visit.moderator and not is_from_script(visit.request):
        open_actions = attention(visit.engine) if visit.moderator.lead else None
        visit.surroundings = Surroundings(handbook.read(visit.engine), has_recent_alarm(visit.engine), open_actions)


async def _read_form(request: Request) -> QueryParams:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _FORM_BYTES or piece.count(b"&") > _MOST_FIELDS:
            raise HTTPException(413, f"That form is too large. A text may have {MAX_TEXT_CHARACTERS:,} characters.")
    fields = parse_qsl(body.decode(errors="replace"))
    return QueryParams([(name, value.replace("\0", " ").replace("\r\n", "\n")) for name, value in fields])


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two desks on one host must not sign each other out."""
    return f"hatesift_{stable_hash(request.headers.get('host'))[:8]}"
