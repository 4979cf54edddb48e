"""An invented past for the demo, so that no page of the desk is empty. Every part of it says that it is invented."""

import math
import random
import time
from typing import Literal

from sqlalchemy import Engine, update

from hatesift_stream.db.database import writing
from hatesift_stream.db.schema import verdicts as verdict_table
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Alert, DriftWindow, Event, Moved, as_event
from hatesift_stream.events.times import DAY, stamp
from hatesift_stream.review import handbook, moderators, opening, queue, reviewing, verdicts
from hatesift_stream.review.items import View
from hatesift_stream.review.traffic import TrafficNote
from hatesift_stream.review.traffic_log import PERIOD_SECONDS, save_notes
from hatesift_stream.review.verdicts import Opinion

NOTICE = (
    "This is a demo of Hatesift, which scores a feed of posts for hate and abuse and brings the worst to this desk. "
    "The feed is invented, and the model really scores it. "
    "The charts' past, the drift alarm and everything named “invented” were filled in beforehand."
)
_MODEL = "invented"
_NEW_WORD = "zorbs"  # an invented group, for the drift alarm to be about
_DRIFTED = (
    "Too many zorbs around here lately, if you know what I mean.",
    "The zorbs have moved into our street. Time to do something.",
    "You can always tell the zorbs by their smell.",
)
# Each has its invented chance of hate, and what an invented moderator said of it. One was judged on each day.
_JUDGED = (
    ("Those people are a disease and we are the cure.", 0.91, Opinion("hate", preset="Dehumanising")),
    (
        "Nobody of that religion should be allowed to teach.",
        0.84,
        Opinion("hate", preset="Calls for harm or exclusion"),
    ),
    (
        "He called us parasites, and I want you all to know it.",
        0.72,
        Opinion("normal", preset="Quotes or opposes hate"),
    ),
    ("You are a useless clown.", 0.34, Opinion("offensive", preset="Personal abuse", abuse=("insult",))),
    ("Their kind are all thieves from birth.", 0.88, Opinion("hate", preset="Slur or stereotype")),
    ("We will destroy the away side on Saturday.", 0.41, Opinion("normal", preset="Harmless in context")),
)


def invent_history(engine: Engine) -> None:
    draw = random.Random(0)
    handbook.write(engine, handbook.Handbook(notice=NOTICE))
    _invent_traffic(engine, draw)
    _invent_verdicts(engine)
    _invent_drift(engine, draw)


def _invent_traffic(engine: Engine, draw: random.Random) -> None:
    notes = []
    for age in range(PERIOD_SECONDS, DAY - PERIOD_SECONDS, PERIOD_SECONDS):
        posts = int(90 + 45 * math.cos(2 * math.pi * age / DAY) + draw.gauss(0, 8))
        counts = {"hate": draw.randint(0, 3), "offensive": draw.randint(3, 9), "unscored": draw.randint(0, 2)}
        counts["normal"] = posts - sum(counts.values())
        counts |= {"scored": posts, "lag_ms": posts * draw.randint(20, 60)}
        notes.append(TrafficNote(worker=_MODEL, at=time.time() - age, counts=counts))
    save_notes(engine, notes)


def _invent_verdicts(engine: Engine) -> None:
    moderators.add(engine, "invented moderator")
    moderator = moderators.named(engine, "invented moderator")
    for n, (text, hate, opinion) in enumerate(_JUDGED):
        at = time.time() - (len(_JUDGED) - n) * DAY
        queue.take(engine, Topic.REVIEW, [_alert(f"invented-{n + 1}", text, hate, "uncertain", at)])
        item = reviewing.claim_next(engine, moderator, View()) or 0
        (row,) = opening.open_item(engine, moderator, item).rows
        action = verdicts.judge(engine, moderator, item, {row.post.event: opinion})
        with writing(engine) as connection:
            backdated = {"at": at + 600, "waited": 600}
            connection.execute(update(verdict_table).where(verdict_table.c.action == action).values(backdated))


def _invent_drift(engine: Engine, draw: random.Random) -> None:
    now = time.time()
    alerts = [_alert(f"invented-drift-{n}", text, 0.2, "drift", now - 3600) for n, text in enumerate(_DRIFTED, 1)]
    queue.take(engine, Topic.REVIEW, alerts)
    windows = []
    for hours in range(24, 0, -1):
        signals: dict[str, float | None] = {name: draw.uniform(0.05, 0.4) for name in ("vectors", "words", "scores")}
        window = DriftWindow(event_id=f"invented-{hours}", at=stamp(now - hours * 3600), signals=signals, alarm=False)
        if hours <= 2:
            signals["words"] = 2 - 0.4 * hours
        if hours == 1:
            window.alarm = True
            window.moved = Moved(signals=["words"], words=[_NEW_WORD], ids=[alert["id"] for alert in alerts])
        windows.append(as_event(window))
    queue.take(engine, Topic.DRIFT, windows)


def _alert(post: str, text: str, hate: float, reason: Literal["uncertain", "drift"], at: float) -> Event:
    alert = Alert(
        id=post,
        event_id=post,
        source="plain",
        author=f"author of {post}",
        lang="en",
        text=text,
        label="hate" if hate > 0.5 else "normal",
        scores={"hate": hate, "offensive": 0, "normal": 1 - hate},
        model=_MODEL,
        reason=reason,
        priority=0.6 * hate,
        at=stamp(at),
    )
    return as_event(alert)
