"""The queue, and the ways from it to an item. The filters travel in the address."""

import time
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from hatesift_models.labels import TARGETS
from hatesift_stream.desk.visit import Number, RowId, SignedIn, Visit, go
from hatesift_stream.review import budget, history, reviewing, traffic_log, verdicts
from hatesift_stream.review.items import View

UNDO_OFFERED_SECONDS = 3600  # after that, the page of verdicts still offers it

router = APIRouter()
Word = Annotated[str, Query(pattern="^[a-z]{0,20}$")]
PageNumber = Annotated[int, Query(ge=0, le=reviewing.COUNT_LIMIT // reviewing.PAGE)]


async def _view(request: Request, kind: Word = "", target: Word = "", lang: Word = "") -> View:
    view = View(kind, target, lang)
    request.state.view = view._asdict()  # so that the page of a failure leads back to the same filters
    return view


Filters = Annotated[View, Depends(_view)]


@router.get("/")
def queue(visit: SignedIn, view: Filters, page: PageNumber = 0, skipped: Number = None) -> Response:
    waiting = reviewing.waiting(visit.engine, visit.me, view, page)
    return visit.page(
        "queue",
        waiting=waiting,
        total=shown_total(waiting),
        number=page,
        has_more=(page + 1) * reviewing.PAGE < min(waiting.total, reviewing.COUNT_LIMIT),
        left_out=left_out(visit),
        targets=TARGETS,
        languages=reviewing.seen_languages(visit.engine),
        view=view._asdict(),
        skipped=skipped,
        undoable=undoable(visit),
    )


@router.post("/next")
def next_item(visit: SignedIn, view: Filters) -> Response:
    return onward(visit, _chosen(visit, view))


@router.post("/filter")
def apply_filters(visit: SignedIn, view: Filters) -> Response:
    return go("/", **_chosen(visit, view)._asdict())


@router.post("/undo")
def undo(visit: SignedIn, view: Filters) -> Response:
    item = verdicts.undo(visit.engine, visit.me, visit.form.get("action", ""))
    return go(f"/items/{item}" if item else "/", **view._asdict())


@router.post("/unskip")
def unskip_all(visit: SignedIn, view: Filters) -> Response:
    reviewing.unskip(visit.engine, visit.me)
    return go("/", **view._asdict())


@router.post("/items/{item}/open")
def claim(visit: SignedIn, view: Filters, item: RowId) -> Response:
    reviewing.claim(visit.engine, visit.me, item)
    reviewing.unskip(visit.engine, visit.me, item)
    return go(f"/items/{item}", **view._asdict())


def onward(visit: Visit, view: View, skipped: int | None = None) -> Response:
    item = reviewing.claim_next(visit.engine, visit.me, view)
    return go(f"/items/{item}" if item else "/", **view._asdict(), skipped=skipped)


def undoable(visit: Visit) -> tuple[history.PastVerdict, int] | None:
    return history.last_undoable(visit.engine, visit.me.id, time.time() - UNDO_OFFERED_SECONDS)


def shown_total(waiting: reviewing.Waiting) -> str:
    return f"{reviewing.COUNT_LIMIT:,}+" if waiting.total > reviewing.COUNT_LIMIT else f"{waiting.total:,}"


def left_out(visit: Visit) -> int:
    """The posts of the last day that the budget kept from moderators, by its cap or by raising the threshold."""
    passed = sum(period.counts["over_budget"] for period in traffic_log.read_traffic(visit.engine, hours=24))
    return passed + budget.left_out(visit.engine)


def _chosen(visit: Visit, view: View) -> View:
    """The filters as the form has them, whether or not they were applied first."""
    return View(*(visit.form.get(name, value) for name, value in view._asdict().items()))
