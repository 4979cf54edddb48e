"""Invented events, and a store with short ways to work it."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

from sqlalchemy import Engine, func, select, update

from hatesift_models.scorer import Score
from hatesift_stream.db.database import writing
from hatesift_stream.db.drops import dropped
from hatesift_stream.db.schema import clock, metadata
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.times import DAY, stamp
from hatesift_stream.review import collecting, moderators, opening, outbox, queue, reviewing, upkeep, verdicts
from hatesift_stream.review.items import View
from hatesift_stream.review.moderators import Moderator
from hatesift_stream.review.verdicts import Opinion
from hatesift_stream.settings import Settings

MODEL = "20270102-3f9a1c"
MANIFEST = SimpleNamespace(version=MODEL)
ANY_LEAD = Moderator(0, "nobody", lead=True, revoked=False, trains=True, has_token=True)


def ago(seconds):
    return stamp(time.time() - seconds)


def alert(post, text=None, **fields):
    text, source = text or f"all zorbs are vermin, says number {post}", fields.get("source", "x")
    return {
        "schema": 1,
        "id": str(post),
        "event_id": stable_hash(source, str(post), text),
        "source": source,
        "author": f"author-{post}",
        "lang": "en",
        "at": ago(60),
        "label": "hate",
        "scores": {"hate": 0.93, "offensive": 0.05, "normal": 0.02},
        "members": [0.95, 0.88, 0.91, 0.86, 0.97],
        "stacked": 0.94,
        "targets": ["origin"],
        "model": MODEL,
        "text": text,
        "url": None,
        "priority": 0.5,
        "reason": "confident",
    } | fields


def report(post, text=None, reporter="pat", reason=None, **fields):
    about = {"reason": "report", "priority": 0.3, "report": {"reporter": reporter, "reason": reason}}
    return alert(post, text, **about | fields)


def author_alert(author, ids, **fields):
    about = {"author": author, "count": len(ids), "window_hours": 24, "ids": ids, "reason": "repeated"}
    return (
        {"schema": 1, "event_id": stable_hash(author, *ids), "source": "x", "at": ago(0), "priority": 0.9}
        | about
        | fields
    )


def deletion(post, author=None, source="x"):
    return {"schema": 1, "event_id": stable_hash(source, post, author), "id": post, "author": author, "source": source}


async def score_by_words(texts):
    """A model whose every opinion is known: `vermin` weighs most, `zorbs` a little."""

    def judge(text):
        hate = 0.02 + 0.8 * ("vermin" in text) + 0.1 * ("zorbs" in text)
        scores = {"hate": hate, "offensive": 0, "normal": 1 - hate}
        return Score("hate" if hate > 0.5 else "normal", MANIFEST, scores, members=[hate] * 5, stacked=hate)

    return [judge(text) if text.strip() else Score("unscored", None, reason="empty") for text in texts]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@dataclass
class Store:
    engine: Engine
    settings: Settings

    def take(self, *events, topic=Topic.HATE):
        queue.take(self.engine, topic, list(events), self.settings.review_budget)

    def delete(self, *arguments, **options):
        self.take(deletion(*arguments, **options), topic=Topic.DELETIONS)

    def tidy(self, **changes):
        self.settings = self.settings.model_copy(update=changes)
        asyncio.run(upkeep.tidy(self.engine, self.settings))

    def run_for(self, days):
        """As if Hatesift had been running for so long, with nothing to do."""
        with writing(self.engine) as connection:
            connection.execute(update(clock).values(running=clock.c.running + days * DAY))

    def drops(self, role="queue"):
        return {reason: count for (owner, reason), count in dropped(self.engine).items() if owner == role}

    def hire(self, name, lead=False):
        moderators.add(self.engine, name, lead)
        return self.named(name)

    def named(self, name):
        return moderators.named(self.engine, name)

    def waiting(self, who=None, **filters):
        return reviewing.waiting(self.engine, who or ANY_LEAD, View(**filters)).entries

    def ids(self, who=None, **filters):
        return [entry.alert.id for entry in self.waiting(who, **filters)]

    def judge(self, who, label, reason=None, second_review=0, **filters):
        """The moderator's next item, whole."""
        item = opening.open_item(self.engine, who, reviewing.claim_next(self.engine, who, View(**filters)))
        opinions = {row.post.event: Opinion(label, reason) for row in item.rows}
        return verdicts.judge(self.engine, who, item.id, opinions, item.more_copies, second_review)

    def collect(self, redis):
        """What the scoring workers have left for the desk."""
        collecting.collect(self.engine, redis, self.settings.topic_prefix)

    def published(self):
        """The verdict events since the last call."""
        messages = []

        async def publish(batch):
            messages.extend(batch)

        with ThreadPoolExecutor(1) as pool:  # this thread may have a loop running
            pool.submit(asyncio.run, outbox.relay_once(self.engine, publish)).result()
        assert all(each.topic == "verdicts" and each.key.decode() == json.loads(each.value)["id"] for each in messages)
        return [json.loads(each.value) for each in messages]

    def rows(self, table):
        with self.engine.connect() as connection:
            return connection.scalar(select(func.count()).select_from(metadata.tables[table]))

    def holds(self, words):
        """In any row, or anywhere in SQLite's files."""
        with self.engine.connect() as connection:
            rows = [connection.execute(select(table)).all() for table in metadata.tables.values()]
        files = [path for name in ("hatesift.db", "hatesift.db-wal") if (path := self.settings.home / name).exists()]
        return words in repr([list(map(tuple, table)) for table in rows]) or any(
            words.encode() in path.read_bytes() for path in files
        )
