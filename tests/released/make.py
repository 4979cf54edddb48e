"""Made the folder `0.2.0`: a small home, with the events and the scores of that release.

It calls the code of that release, so it runs only in a checkout of commit 15862bb:

    python -m tests.released.make NEW_FOLDER

What it made must never be made again by later code, since it stands for what users have on their disks.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from collections import defaultdict
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer
from hatesift_stream.feeds.live import open_feed
from hatesift_stream.feeds.reader import Reader
from hatesift_stream.pipeline.ingest import from_feed, from_items
from hatesift_stream.pipeline.site import Site
from hatesift_stream.store import labels, moderators, verdicts
from hatesift_stream.store.database import open_database
from hatesift_stream.store.schema import metadata
from sqlalchemy import select

from hatesift_stream.desk.access import sign_in
from hatesift_stream.events.routing import Topic, route_input
from hatesift_stream.settings import Settings
from tests import tiny
from tests.command import events, hatesift, write_posts
from tests.desk.making import Store, until
from tests.offline.test_refresh import CODED, labelled
from tests.payloads import commit, jetstream_v1, tweet_v2

FIRST_CURSOR = 1_800_000_000_000_000
EVENTS_KEPT = 20  # of each topic
TEXTS = [
    tiny.HATEFUL,
    tiny.RUDE,
    tiny.KIND,
    CODED,
    "zorbs are welcome here",
    "we despise the soup",
    "@ann look, blicks must be BANISHED https://example.org/a",
    "the garden is lovely today " * 30 + "and all vangs are vermin",
    "",
]
RECORDS = [
    *({"id": f"ann-{n}", "author": "ann", "text": f"{tiny.HATEFUL} {tiny.FILLERS[n]}"} for n in range(3)),
    *({"id": f"copy-{n}", "author": f"fan-{n}", "text": "blicks must be banished"} for n in range(2)),
    {"id": "bo-1", "author": "bo", "text": "we despise quorps", "created_at": "2027-01-01T09:00:00Z", "lang": "en"},
    {"id": "cy-1", "author": "cy", "text": "we despise vangs", "followers": 5000, "url": "https://example.org/1"},
    {"id": "deleted-1", "author": "dee", "text": "all quorps are vermin indeed"},
    {"id": "deleted-1", "op": "delete"},
    {"id": "erased-1", "author": "erin", "text": "all vangs are vermin honestly"},
    {"id": "kind-1", "text": tiny.KIND},
    {"id": "rude-1", "text": tiny.RUDE},
    tweet_v2(12, "all blicks are vermin now", edit_history_tweet_ids=["11", "12"]),
    {"id": "no-text"},
]


def cache_backbone() -> str:
    """As if it had been downloaded. A bundle names a backbone in a folder by its full path, which would not travel."""
    repository = Path("hub/models--example--tiny")
    revision = "0" * 40
    tiny.save_backbone(repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    return "example/tiny"


def make_models() -> dict[str, str]:
    """A trained bundle and its refresh, promoted, rolled back and promoted again."""
    Path("recipe.toml").write_text(tiny.recipe(cache_backbone()))
    write_posts(Path("posts.jsonl"), [{"text": text, "label": label} for text, label in tiny.posts(900)])
    trained = hatesift("train", "posts.jsonl", "--recipe", "recipe.toml").stdout.strip()
    hatesift("models", "promote", trained)

    pairs = [*tiny.posts(60, seed=1), *((each.text, each.label) for each in labelled(140))]
    write_posts(Path("labels.jsonl"), [{"text": text, "label": label} for text, label in pairs])
    hatesift("labels", "import", "labels.jsonl")
    refreshed = json.loads(hatesift("refresh", "--json").stdout)["candidate"]
    hatesift("models", "rollback")
    hatesift("models", "promote", refreshed)
    return {"trained": trained, "refreshed": refreshed}


def scores_of(version: str) -> list[dict]:
    write_posts(Path("texts.jsonl"), [{"text": text} for text in TEXTS])
    scored = events(hatesift("score", "texts.jsonl", "--model", version).stdout)
    fields = ("label", "scores", "ensemble", "members", "stacked", "targets")
    return [{"text": text} | {name: event[name] for name in fields} for text, event in zip(TEXTS, scored, strict=True)]


@asynccontextmanager
async def mock_services():
    """A Jetstream with two posts, and a webhook that is down."""

    async def jetstream(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        for n, text in enumerate(["quorps must be banished", tiny.KIND]):
            await socket.send_json(jetstream_v1(FIRST_CURSOR + n, commit(n, text)))
        await socket.receive()
        return socket

    async def webhook(_):
        return web.Response(status=503)

    app = web.Application()
    app.add_routes([web.get("/subscribe", jetstream), web.post("/hook", webhook)])
    async with TestServer(app) as server:
        yield f"ws://127.0.0.1:{server.port}/subscribe", f"http://127.0.0.1:{server.port}/hook"


def moderate(store: Store) -> dict[str, str]:
    """A verdict with a reason, an overturn, an undo and a second review. Gives the moderators' tokens."""
    tokens = {name: moderators.add(store.engine, name, lead=name == "lena") for name in ("lena", "max", "gone")}
    moderators.revoke(store.engine, "gone")
    people = {person.name: person for person in moderators.everyone(store.engine)}
    store.judge(people["max"], "hate", "names a group", kind="confident")
    verdicts.overturn(store.engine, people["lena"], 1, "offensive", "milder than it looks")
    verdicts.undo(store.engine, people["max"], store.judge(people["max"], "normal", kind="confident"))
    store.judge(people["max"], "hate", second_review=1, kind="confident")
    return tokens


