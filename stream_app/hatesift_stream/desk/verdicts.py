"""The list of verdicts, and a lead's rulings on them."""

from fastapi import APIRouter, Response

from hatesift_stream.desk.visit import Lead, Number, RowId, SignedIn, go
from hatesift_stream.review import history, moderators, verdicts

router = APIRouter()


@router.get("/verdicts")
def listed(visit: SignedIn, by: Number = None, disputed: bool = False, before: Number = None) -> Response:
    """A moderator sees only their own, so that second reviews stay blind."""
    if not visit.me.lead:
        by = visit.me.id
        disputed = False
    found = history.listed(visit.engine, by, disputed, before)
    return visit.page(
        "verdicts",
        listed=found,
        chosen={"by": by, "disputed": disputed},
        has_older=len(found) == history.PAGE,
        names={each.id: each.name for each in moderators.everyone(visit.engine)},
    )


@router.post("/verdicts/{verdict}/overturn")
def rule(visit: Lead, verdict: RowId) -> Response:
    is_appeal = "appeal" in visit.form
    with_copies = "copies" in visit.form
    post_key = verdicts.overturn(visit.engine, visit.me, verdict, visit.required_opinion(), is_appeal, with_copies)
    return go(f"/posts/{post_key}", ruled=True) if post_key else go("/verdicts")
