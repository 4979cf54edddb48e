"""The team's guidelines, which everyone reads and a lead writes."""

from fastapi import APIRouter, Response

from hatesift_stream.desk.visit import Lead, SignedIn, go
from hatesift_stream.review import handbook
from hatesift_stream.review.handbook import Handbook

router = APIRouter()


@router.get("/guidelines")
def read(visit: SignedIn, saved: bool = False) -> Response:
    return visit.page("guidelines", saved=saved)


@router.post("/guidelines")
def write(visit: Lead) -> Response:
    new = Handbook(**{part: visit.form.get(part, "").strip() for part in Handbook._fields})
    handbook.write(visit.engine, new, visit.actor)
    return go("/guidelines", saved=True)
