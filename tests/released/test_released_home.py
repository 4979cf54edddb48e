"""Today's code opens all that release 0.2.0 stored. `make.py` says how the folder `0.2.0` came about."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from aiokafka import ConsumerRecord

from hatesift_models.registry import Registry
from hatesift_stream.actions import outbox
from hatesift_stream.actions.requests import DELIVERED
from hatesift_stream.actions.webhooks.webhook import Webhook
from hatesift_stream.db.database import open_database
from hatesift_stream.db.stores import Stores
from hatesift_stream.desk.access import sign_in, signed_in
from hatesift_stream.drift.history import latest_windows
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.events.routing import Topic
from hatesift_stream.review import history, labels, moderators, search, transparency, upkeep
from hatesift_stream.runtime.handover import hand_over
from hatesift_stream.runtime.modes import LIVE
from hatesift_stream.runtime.roles import chosen_roles
from hatesift_stream.settings import Settings
from hatesift_stream.sources.live import open_feed
from hatesift_stream.sources.reader import Reader
from tests.command import events, hatesift, write_posts
from tests.desk.making import Store, alert

RELEASED = Path(__file__).parent / "0.2.0"
FACTS = json.loads((RELEASED / "facts.json").read_text())
TRAINED, REFRESHED = FACTS["versions"]["trained"], FACTS["versions"]["refreshed"]
INT8_TOLERANCE = 0.01  # processors differ in how they round 8-bit products


def stored_events(topic):
    return (RELEASED / "topics" / f"{topic}.jsonl").read_bytes().splitlines()


@pytest.fixture
def old(tmp_path):
    """Settings for a copy of the home."""
    return Settings.load(home=shutil.copytree(RELEASED / "home", tmp_path / "home"), cache_dir=tmp_path / "cache")


@pytest.fixture
def minutes_later(monkeypatch):
    """The upgrade follows the last use closely, so that no session has ended yet."""
    made_at = datetime.fromisoformat(json.loads(stored_events(Topic.VERDICTS)[-1])["at"]).timestamp()
    real_time = time.time
    age = real_time() - made_at
    monkeypatch.setattr(time, "time", lambda: real_time() - age + 900)


@pytest.fixture
def store(old, minutes_later):
    engine = open_database(old)
    yield Store(engine, old)
    engine.dispose()


def test_the_upgrade_keeps_every_row_and_so_does_the_first_expiry(store):
    assert {table: store.rows(table) for table in FACTS["rows"]} == FACTS["rows"]
    upkeep.tick(store.engine, None)
    store.tidy()
    assert {table: store.rows(table) for table in FACTS["rows"]} == FACTS["rows"]
    with closing(sqlite3.connect(store.settings.home / "hatesift.db")) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert file.execute("PRAGMA foreign_key_check").fetchall() == []


def test_old_rows_still_expire(store):
    store.run_for(days=8)
    store.tidy()
    assert (store.waiting(), store.rows("deliveries"), store.rows("posts")) == ([], 0, len(FACTS["verdict_labels"]))


def test_the_queue_verdicts_and_labels_are_as_they_were(store):
    assert [[entry.alert.id or entry.alert.author, entry.size] for entry in store.waiting()] == FACTS["queue"]
    past = [each.verdict for each in history.listed(store.engine, None)]
    rulings = [(each.moderator, each.label, each.reason, each.state) for each in past]
    assert rulings == [
        ("lena", "hate", "still in the outbox", "stands"),
        ("lena", "hate", None, "second"),
        ("max", "hate", None, "stands"),
        ("max", "normal", None, "undone"),
        ("lena", "offensive", "milder than it looks", "stands"),
        ("max", "hate", "names a group", "overturned"),
    ]
    labelled = labels.labelled_posts(store.engine)
    assert [list(post[:5]) for post in labelled if post.moderator] == FACTS["verdict_labels"]
    assert all(post.attributes == {} for post in labelled)
    assert sum(post.moderator is None for post in labelled) == FACTS["rows"]["labels"]
    assert [window.posts for window in latest_windows(store.engine, 10)] == [2000]


def test_old_posts_can_be_found_and_old_verdicts_are_counted(store):
    (post,) = search.search(store.engine, "cy-1").named
    assert post in search.search(store.engine, "despise vangs").by_words.posts
    story = history.story_of(store.engine, moderators.named(store.engine, "lena"), post.post_key)
    assert [(each.label, each.state) for each in story.verdicts] == [("hate", "overturned"), ("offensive", "stands")]
    figures = {figure[:2]: figure.value for figure in transparency.figures_between(store.engine, 0, time.time())}
    assert (figures["volume", "alerts"], figures["decisions", "all"]) == (FACTS["rows"]["posts"], 3)
    assert figures["appeals", "reversed without an appeal"] == 1


def test_moderators_stay_signed_in_and_keep_their_tokens(store):
    assert signed_in(store.engine, FACTS["session"]).name == "lena"
    assert signed_in(store.engine, sign_in(store.engine, FACTS["tokens"]["max"])).name == "max"
    assert sign_in(store.engine, FACTS["tokens"]["gone"]) is None
    assert [person.name for person in moderators.everyone(store.engine) if person.lead] == ["lena"]


def test_what_was_still_owed_goes_out(store):
    assert [(event["id"], event["reason"]) for event in store.published()] == [("ann-2", "still in the outbox")]
    hook = Webhook(store.settings, 1, FACTS["webhook"])
    sent = 0
    while claim := outbox.claim(store.engine, hook):
        outbox.settle(store.engine, hook, [(shipment, DELIVERED) for shipment in claim.shipments], 0)
        sent += sum(len(shipment.content) for shipment in claim.shipments)
    assert sent == FACTS["rows"]["deliveries"]


def test_erasures_hold_and_reach_the_old_rows(store):
    store.take(alert("deleted-1", "a text that came late", source="plain"))
    assert not store.holds("a text that came late")
    assert store.holds("https://example.org/1")
    store.delete(None, "cy", source="plain")
    assert not store.holds("https://example.org/1")


def test_the_feed_knows_where_to_go_on(old):
    resume_point = open_feed(FACTS["feed"], old)._delivered
    assert (resume_point.position, len(resume_point.recent)) == (FACTS["cursor"], 2)


def test_the_registry_keeps_its_versions_promotions_and_reports(old):
    registry = Registry(old.registry_url, old.cache_dir)
    assert {TRAINED, REFRESHED} < {manifest.version for manifest in registry.versions()}
    assert [(each.parent, each.candidate, each.outcome) for each in registry.reports()] == [
        (TRAINED, REFRESHED, "promoted")
    ]
    assert registry.find(None).manifest.version == REFRESHED
    assert registry.rollback() == TRAINED


@pytest.mark.parametrize("bundle", ["trained", "refreshed"])
def test_bundles_of_format_1_score_as_they_did(old, bundle, tmp_path):
    expected = FACTS["scores"][bundle]
    texts = write_posts(tmp_path / "texts.jsonl", [{"text": each["text"]} for each in expected])
    hub = shutil.copytree(RELEASED / "hub", tmp_path / "hub")
    variables = {"HATESIFT_HOME": old.home, "HATESIFT_CACHE_DIR": old.cache_dir, "HF_HUB_CACHE": hub}
    environment = os.environ | {name: str(path) for name, path in variables.items()} | {"HF_HUB_OFFLINE": "1"}
    scored = events(hatesift("score", texts, "--model", FACTS["versions"][bundle], env=environment).stdout)

    for now, then in zip(scored, expected, strict=True):
        assert (now["label"], now["targets"]) == (then["label"], then["targets"])
        for field in ("scores", "ensemble", "members", "stacked"):
            assert now[field] == pytest.approx(then[field], abs=INT8_TOLERANCE), (then["text"], field)


def test_the_records_on_the_posts_topic_are_read_as_they_were_written():
    items = [Reader().record(value, "posts", 0, n) for n, value in enumerate(stored_events(Topic.POSTS))]
    assert [type(item) for item in items] == [Post] * 8 + [Deletion] + [Post] * 4
    assert (items[5].id, items[5].created_at, items[5].lang) == ("bo-1", "2027-01-01T09:00:00Z", "en")
    assert (items[12].source, items[12].id, items[12].replaces) == ("x", "12", ("11",))


async def test_every_role_takes_the_events_that_waited_on_the_topics(tmp_path):
    settings = Settings.load(home=tmp_path, webhooks=[FACTS["webhook"]])
    stores, followed = Stores(settings), []
    for topic in Topic:
        values = stored_events(topic)
        stamp = int(time.time() * 1000)
        records = [
            ConsumerRecord(topic, 0, n, stamp, 0, None, value, None, 0, len(value), ())
            for n, value in enumerate(values)
        ]
        for role in chosen_roles(LIVE, settings, stores, None):
            if topic in role.topics:
                followed += await hand_over(role, topic, records)

    assert [(each.topic, json.loads(each.value)["count"]) for each in followed] == [(Topic.AUTHOR, 3)]
    store = Store(stores.database, settings)
    alerts = sum(len(stored_events(topic)) for topic in (Topic.HATE, Topic.REVIEW, Topic.AUTHOR))
    assert store.rows("posts") == alerts - 1  # one was deleted
    assert store.rows("deliveries") == alerts - 1 + len(set(stored_events(Topic.VERDICTS)))
    assert store.rows("drift_windows") == 1
