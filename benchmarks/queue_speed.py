"""The desk's pages over a full queue, and how many alerts a second the database then stores."""

import argparse
import multiprocessing
import os
import random
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import accumulate, product, repeat
from threading import Barrier
from typing import NamedTuple

import httpx
import psutil
from sqlalchemy import Connection, Engine

from benchmarks.measuring import cpu_seconds, scratch, table
from hatesift_models.labels import TARGETS
from hatesift_stream.collector import collect_seldom
from hatesift_stream.db.database import using_database
from hatesift_stream.db.keys import author_key, post_key
from hatesift_stream.db.schema import listings
from hatesift_stream.events.decisions import REASONS
from hatesift_stream.events.shapes import Event
from hatesift_stream.settings import Settings
from tests.desk.making import Store, alert
from tests.desk.serving import lead_at, mounted, serving
from tests.services.postgres import postgres

SEED_ITEMS = 10_000
BATCH = 1000
RAID_SHARE = 0.02  # of the alerts that workers store. These all reply to one post, so every batch needs its item.
LANGUAGES = {"en": 950, "es": 49, "cy": 1}
KIND_WEIGHTS = {"confident": 300, "uncertain": 600, "disagreement": 80, "sample": 15, "language": 4, "drift": 1}
WORDS = [f"word{rank}" for rank in range(1, 20_001)]
WORD_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))  # as skewed as a language's

# Each table's copies of its seed rows. In this order of loops, rows that follow each other are near in every index.
_ITEM = f"item + n * {SEED_ITEMS}"
COPIES = {
    "items": f"(id, size, priority) SELECT id + n * {SEED_ITEMS}, size, priority FROM copy CROSS JOIN seed",
    "listings": f"SELECT {_ITEM}, view, rank FROM copy CROSS JOIN seed",
    "groups": f"SELECT key || n, {_ITEM} FROM seed CROSS JOIN copy",
    "posts": "(id, event, item, text_key, judged, at, alert, post_key, author_key, kind, rank) "
    f"SELECT id + n * {SEED_ITEMS}, event || n, {_ITEM}, text_key || n, judged, at, alert, post_key || n, "
    "author_key, kind, rank FROM copy CROSS JOIN seed",
    "terms": f"SELECT seed.term, post + n * {SEED_ITEMS} "
    "FROM (SELECT DISTINCT term FROM seed) AS word CROSS JOIN copy CROSS JOIN seed WHERE seed.term = word.term",
    "detections": "SELECT event || n, at, kind, rule, left_out FROM seed CROSS JOIN copy",
    "handles": "SELECT key || n, event || n, source, own, at, stamp FROM seed CROSS JOIN copy",
}
LARGEST_KEYS = {"listings": "item, view", "terms": "term, post"}


