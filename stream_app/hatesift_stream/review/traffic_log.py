"""The workers' counts in the database, by ten minutes, where they outlive a restart."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec
from redis import Redis
from sqlalchemy import Connection, Engine, case, insert, select

from hatesift_models.labels import LABELS
from hatesift_stream.db.database import chunks, upsert, writing
from hatesift_stream.db.schema import counted, traffic, workers
from hatesift_stream.review.traffic import TrafficNote, notes_key

PERIOD_SECONDS = 600
_NOTES_AT_ONCE = 20
_WORKERS_SHOWN = 50


class Period(NamedTuple):
    start: float
    counts: Counter[str]  # by label, and also `threats`, `over_budget`, `dead_letters`, `scored` and `lag_ms`

    @property
    def posts(self) -> int:
        return sum(self.counts[label] for label in (*LABELS, "unscored"))

    @property
    def lag_seconds(self) -> float:
        return self.counts["lag_ms"] / 1000 / max(self.counts["scored"], 1)


class Worker(NamedTuple):
    name: str
    model: str
    since: float
    at: float


def collect_notes(engine: Engine, redis: Redis, prefix: str) -> None:
    """A note is taken out of Redis first, so several workers may collect, and a crash loses a note but doubles none."""
    while packed := cast(list[bytes] | None, redis.lpop(notes_key(prefix), _NOTES_AT_ONCE)):
        save_notes(engine, [msgspec.msgpack.decode(note, type=TrafficNote) for note in packed])


def save_notes(engine: Engine, notes: Sequence[TrafficNote]) -> None:
    totals: Counter[tuple[float, str]] = Counter()
    with writing(engine) as connection:
        for note in notes:
            counts = Counter(note.counts)
            for names, fingerprints in note.from_files.items():
                counts[names] += _count_new(connection, set(fingerprints), note.at)
            for names, count in counts.items():
                totals.update({(note.at // PERIOD_SECONDS * PERIOD_SECONDS, name): count for name in names.split()})
            if note.model:
                _note_worker(connection, note)
        new = upsert(connection, traffic)
        added = {"count": traffic.c["count"] + new.excluded["count"]}
        rows = [{"start": start, "name": name, "count": count} for (start, name), count in totals.items()]
        connection.execute(new.on_conflict_do_update(index_elements=["start", "name"], set_=added), rows)


def read_traffic(engine: Engine, hours: float) -> list[Period]:
    """The periods with traffic, oldest first."""
    recent = select(traffic).where(traffic.c.start > time.time() - hours * 3600).order_by(traffic.c.start)
    periods: defaultdict[float, Counter[str]] = defaultdict(Counter)
    with engine.connect() as connection:
        for start, name, count in connection.execute(recent):
            periods[start][name] = count
    return [Period(start, counts) for start, counts in periods.items()]


def recent_workers(engine: Engine) -> list[Worker]:
    """Those that have scored within a day, the latest first."""
    latest = select(workers).order_by(workers.c.at.desc()).limit(_WORKERS_SHOWN)
    with engine.connect() as connection:
        return [Worker(*row) for row in connection.execute(latest)]


def _count_new(connection: Connection, fingerprints: set[int], at: float) -> int:
    new = set(fingerprints)
    for chunk in chunks(fingerprints):
        new.difference_update(connection.scalars(select(counted.c.fingerprint).where(counted.c.fingerprint.in_(chunk))))
    if new:
        connection.execute(insert(counted), [{"fingerprint": fingerprint, "at": at} for fingerprint in sorted(new)])
    return len(new)


def _note_worker(connection: Connection, note: TrafficNote) -> None:
    new = upsert(connection, workers).values(name=note.worker, model=note.model, since=note.at, at=note.at)
    since = case((workers.c.model == note.model, workers.c.since), else_=note.at)
    changes = {"model": note.model, "since": since, "at": note.at}
    connection.execute(new.on_conflict_do_update(index_elements=["name"], set_=changes))
