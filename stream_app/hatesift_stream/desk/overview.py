"""The feed, the backlog and the model's record, as figures and charts."""

import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime

from fastapi import APIRouter, Response

from hatesift_models.labels import LABELS
from hatesift_stream.desk.charts import Chart, Series, percent
from hatesift_stream.desk.queue import left_out, shown_total
from hatesift_stream.desk.visit import SignedIn
from hatesift_stream.events.times import DAY
from hatesift_stream.review import figures, reviewing
from hatesift_stream.review.figures import Share
from hatesift_stream.review.items import View
from hatesift_stream.review.traffic_log import PERIOD_SECONDS, Period, read_traffic

HOURS = 24
DAYS = 14
_FEWEST_PERIODS = 12

router = APIRouter()


@router.get("/overview")
def overview(visit: SignedIn) -> Response:
    periods = read_traffic(visit.engine, HOURS)
    since = (time.time() // DAY - DAYS + 1) * DAY
    by_day = figures.agreement_by_day(visit.engine, since)
    return visit.page(
        "overview",
        scored=sum(period.posts for period in periods),
        totals=sum((period.counts for period in periods), Counter[str]()),
        backlog=shown_total(reviewing.waiting(visit.engine, visit.me, View())),
        left_out=left_out(visit),
        charts=[*_feed_charts(periods), _agreement_chart(by_day, since)],
        agreement=Share(sum(day.part for day in by_day.values()), sum(day.whole for day in by_day.values())),
        missed=figures.missed(visit.engine, since),
        hours=HOURS,
        days=DAYS,
    )


def _agreement_chart(by_day: dict[int, Share], since: float) -> Chart:
    days = [f"{datetime.fromtimestamp(since + n * DAY, UTC):%d %b}" for n in range(DAYS)]
    agreement = Series("agreement", "accent", [by_day.get(n, Share()).value for n in range(DAYS)])
    return Chart("Agreement with the model", days, [agreement], percent, bars=True)


def _feed_charts(periods: list[Period]) -> list[Chart]:
    """From the first period with traffic until now, so that a feed that has stopped shows as a gap."""
    known = {int(period.start) // PERIOD_SECONDS: period for period in periods if period.posts}
    if not known:
        return []
    last = max(int(time.time()) // PERIOD_SECONDS, *known)
    numbers = range(min(last + 1 - _FEWEST_PERIODS, *known), last + 1)
    slots = [f"{datetime.fromtimestamp(n * PERIOD_SECONDS, UTC):%H:%M}" for n in numbers]

    def series(name: str, colour: str, value: Callable[[Period], float]) -> Series:
        return Series(name, colour, [value(known[n]) if n in known else None for n in numbers])

    def counts(label: str) -> Series:
        return series(label, label, lambda period: period.counts[label])

    def shares(label: str) -> Series:
        return series(label, label, lambda period: period.counts[label] / period.posts)

    lag = series("lag", "accent", lambda period: period.lag_seconds)
    return [
        Chart("Posts per ten minutes", slots, [*map(counts, (*LABELS, "unscored"))], bars=True, least_top=2),
        Chart("Share of hate and offence", slots, [shares("hate"), shares("offensive")], percent, least_top=0.01),
        Chart("Unscored share", slots, [shares("unscored")], percent, least_top=0.01),
        Chart("Lag", slots, [lag], lambda seconds: f"{round(seconds, 2):,.10g} s"),
    ]
