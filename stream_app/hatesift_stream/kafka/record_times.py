"""When each record of a batch happened. A producer may stamp a record with any time, or with none."""

from collections.abc import Sequence

from aiokafka import ConsumerRecord

from hatesift_stream.events.posts import Deletion, Input, Post
from hatesift_stream.events.times import EARLIEST_STAMP

_MILLISECOND = 0.001


def record_times(
    records: Sequence[ConsumerRecord[bytes, bytes]], items: Sequence[Input | None], now: float
) -> list[float]:
    """Its stamp if that can be true, and else now.

    An account's deletion reaches the posts that are not later than itself, and records that were sent together share
    a stamp. So around such a deletion, the order within a partition corrects the stamps. So it does for a post
    and its edits.
    """
    times = [record_time(record.timestamp, now) for record in records]
    _order_edits(times, items)
    deleted = {(item.source, item.author) for item in items if isinstance(item, Deletion) and not item.id}
    if not deleted:
        return times
    # For each deleted account on each partition, the earliest time that its next record may have.
    earliest_next: dict[tuple[object, ...], float] = {}
    for n, (record, item) in enumerate(zip(records, items, strict=True)):
        if isinstance(item, Post | Deletion) and (item.source, item.author) in deleted:
            account = (record.topic, record.partition, item.source, item.author)
            times[n] = max(times[n], earliest_next.get(account, 0))
            earliest_next[account] = times[n] if item.id else round(times[n] + _MILLISECOND, 3)
    return times


def _order_edits(times: list[float], items: Sequence[Input | None]) -> None:
    """An edit's alert may overtake its post's on another topic, and then only their times tell which is the later."""
    ids = [item.id for item in items if isinstance(item, Post)]
    if len(set(ids)) == len(ids):
        return
    latest: dict[tuple[str, str], tuple[str, float]] = {}  # each post's text and time
    for n, item in enumerate(items):
        if isinstance(item, Post):
            text, time = latest.get((item.source, item.id), (item.text, 0))
            if text != item.text and 0 <= time - times[n] < 1:
                times[n] = round(time + _MILLISECOND, 3)
            latest[item.source, item.id] = item.text, times[n]


def record_time(milliseconds: int | None, now: float) -> float:
    seconds = (milliseconds or 0) / 1000
    return seconds if EARLIEST_STAMP <= seconds <= now else now
