"""The desk's pages over a full queue: the queue under every filter, the search, posts and authors."""

import argparse
import os
import random
import re
import statistics
import time
from contextlib import ExitStack
from itertools import accumulate, product

import httpx
from sqlalchemy import Engine

from benchmarks.measuring import scratch
from hatesift_models.labels import TARGETS
from hatesift_stream.db.database import using_database, writing
from hatesift_stream.db.keys import author_key, post_key
from hatesift_stream.desk.access import one_time_link
from hatesift_stream.events.decisions import REASONS
from hatesift_stream.settings import Settings
from tests.desk.making import Store, alert
from tests.desk.serving import mounted, serving
from tests.services.postgres import postgres

SEED_ITEMS = 10_000
LANGUAGES = {"en": 950, "es": 49, "cy": 1}
KIND_WEIGHTS = {"confident": 300, "uncertain": 600, "disagreement": 80, "sample": 15, "language": 4, "drift": 1}
WORDS = [f"word{rank}" for rank in range(1, 20_001)]
WORD_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))  # as skewed as a language's


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server instead of using SQLite")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        url = str(stack.enter_context(postgres(folder))) if arguments.postgres else None
        settings = Settings(home=folder, database=url)
        store = Store(stack.enter_context(using_database(settings)), settings)
        take(store, range(SEED_ITEMS))
        multiply(store.engine, arguments.items // SEED_ITEMS)
        print(f"{store.engine.name}: {store.rows('items'):,} items", flush=True)
        if url is None:
            print(f"File: {(folder / 'hatesift.db').stat().st_size / 1e9:.2f} GB")
        with httpx.Client(base_url=stack.enter_context(serving(mounted(store))), follow_redirects=True) as client:
            client.get(one_time_link(store.engine, "lee")).raise_for_status()
            measure(client)
        print(take(store, range(SEED_ITEMS, 2 * SEED_ITEMS)))


def take(store: Store, numbers: range) -> str:
    draw = random.Random(numbers.start)
    alerts = [
        alert(
            n,
            " ".join(draw.choices(WORDS, cum_weights=WORD_WEIGHTS, k=20)),
            author=f"author-{n % 2000}",
            priority=draw.random(),
            reason=draw.choices(list(KIND_WEIGHTS), list(KIND_WEIGHTS.values()))[0],
            lang=draw.choices(list(LANGUAGES), list(LANGUAGES.values()))[0],
            targets=draw.sample(TARGETS, draw.choice([0, 1, 1, 2])),
        )
        for n in numbers
    ]
    start = time.perf_counter()
    cpu = time.process_time()
    for first in range(0, len(alerts), 500):
        store.take(*alerts[first : first + 500])
    rate = len(alerts) / (time.perf_counter() - start)
    each = 1000 * (time.process_time() - cpu) / len(alerts)
    return f"Alerts taken in batches of 500: {rate:,.0f} a second, {each:.2f} ms of this process's CPU each"


def multiply(engine: Engine, times: int) -> None:
    """Copies the rows that real alerts made, under new keys: far quicker than taking a million."""
    item = f"item + n * {SEED_ITEMS}"
    seed = f"<= {SEED_ITEMS}"
    statements = [
        f"items (id, size, priority) SELECT id + n * {SEED_ITEMS}, size, priority FROM copy, items WHERE id {seed}",
        f"listings SELECT {item}, view, rank FROM copy, listings WHERE item {seed} ORDER BY 1, 2",
        f"groups SELECT key || n, {item} FROM copy, groups WHERE item {seed} ORDER BY 1",
        "posts (id, event, item, text_key, judged, at, alert, post_key, author_key, kind, rank) "
        f"SELECT id + n * {SEED_ITEMS}, event || n, {item}, text_key || n, judged, at, alert, post_key || n, "
        f"author_key, kind, rank FROM copy, posts WHERE item {seed} ORDER BY 1",
        f"terms SELECT term, post + n * {SEED_ITEMS} FROM terms CROSS JOIN copy ORDER BY 1, 2",
        "detections SELECT event || n, at, kind, rule, left_out FROM copy, detections ORDER BY 1",
        "handles SELECT key || n, event || n, source, own, at, stamp FROM copy, handles ORDER BY 1",
    ]
    with writing(engine) as connection:
        connection.exec_driver_sql("CREATE TEMPORARY TABLE copy (n integer)")
        for n in range(1, times):
            connection.exec_driver_sql(f"INSERT INTO copy VALUES ({n})")
        if engine.name == "sqlite":
            connection.exec_driver_sql("PRAGMA cache_size = -1000000")
        for statement in statements:
            connection.exec_driver_sql(f"INSERT INTO {statement}")
        if engine.name == "postgresql":
            connection.exec_driver_sql("SELECT setval('items_id_seq', max(id)) FROM items")
            connection.exec_driver_sql("SELECT setval('posts_id_seq', max(id)) FROM posts; ANALYZE")
    engine.dispose()  # and with it the large cache
    os.sync()  # else the first pages would be timed against gigabytes of writes


def measure(client: httpx.Client) -> None:
    def timed(method: str, path: str, **options: object) -> tuple[httpx.Response, float]:
        start = time.perf_counter()
        return client.request(method, path, **options).raise_for_status(), 1000 * (time.perf_counter() - start)

    views = list(product(("", *REASONS), ("", *TARGETS), ("", *LANGUAGES)))
    first, again = (
        [timed("GET", "/desk/?kind={}&target={}&lang={}".format(*view))[1] for view in views] for _ in range(2)
    )
    csrf = re.findall(r'name="csrf" value="(\w+)"', client.get("/desk/").text)[0]
    page = client.post("/desk/next", data={"csrf": csrf})
    verdicts = []
    for _ in range(100):
        form = {"csrf": csrf, "label": "hate", "post": re.findall(r'name="post" value="(\w+)"', page.text)}
        page, took = timed("POST", f"{page.url.path}/verdict", data=form)
        verdicts.append(took)
    results = {f"Queue page, {len(views)} filters": first, "The same again": again, "Verdict and next item": verdicts}
    draw = random.Random(0)
    words = [" ".join(draw.choices(WORDS, cum_weights=WORD_WEIGHTS, k=1 + n % 4)) for n in range(100)]
    look_ups = {
        "Search for one to four words": [f"search?q={query}" for query in words],
        "Search for an id": [f"search?q={n}" for n in range(100)],
        "A post's page": [f"posts/{post_key('x', str(n))}" for n in range(100)],
        "An author's page": [f"authors/{author_key('x', f'author-{n}')}" for n in range(100)],
    }
    results |= {name: [timed("GET", f"/desk/{path}")[1] for path in paths] for name, paths in look_ups.items()}
    for name, times in results.items():
        cuts = statistics.quantiles(times, n=100, method="inclusive")
        print(f"{name}: median {cuts[49]:.0f} ms, 99% {cuts[98]:.0f} ms, slowest {max(times):.0f} ms", flush=True)
