"""A seeded replay of real scores through the drift detector.

A window is drawn without replacement, but windows share posts.
"""

import argparse
import random
import time
from copy import copy
from itertools import chain
from pathlib import Path

import numpy as np
import orjson

from benchmarks.measuring import table
from benchmarks.posts import distinct_texts
from hatesift_models.scorer import Score
from hatesift_stream.db.redis_client import connect
from hatesift_stream.drift.detector import Detector
from hatesift_stream.drift.observer import Observer
from hatesift_stream.drift.summary import summarise
from hatesift_stream.drift.windows import Windows
from hatesift_stream.events.decisions import PASS, Decided
from hatesift_stream.events.outputs import event_id_of
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

WINDOW = 2000
STEADY_WINDOWS = 200
BEFORE = 5  # Windows before a shift.
SOON = 3  # Windows within which a shift must raise its alarm.
AFTER = 10
REPLAYS = 10
SHARES = (0.03, 0.05, 0.07, 0.1, 0.15, 0.2)
SHIFTS = {
    "COVID-HATE": "covid_hate/annotations.csv",
    "OffensEval, on US politics": "tweeteval_offensive/train_text.txt",
    "Waseem and Hovy, on sexism and racism": "waseem2016/tweets.csv",
}

Posts = list[tuple[str, Score]]


def scored(texts: list[str], model: str | None = None) -> Posts:
    return [pair for batch in load_scorer(Settings.load(model=model)).stream(texts, str) for pair in batch]


def alarms(feed: list[Posts], detector: Detector) -> int:
    return sum(bool(detector.judge(summarise(*zip(*posts, strict=True))).confirmed) for posts in feed)


def settled_on(steady: Posts, draw: random.Random) -> Detector:
    detector = Detector()
    alarms(windows(draw, BEFORE, steady), detector)
    return detector


def windows(draw: random.Random, count: int, steady: Posts, new: Posts = (), share: float = 0) -> list[Posts]:
    shifted = round(share * WINDOW)
    return [draw.sample(steady, WINDOW - shifted) + draw.sample(new, shifted) for _ in range(count)]


def through_redis(feed: list[Posts]) -> tuple[list[dict[str, object]], float]:
    """The events, and the CPU seconds a post, with every post counted and Redis in this process."""
    settings = Settings.load(drift_minutes=0).model_copy(update={"redis": None})
    redis = connect(settings)
    posts = [(Post(id=str(n), text=text), score) for n, (text, score) in enumerate(chain.from_iterable(feed))]
    given = [Decided(post, score, PASS, event_id_of(post), at=0, scored_at="") for post, score in posts]
    observer = Observer(redis, settings)
    closer = Windows(redis, settings.topic_prefix)
    start = time.process_time()
    for first in range(0, len(given), 500):
        observer.add(given[first : first + 500])
        observer.send()
        messages, _ = closer.close()
    events = [orjson.loads(message.value) for message in messages if message.topic == "drift"]
    return events, (time.process_time() - start) / len(given)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("--swap-to", help="another model, such as a refresh makes, for the swap")
    parser.add_argument("--steady", default="tweeteval_emoji/test_text.txt.gz", help="the feed's file, in that folder")
    parser.add_argument("--pool", type=int, default=30_000)
    arguments = parser.parse_args()
    texts = distinct_texts(arguments.data / arguments.steady)[: arguments.pool]
    start = time.process_time()
    steady = scored(texts)
    scoring = (time.process_time() - start) / len(texts)

    draw = random.Random(0)
    detectors = [settled_on(steady, draw) for _ in range(REPLAYS)]
    rows = []
    for name, path in SHIFTS.items():
        new = scored(distinct_texts(arguments.data / path)[:WINDOW])
        caught = {
            share: sum(alarms(windows(draw, SOON, steady, new, share), copy(each)) > 0 for each in detectors)
            for share in SHARES
        }
        most = max(alarms(windows(draw, AFTER, steady, new, 0.1), copy(each)) for each in detectors)
        smallest = min((share for share, count in caught.items() if count == REPLAYS), default=np.nan)
        events, cost = through_redis(windows(draw, BEFORE, steady) + windows(draw, SOON, steady, new, 0.1))
        print(name, [event["moved"]["words"] for event in events if event["alarm"]])
        rows.append((name, f"{caught[0.1]} of {REPLAYS}", most, f"{smallest:.0%}"))
    table(
        ["10% of the feed becomes", "Alarm within 3 windows", f"Most alarms in {AFTER}", "Smallest share caught"], *rows
    )

    print(f"\nAlarms in {STEADY_WINDOWS} steady windows: {alarms(windows(draw, STEADY_WINDOWS, steady), Detector())}")
    print(f"Counting every post costs {cost * 1e6:.0f} µs a post, {cost / scoring:.1%} of scoring.")
    if arguments.swap_to:
        swapped = scored(texts[:10_000], arguments.swap_to)
        feed = windows(draw, BEFORE, steady) + windows(draw, 1, steady, swapped, 0.5) + windows(draw, AFTER, swapped)
        print(f"Alarms across a swap: {alarms(feed, Detector())}")
