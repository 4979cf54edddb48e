"""Scores made to order, and the labeller on a batch of them, for tests that need no model."""

import asyncio
import json
import time
from collections import defaultdict
from functools import cache
from types import SimpleNamespace

from hatesift_models.bundle import Bundle
from hatesift_models.fusion import Thresholds
from hatesift_models.labels import ABUSE, ATTRIBUTES
from hatesift_models.registry import STARTER
from hatesift_models.scorer import Score
from hatesift_stream.agents.crashes import DeathWatch
from hatesift_stream.agents.labeller import Labeller
from hatesift_stream.db.stores import Stores
from hatesift_stream.kafka.ledger import Batch
from hatesift_stream.policy.reloading import LivePolicy
from hatesift_stream.settings import Settings


@cache
def manifest(version="v1", trunk="t1"):
    changes = {"version": version, "thresholds": Thresholds(review=0.4, hate=0.5, alert=0.8)}
    changes |= {"checksums": {"trunk.safetensors": trunk}, "aspects": [f"all but cluster {n}" for n in range(5)]}
    changes |= {"attributes": {}, "languages": ["en"]}
    return Bundle.open(STARTER).manifest.model_copy(update=changes)


def score(hate, stacked=None, **more):
    scores = {"hate": hate, "offensive": 0, "normal": 1 - hate}
    label, stacked = "hate" if hate >= 0.5 else "normal", hate if stacked is None else stacked
    return Score(label, manifest(), scores, scores, [hate] * 5, stacked, [], None, 0, [0.0] * 32, {}, "en")._replace(
        **more
    )


@cache
def full_manifest():
    return manifest().model_copy(update={"attributes": dict.fromkeys(ATTRIBUTES, 0.5), "languages": ["en", "de", "es"]})


def rich_score(hate=0.01, stacked=None, **attributes):
    """From a model with every attribute."""
    plain = score(hate, stacked, manifest=full_manifest(), attributes=dict.fromkeys(ATTRIBUTES, 0.01) | attributes)
    if plain.label == "hate" or not any(map(plain.has, ABUSE)):
        return plain
    return plain._replace(label="offensive", scores={"hate": hate, "offensive": 1 - hate, "normal": 0})


def unscored(reason):
    return Score("unscored", manifest(), reason=reason)


class Bench:
    def __init__(self, stores=None, **settings):
        self.settings = Settings.load(**{"review_sample": 0} | settings)
        self.stores = stores or Stores(self.settings)
        policy = LivePolicy(self.settings, full_manifest, lambda thresholds: None)
        self.labeller = Labeller(self.settings, self, policy, self.stores, DeathWatch())

    async def submit(self, texts):
        return asyncio.ensure_future(asyncio.sleep(0, self._scores))

    def is_costly(self, text):
        return False

    async def label(self, posts, scores, at=None):
        """Each topic's events."""
        self._scores, millis = scores, (at or time.time()) * 1000
        values = (post if isinstance(post, bytes) else json.dumps(post).encode() for post in posts)
        records = [
            SimpleNamespace(topic="posts", partition=0, key=None, value=value, offset=n, timestamp=millis, headers=())
            for n, value in enumerate(values)
        ]
        (part,) = await self.labeller.start(Batch({("posts", 0): records}))
        return by_topic(await part.finish())


def by_topic(messages):
    events = defaultdict(list)
    for topic, _, value in messages:
        events[topic].append(json.loads(value))
    return events
