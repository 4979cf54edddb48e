"""What a team answers with: the audit log, and the transparency report as a page, CSV and JSON."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from io import BytesIO
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import JSONResponse
from sqlalchemy import Engine

from hatesift_files.spreadsheet import TableWriter
from hatesift_stream.actions.log import count_actions
from hatesift_stream.desk.visit import Lead, Number
from hatesift_stream.events.times import DAY
from hatesift_stream.review import audit, moderators
from hatesift_stream.review.transparency import Figure, figures_between

USUAL_DAYS = 30

router = APIRouter()


@router.get("/audit")
def audit_log(
    visit: Lead, by: Number = None, deed: Annotated[str, Query(pattern="^[a-z -]{0,30}$")] = "", before: Number = None
) -> Response:
    entries = audit.entries(visit.engine, by or None, deed, before)
    people = moderators.everyone(visit.engine)
    chosen = {"by": by, "deed": deed}
    return visit.page("audit", entries=entries, has_older=len(entries) == audit.PAGE, people=people, chosen=chosen)


@router.get("/report")
def report(
    visit: Lead, first: date | None = None, last: date | None = None, form: Literal["page", "csv", "json"] = "page"
) -> Response:
    """Both days are included, and they are days in UTC."""
    today = datetime.now(UTC).date()
    last = last or today
    first = first or today - timedelta(days=USUAL_DAYS - 1)
    if last < first:
        raise HTTPException(400, "The period ends before it begins.")
    figures = _figures(visit.engine, _midnight(first), _midnight(last) + DAY)
    sections: defaultdict[str, dict[str, float | None]] = defaultdict(dict)
    for figure in figures:
        sections[figure.section][figure.name] = figure.value
    if form == "page":
        return visit.page("report", first=first, last=last, sections=dict(sections))

    headers = {"content-disposition": f'attachment; filename="report-{first}-to-{last}.{form}"'}
    if form == "json":
        return JSONResponse({"first": str(first), "last": str(last), **sections}, headers=headers)
    table = BytesIO()
    TableWriter(table, ["first", "last", *Figure._fields]).write([str(first), str(last), *each] for each in figures)
    return Response(table.getvalue(), media_type="text/csv", headers=headers)


def _figures(engine: Engine, start: float, end: float) -> list[Figure]:
    figures = figures_between(engine, start, end)
    for count in count_actions(engine, start, end):
        name = f"{count.sink}: {count.name}, {'by a rule' if count.is_automatic else 'after a verdict'}"
        outcomes = {"done": count.done, "taken back": count.taken_back, "failed": count.failed}
        figures += [Figure("actions", f"{name}, {outcome}", value) for outcome, value in outcomes.items() if value]
    return figures


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
