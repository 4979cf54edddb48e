"""An open item: its posts with their context, the verdicts on them, and bulk steps."""

import re
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool

from hatesift_stream.desk.queue import Filters, onward, undoable
from hatesift_stream.desk.visit import Key, Number, RowId, SignedIn, Visit, go
from hatesift_stream.desk.wording import CHANGES
from hatesift_stream.desk.words import Piece, highlight
from hatesift_stream.review import opening, reviewing, verdicts
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.items import View
from hatesift_stream.review.opening import Extent

router = APIRouter()
_EXTENT = re.compile(r"([0-9]{1,9})-([0-9]{1,18})")


@router.get("/items/{item}")
def show(visit: SignedIn, view: Filters, item: RowId, skipped: Number = None) -> Response:
    found = opening.open_item(visit.engine, visit.me, item)
    return visit.page("item", item=found, view=view._asdict(), skipped=skipped, undoable=undoable(visit))


@router.get("/items/{item}/words/{event}")
async def words(visit: SignedIn, item: RowId, event: Key) -> list[Piece]:
    alert = await run_in_threadpool(opening.alert_in, visit.engine, item, event)
    if alert is None or alert.text is None:
        raise HTTPException(404, "That post is not in this item.")
    return await highlight(alert.text, visit.desk.score, alert.cause)


@router.post("/items/{item}/watch")
def watch(visit: SignedIn, item: RowId) -> dict[str, Any]:
    """An open page asks every few seconds what has changed. It keeps the hold while its moderator is at work."""
    changes = opening.changes(visit.engine, item, _shown_events(visit))
    notices = {event: {"change": change, "message": CHANGES[change]} for event, change in changes.items()}
    try:
        if "active" in visit.form:
            reviewing.claim(visit.engine, visit.me, item)
        else:
            reviewing.check(visit.engine, visit.me, item)
    except ConflictError as error:
        return {"problem": str(error), "posts": notices}
    return {"problem": None, "posts": notices}


@router.post("/items/{item}/verdict")
def judge(visit: SignedIn, view: Filters, item: RowId) -> Response:
    opinions = {event: visit.opinion(f"-{event}") for event in _shown_events(visit)}
    if not any(opinions.values()):
        raise HTTPException(400, "Choose a label for at least one post.")
    more_copies = _extent(visit.form["copies"]) if "copies" in visit.form else None
    verdicts.judge(visit.engine, visit.me, item, opinions, more_copies, visit.desk.settings.second_review)
    return _rest_or_next(visit, view, item)


@router.get("/items/{item}/bulk")
def bulk_page(visit: SignedIn, view: Filters, item: RowId) -> Response:
    return visit.page("bulk", item=item, portions=opening.portions(visit.engine, visit.me, item), view=view._asdict())


@router.post("/items/{item}/bulk")
def bulk_step(visit: SignedIn, view: Filters, item: RowId) -> Response:
    extent = _extent(visit.form.get("extent", ""))
    verdicts.judge_unread(visit.engine, visit.me, item, visit.form.get("kind", ""), extent, visit.required_opinion())
    return _rest_or_next(visit, view, item)


@router.post("/items/{item}/skip")
def skip(visit: SignedIn, view: Filters, item: RowId) -> Response:
    reviewing.skip(visit.engine, visit.me, item)
    return onward(visit, view, skipped=item)


@router.post("/items/{item}/hand-over")
def hand_over(visit: SignedIn, view: Filters, item: RowId) -> Response:
    note = visit.form.get("reason", "").strip()
    if not 0 < len(note) <= verdicts.MAX_REASON:
        raise HTTPException(400, f"Write a note for the lead in the reason's box, in {verdicts.MAX_REASON} characters.")
    reviewing.hand_over(visit.engine, visit.me, item, note, _shown_events(visit))
    if visit.me.lead:  # who would else be offered it again at once
        reviewing.skip(visit.engine, visit.me, item)
    return onward(visit, view)


@router.post("/items/{item}/leave")
def leave(visit: SignedIn, view: Filters, item: RowId) -> Response:
    reviewing.release(visit.engine, visit.me, item)
    return go("/", **view._asdict())


def _rest_or_next(visit: Visit, view: View, item: int) -> Response:
    """A moderator stays with an item until its last post is judged, whatever else has come meanwhile."""
    try:
        reviewing.claim(visit.engine, visit.me, item)
    except ConflictError:
        return onward(visit, view)
    return go(f"/items/{item}", **view._asdict())


def _shown_events(visit: Visit) -> list[str]:
    return list(dict.fromkeys(visit.form.getlist("post")))[: opening.ROWS]


def _extent(text: str) -> Extent:
    numbers = _EXTENT.fullmatch(text)
    if numbers is None:
        raise HTTPException(400, "That form does not say which posts it covers.")
    return Extent(size=int(numbers[1]), last_post=int(numbers[2]))