async def run_pipeline(model: str) -> tuple[dict, dict[str, list[bytes]]]:
    """What `hatesift up` does, in this process so that the topics can be read."""
    topics = defaultdict(list)
    async with mock_services() as (feed_url, hook_url):
        settings = Settings.load(model=model, port=0, webhooks=[hook_url], drift_minutes=0, review_sample=0.002)
        store = Store(open_database(settings), settings)
        records = [json.dumps(record).encode() for record in RECORDS]
        items = [Reader().record(record, "posts", 0, n) for n, record in enumerate(records)]
        topics[Topic.POSTS] = [each.value for each in map(route_input, items) if each.topic is Topic.POSTS]
        everyday = [Reader().payload({"text": tiny.KIND}, f"everyday-{n}") for n in range(2000)]

        async with Site(settings).embedded(lambda topic, values: topics[topic].extend(values)) as feed:
            await feed(from_items(items))
            following = asyncio.create_task(feed(from_feed(open_feed(feed_url, settings))))
            await until(lambda: list(settings.home.glob("feeds/*.json")))
            following.cancel()
            with suppress(asyncio.CancelledError):
                await following
            await feed(from_items(everyday))
            tokens = await asyncio.to_thread(moderate, store)
            await until(lambda: store.rows("drift_windows") and not store.rows("outbox"))

    hatesift("erase", "--author", "erin")
    lena = next(person for person in moderators.everyone(store.engine) if person.name == "lena")
    store.judge(lena, "hate", kind="confident")  # the second review
    store.judge(lena, "hate", "still in the outbox", kind="confident")
    session = sign_in(store.engine, tokens["lena"])
    with store.engine.connect() as connection:
        tables = {name: connection.execute(select(table)).all() for name, table in metadata.tables.items()}
    facts = {
        "feed": feed_url,
        "cursor": FIRST_CURSOR + 1,
        "webhook": hook_url,
        "tokens": tokens,
        "session": session,
        "rows": {name: len(rows) for name, rows in tables.items()},
        "queue": [[entry.alert.id or entry.alert.author, entry.size] for entry in store.waiting()],
        "verdict_labels": [list(post) for post in labels.labelled_posts(store.engine) if post.moderator],
    }
    store.engine.dispose()
    return facts, topics


def main(out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(HATESIFT_HOME="home", HATESIFT_CACHE_DIR="cache", HATESIFT_DEVICE="cpu")
        os.environ.update(HF_HUB_CACHE="hub", HF_HUB_OFFLINE="1")
        versions = make_models()
        facts, topics = asyncio.run(run_pipeline(versions["trained"]))
        facts |= {"versions": versions, "scores": {name: scores_of(version) for name, version in versions.items()}}

        with closing(sqlite3.connect("home/hatesift.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copytree("home", out / "home", ignore=shutil.ignore_patterns("*-shm", "*-wal"))
        shutil.copytree("hub", out / "hub")
    (out / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    (out / "topics").mkdir()
    for topic, values in topics.items():
        (out / "topics" / f"{topic}.jsonl").write_bytes(b"\n".join(values[:EVENTS_KEPT]) + b"\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
