"""The feed and the model's record as charts, and a box to try any text."""

import time
from collections import Counter
from datetime import UTC, datetime

from fastapi import APIRouter, HTTPException, Response
from redis import RedisError

from hatesift_models.labels import LABELS
from hatesift_models.scorer import MAX_TEXT_CHARACTERS, Score
from hatesift_stream.desk.charts import Chart, Series, percent
from hatesift_stream.desk.visit import ATTRIBUTE_TITLES, SignedIn
from hatesift_stream.desk.words import highlight
from hatesift_stream.events.times import DAY
from hatesift_stream.review import figures
from hatesift_stream.review.tally import PERIOD_SECONDS, Period, read_tally

HOURS = 24
DAYS = 14
_FEWEST_PERIODS = 12

router = APIRouter()


@router.get("/overview")
def overview(visit: SignedIn) -> Response:
    try:
        periods = read_tally(visit.desk.redis, visit.desk.settings.topic_prefix, HOURS)
    except RedisError:
        periods = None
    since = (time.time() // DAY - DAYS + 1) * DAY
    by_day = figures.agreement_by_day(visit.engine, since)
    days = [f"{datetime.fromtimestamp(since + n * DAY, UTC):%d %b}" for n in range(DAYS)]
    agreement = Series("agreement", "accent", [by_day.get(n, figures.Share()).value for n in range(DAYS)])
    return visit.page(
        "overview",
        redis_is_down=periods is None,
        totals=sum((Counter(period.labels) for period in periods or ()), Counter[str]()),
        threats=sum(period.threats for period in periods or ()),
        charts=[*_feed_charts(periods or []), Chart("Agreement with the model", days, [agreement], percent, bars=True)],
        agreement=figures.Share(*map(sum, zip(*by_day.values(), strict=True))),
        missed=figures.missed(visit.engine, since),
        hours=HOURS,
        days=DAYS,
    )


@router.get("/try")
def try_page(visit: SignedIn) -> Response:
    return visit.page("try", text="", score=None, limit=MAX_TEXT_CHARACTERS)


@router.post("/try")
async def try_text(visit: SignedIn) -> Response:
    text = visit.form.get("text", "").replace("\r\n", "\n")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise HTTPException(413, f"A text may have {MAX_TEXT_CHARACTERS:,} characters.")
    (score,) = await visit.desk.score([text])
    found = [name for name in ATTRIBUTE_TITLES if score.has(name)]
    cause = _cause(score, found)
    pieces = await highlight(text, visit.desk.score, cause) if score.scores else []
    return visit.page("try", text=text, score=score, found=found, cause=cause, pieces=pieces, limit=MAX_TEXT_CHARACTERS)


def _cause(score: Score, found: list[str]) -> str:
    """The score to mark words for: a threat before hate, and hate before the first of the other attributes."""
    if "threat" in found:
        return "threat"
    return found[0] if found and score.label != "hate" else "hate"


def _feed_charts(periods: list[Period]) -> list[Chart]:
    """From the first period with traffic until now, so that a feed that has stopped shows as a gap."""
    known = {
        int(period.start.timestamp()) // PERIOD_SECONDS: period for period in periods if any(period.labels.values())
    }
    if not known:
        return []
    last = max(int(time.time()) // PERIOD_SECONDS, *known)
    numbers = range(min(last + 1 - _FEWEST_PERIODS, *known), last + 1)
    slots = [f"{datetime.fromtimestamp(n * PERIOD_SECONDS, UTC):%H:%M}" for n in numbers]
    row = [known.get(n) for n in numbers]

    def counts(label: str) -> Series:
        return Series(label, label, [each.labels.get(label, 0) if each else None for each in row])

    def shares(label: str) -> Series:
        return Series(label, label, [e.labels.get(label, 0) / sum(e.labels.values()) if e else None for e in row])

    lag = Series("lag", "accent", [each.lag_seconds if each else None for each in row])
    return [
        Chart("Posts per ten minutes", slots, [*map(counts, (*LABELS, "unscored"))], bars=True, least_top=2),
        Chart("Share of hate and offence", slots, [shares("hate"), shares("offensive")], percent, least_top=0.01),
        Chart("Unscored share", slots, [shares("unscored")], percent, least_top=0.01),
        Chart("Lag", slots, [lag], lambda seconds: f"{round(seconds, 2):,.10g} s"),
    ]