class Cost(NamedTuple):
    """In seconds."""

    wall: float
    worker_cpu: float
    server_cpu: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server instead of using SQLite")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4], help="how many store alerts at once")
    parser.add_argument("--alerts", type=int, default=10_000, help="how many each of them stores")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        url = str(stack.enter_context(postgres(folder))) if arguments.postgres else None
        settings = Settings(home=folder, database=url)
        store = Store(stack.enter_context(using_database(settings)), settings)
        start = time.perf_counter()
        store.take(*invent(range(SEED_ITEMS)))
        multiply(store.engine, arguments.items // SEED_ITEMS)
        print(f"{store.engine.name}: {store.rows('items'):,} items, in {time.perf_counter() - start:.0f} s", flush=True)
        measure_pages(store)
        measure_intake(settings, arguments.workers, arguments.alerts)


def invent(numbers: range, raid_share: float = 0) -> list[Event]:
    draw = random.Random(numbers.start)
    return [
        alert(
            n,
            " ".join(draw.choices(WORDS, cum_weights=WORD_WEIGHTS, k=20)),
            author=f"author-{n % 2000}",
            priority=draw.random(),
            reason=draw.choices(list(KIND_WEIGHTS), list(KIND_WEIGHTS.values()))[0],
            lang=draw.choices(list(LANGUAGES), list(LANGUAGES.values()))[0],
            targets=draw.sample(TARGETS, draw.choice([0, 1, 1, 2])),
            reply_to="raided" if draw.random() < raid_share else None,
        )
        for n in numbers
    ]


def multiply(engine: Engine, times: int) -> None:
    """Copies the rows that real alerts made, under new keys, which is far quicker than taking a million."""
    engine.dispose()  # SQLite changes its journal only for a lone connection.
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        run = connection.exec_driver_sql
        if engine.name == "sqlite":
            for setting in ("journal_mode = OFF", "synchronous = OFF", "foreign_keys = OFF", "cache_size = -1000000"):
                run(f"PRAGMA {setting}")
            _copy_rows(connection, times)
            run("PRAGMA journal_mode = WAL")
        else:
            run("SET maintenance_work_mem = '1GB'; SET jit = off")
            for name in LARGEST_KEYS:
                run(f"ALTER TABLE {name} DROP CONSTRAINT {name}_pkey")
            _copy_rows(connection, times)
            for name, key in LARGEST_KEYS.items():
                run(f"ALTER TABLE {name} ADD PRIMARY KEY ({key})")
            for name in ("items", "posts"):
                run(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")
            run("VACUUM ANALYZE")  # The server would else start on it while the pages are timed.
    engine.dispose()
    os.sync()  # The first pages would else be timed against gigabytes of writes.


def _copy_rows(connection: Connection, times: int) -> None:
    run = connection.exec_driver_sql
    run("CREATE TEMPORARY TABLE copy (n integer)")
    for n in range(1, times):
        run(f"INSERT INTO copy VALUES ({n})")
    (order,) = listings.indexes
    order.drop(connection)
    for name, copies in COPIES.items():
        run(f"CREATE TEMPORARY TABLE seed AS SELECT * FROM {name}")
        if name == "terms":
            run("CREATE INDEX seed_terms ON seed (term, post)")
        run(f"INSERT INTO {name} {copies}")
        run("DROP TABLE seed")
    order.create(connection)


def measure_pages(store: Store) -> None:
    """Over HTTP. The CPU time is that of the client, the desk and the database together."""
    rows = []
    with serving(mounted(store)) as address:
        client = lead_at(address, store)
        collect_seldom()  # as the server does
        times = _time_pages(client, _server_processes(store.engine))
        client.close()
    for name, costs in times.items():
        wall = [1000 * cost.wall for cost in costs]
        cpu = [1000 * (cost.worker_cpu + cost.server_cpu) for cost in costs]
        rows.append([name, len(costs), statistics.median(wall), max(wall), statistics.median(cpu), max(cpu)])
    table(["Page", "Requests", "Median ms", "Slowest ms", "Median CPU ms", "Most CPU ms"], *rows)


def _time_pages(client: httpx.Client, servers: list[psutil.Process]) -> dict[str, list[Cost]]:
    def timed(method: str, path: str, form: dict[str, object] | None = None) -> tuple[httpx.Response, Cost]:
        before = _clocks(servers)
        answer = client.request(method, path, data=form).raise_for_status()
        return answer, _since(before, servers)

    draw = random.Random(0)
    views = list(product(("", *REASONS), ("", *TARGETS), ("", *LANGUAGES)))
    words = [" ".join(draw.choices(WORDS, cum_weights=WORD_WEIGHTS, k=1 + n % 4)) for n in range(60)]
    pages = {
        "The queue": ["", "?page=39"] * 10,
        "The queue under filters": ["?kind={}&target={}&lang={}".format(*view) for view in draw.sample(views, 60)],
        "A search for one to four words": [f"search?q={query}" for query in words],
        "A search for an id": [f"search?q={n}" for n in range(30)],
        "A post": [f"posts/{post_key('x', str(n))}" for n in range(30)],
        "An author": [f"authors/{author_key('x', f'author-{n}')}" for n in range(30)],
    }
    costs = {}
    for name, (first, *paths) in pages.items():
        client.get(f"/desk/{first}")  # A page's first use compiles its template and its queries.
        costs[name] = [timed("GET", f"/desk/{path}")[1] for path in paths]

    csrf = client.get("/desk/session").json()["csrf"]
    page = client.post("/desk/next", data={"csrf": csrf})
    verdicts = []
    for _ in range(30):
        form = {"csrf": csrf, "label": "hate", "post": re.findall(r'name="post" value="(\w+)"', page.text)}
        page, cost = timed("POST", f"{page.url.path}/verdict", form)
        verdicts.append(cost)
    return costs | {"A verdict and the next item": verdicts[1:]}


def measure_intake(settings: Settings, worker_counts: list[int], alerts: int) -> None:
    """Each worker is a process. The rate grows with them only if the host has a core for each."""
    rows = []
    first = SEED_ITEMS
    spawning = multiprocessing.get_context("spawn")
    for workers in worker_counts:
        shares = [range(first + n * alerts, first + (n + 1) * alerts) for n in range(workers)]
        first = shares[-1].stop
        with spawning.Manager() as manager, ProcessPoolExecutor(workers, spawning) as pool:
            costs = list(pool.map(_store_alerts, repeat(settings), shares, repeat(manager.Barrier(workers))))
        total = workers * alerts
        rate = total / max(cost.wall for cost in costs)
        worker_cpu = 1e6 * sum(cost.worker_cpu for cost in costs) / total
        server_cpu = 1e6 * sum(cost.server_cpu for cost in costs) / total
        rows.append([workers, rate, worker_cpu, server_cpu])
    table(["Workers", "Alerts a second", "Workers' CPU µs for each", "Server's CPU µs for each"], *rows)


def _store_alerts(settings: Settings, numbers: range, all_ready: Barrier) -> Cost:
    batches = [invent(numbers[first : first + BATCH], RAID_SHARE) for first in range(0, len(numbers), BATCH)]
    with using_database(settings) as engine:
        store = Store(engine, settings)
        servers = _server_processes(engine)
        collect_seldom()  # as a worker does
        all_ready.wait()
        before = _clocks(servers)
        for batch in batches:
            store.take(*batch)
        return _since(before, servers)


def _server_processes(engine: Engine) -> list[psutil.Process]:
    """Those behind the engine's open connections. SQLite has none."""
    if engine.name == "sqlite":
        return []
    with ExitStack() as stack:
        connections = [stack.enter_context(engine.connect()) for _ in range(3)]  # A page uses no more at once.
        return [psutil.Process(each.exec_driver_sql("SELECT pg_backend_pid()").scalar()) for each in connections]


def _clocks(servers: list[psutil.Process]) -> Cost:
    return Cost(time.perf_counter(), time.process_time(), sum(map(cpu_seconds, servers)))


def _since(before: Cost, servers: list[psutil.Process]) -> Cost:
    return Cost(*(now - then for now, then in zip(_clocks(servers), before, strict=True)))
