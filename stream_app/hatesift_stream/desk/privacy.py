"""Erasing and exporting a post or an author: first a preview, and afterwards a receipt."""

from collections.abc import Mapping

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from hatesift_stream.desk.visit import Lead, RowId, go
from hatesift_stream.review import audit, erasing
from hatesift_stream.review.erasing import ErasureRequest
from hatesift_stream.review.export import export
from hatesift_stream.sources.platforms import SOURCES

router = APIRouter()


@router.get("/privacy")
def start(visit: Lead) -> Response:
    return visit.page("privacy", asked={}, counts=None, sources=SOURCES)


@router.post("/privacy")
def preview(visit: Lead) -> Response:
    """By POST, so that the name of someone who is about to be erased stays out of logs and the browser's history."""
    counts = erasing.preview(visit.engine, _request(visit.form))
    return visit.page("privacy", asked=visit.form, counts=counts, sources=SOURCES, out_of_reach=erasing.OUT_OF_REACH)


@router.post("/privacy/erase")
def erase(visit: Lead) -> Response:
    receipt = erasing.erase_everywhere(visit.desk.settings, _request(visit.form), visit.actor, visit.desk.redis)
    if receipt.number is None:
        raise HTTPException(503, f"The database was not erased: {receipt.outcomes[0].message}")
    return go(f"/receipts/{receipt.number}")


@router.post("/privacy/export")
def download(visit: Lead) -> Response:
    data = export(visit.engine, _request(visit.form), audit.Actor(visit.me.id))
    return JSONResponse(data, headers={"content-disposition": f'attachment; filename="export-{data["receipt"]}.json"'})


@router.get("/receipts/{number}")
def receipt(visit: Lead, number: RowId) -> Response:
    entry = audit.entry(visit.engine, number)
    if entry is None or entry.deed != "erasure":
        raise HTTPException(404, "There is no such receipt.")
    return visit.page("receipt", entry=entry, out_of_reach=erasing.OUT_OF_REACH)


def _request(form: Mapping[str, str]) -> ErasureRequest:
    name = form.get("name", "").strip()
    if not name:
        raise HTTPException(400, "Give the id of a post or an author.")
    source = form.get("source") or None
    return ErasureRequest([], [name], source) if form.get("what") == "author" else ErasureRequest([name], [], source)
