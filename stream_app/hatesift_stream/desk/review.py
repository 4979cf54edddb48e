"""The queue, and an item with its verdict. The filters travel in the address."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from hatesift_models.labels import LABELS, TARGETS
from hatesift_stream.desk.visit import RowId, SignedIn, Visit, go
from hatesift_stream.desk.words import Piece, highlight
from hatesift_stream.review import reviewing, verdicts
from hatesift_stream.review.items import View

router = APIRouter()
Word = Annotated[str, Query(pattern="^[a-z]{0,20}$")]


async def _view(request: Request, kind: Word = "", target: Word = "", lang: Word = "") -> View:
    view = View(kind, target, lang)
    request.state.view = view._asdict()
    return view


async def _last(done: Word = "", action: Annotated[str, Query(pattern="^[0-9a-f]{0,32}$")] = "") -> dict[str, str]:
    """What was just done, for the offer to undo it. The action of a skip is the item's id."""
    is_known = action.isdigit() if done == "skip" else done in (*LABELS, verdicts.SEEN)
    return {"done": done, "action": action} if is_known else {}


Filters = Annotated[View, Depends(_view)]
Last = Annotated[dict[str, str], Depends(_last)]


@router.get("/")
def queue(visit: SignedIn, view: Filters, last: Last) -> Response:
    entries, total = reviewing.waiting(visit.engine, visit.me.id, view)
    return visit.page(
        "queue",
        entries=entries,
        total=f"{reviewing.COUNT_LIMIT:,}+" if total > reviewing.COUNT_LIMIT else f"{total:,}",
        targets=TARGETS,
        languages=reviewing.seen_languages(visit.engine),
        view=view._asdict(),
        last=last,
    )


@router.post("/next")
def next_item(visit: SignedIn, view: Filters) -> Response:
    return _onward(visit, view)


@router.post("/leave")
def leave(visit: SignedIn, view: Filters) -> Response:
    reviewing.release(visit.engine, visit.me.id)
    return go("/", **view._asdict())


@router.post("/items/{item}/open")
def claim(visit: SignedIn, view: Filters, item: RowId) -> Response:
    reviewing.claim(visit.engine, visit.me.id, item)
    return go(f"/items/{item}", **view._asdict())


@router.get("/items/{item}")
def show(visit: SignedIn, view: Filters, last: Last, item: RowId) -> Response:
    found = reviewing.open_item(visit.engine, visit.me.id, item)
    earlier = reviewing.posts_named(visit.engine, found.texts[0].alert)
    return visit.page("item", item=found, earlier=earlier, view=view._asdict(), last=last)


@router.get("/items/{item}/words/{text}")
async def words(visit: SignedIn, item: RowId, text: str) -> list[Piece]:
    found = await run_in_threadpool(reviewing.open_item, visit.engine, visit.me.id, item)
    for copies in found.texts:
        if copies.key == text and copies.alert.text:
            return await highlight(copies.alert.text, visit.desk.score, copies.alert.cause)
    raise HTTPException(404, "That text is not in this item.")


@router.post("/items/{item}/verdict")
def judge(visit: SignedIn, view: Filters, item: RowId) -> Response:
    label, reason = visit.verdict(verdicts.SEEN)
    if not (texts := visit.form.getlist("text")[: reviewing.TEXTS_AT_ONCE]):
        raise HTTPException(400, "Tick at least one text.")
    action = verdicts.judge(visit.engine, visit.me, item, texts, label, reason, visit.desk.settings.second_review)
    return _onward(visit, view, done=label, action=action)


@router.post("/items/{item}/skip")
def skip(visit: SignedIn, view: Filters, item: RowId) -> Response:
    reviewing.skip(visit.engine, visit.me.id, item)
    return _onward(visit, view, done="skip", action=str(item))


@router.post("/undo")
def undo(visit: SignedIn, view: Filters) -> Response:
    item = verdicts.undo(visit.engine, visit.me, visit.form.get("action", ""))
    return go(f"/items/{item}" if item else "/", **view._asdict())


def _onward(visit: Visit, view: View, **last: str) -> Response:
    item = reviewing.claim_next(visit.engine, visit.me.id, view)
    return go(f"/items/{item}" if item else "/", **view._asdict(), **last)
