"""The Faust app with the batch driver. Each test runs on the embedded broker and on Apache Kafka."""

import asyncio
import json
import threading
from copy import copy
from unittest.mock import Mock

import pytest
from prometheus_client import REGISTRY

from hatesift_stream.agents import crashes
from hatesift_stream.db.stores import Stores
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.events.routing import Topic
from hatesift_stream.kafka.embedded import EmbeddedBroker
from hatesift_stream.runtime.ingest import Parcel
from hatesift_stream.runtime.modes import LIVE
from hatesift_stream.runtime.output_folder import replay
from hatesift_stream.runtime.pipeline import open_topics, running_pipeline
from hatesift_stream.scoring.service import ScoringService
from hatesift_stream.sources.routing import route_input
from tests import tiny
from tests.desk.making import until
from tests.kafka import committed, eventually, produce, read, running, until_committed


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.services)])
def broker(request, settings):
    if request.param == "kafka":
        yield request.getfixturevalue("kafka")
    else:
        with EmbeddedBroker([f"hatesift.{topic}" for topic in Topic], partitions=4) as embedded:
            yield settings.model_copy(update={"broker": embedded.address, "partitions": 4})


def altered(scorer, score, is_sound=True):
    """In small batches, and with another `score`."""
    other = copy(scorer)
    other.engine = Mock(batch_tokens=64)
    other.score = score
    other.is_sound = lambda: is_sound
    return other


def numbered(count):
    return [{"id": n, "text": f"{tiny.KIND} {n}"} for n in range(count)]


async def ids(settings, topic="labeled"):
    return {event["id"] for event in await read(settings, topic)}


async def test_good_posts_are_labeled_and_their_bad_neighbours_dead_lettered(broker, scorer):
    good = [
        {"id": "hate", "text": tiny.HATEFUL},
        {"id": "normal", "text": tiny.KIND},
        {"id": "unscored", "text": ""},
        {"id": "offensive", "text": f"{tiny.RUDE} \ud83c"},
    ]
    bad = [b'{"text":', b'{"text": 5}', b'{"text": "\xff"}', None, b'{"text": "' + b"a" * (1 << 20) + b'"}']
    records = [good[0], *bad, b"\r\n", {"id": "normal", "op": "delete"}, *good[1:]]
    await produce(broker, records, partition=1)
    async with running(broker, scorer):
        await until_committed(broker, len(records))

    labeled = await read(broker, "labeled")
    assert sorted((event["id"], event["label"]) for event in labeled) == sorted((post["id"],) * 2 for post in good)
    assert await ids(broker, "alerts.hate") == {"hate"}
    assert await ids(broker, "deletions") == {"normal"}
    letters = {event["place"]["offset"]: event["reason"] for event in await read(broker, "dead-letter")}
    causes = ["broken JSON", "not a string", "not UTF-8", "tombstone", "1 MiB"]
    assert len(letters) == len(causes)
    assert all(cause in letters[offset] for offset, cause in enumerate(causes, 1))


@pytest.mark.parametrize("stage", ["score", "publish"])
async def test_a_failure_stops_the_worker_and_a_restart_loses_nothing(broker, scorer, stage):
    def score(texts):
        if stage == "score" and f"{tiny.KIND} 12" in texts:
            raise RuntimeError("on purpose")
        return scorer.score(texts)

    async def publish(send, messages):
        if any(message.key == b"12" for message in messages):
            raise RuntimeError("on purpose")
        await send(messages)

    await produce(broker, numbered(40), partition=0)
    with pytest.raises(RuntimeError, match="on purpose"):
        async with running(broker, altered(scorer, score, is_sound=False), publish):
            await asyncio.sleep(60)
    assert await committed(broker) <= 12

    async with running(broker, scorer):
        await until_committed(broker, 40)
    assert await ids(broker) == {str(n) for n in range(40)}


async def test_a_post_that_always_fails_is_dead_lettered_and_one_that_fails_once_is_not(broker, scorer):
    flaky = [f"{tiny.KIND} 30"]

    def score(texts):
        if f"{tiny.KIND} 12" in texts or (flaky and flaky[0] in texts and flaky.pop()):
            raise RuntimeError("on purpose")
        return scorer.score(texts)

    await produce(broker, numbered(40), partition=0)
    async with running(broker, altered(scorer, score)):
        await until_committed(broker, 40)
    assert await ids(broker) == {str(n) for n in range(40)} - {"12"}
    assert [letter["place"]["offset"] for letter in await read(broker, "dead-letter")] == [12]


async def test_nothing_is_committed_past_a_batch_that_hangs_and_lag_and_health_show_it(broker, scorer):
    release = threading.Event()

    def score(texts):
        if f"{tiny.KIND} 12" in texts:
            release.wait(60)
        return scorer.score(texts)

    async def lagging():
        labels = {"topic": f"{broker.topic_prefix}posts", "partition": "0"}
        return (REGISTRY.get_sample_value("hatesift_consumer_lag", labels) or 0) >= 28

    await produce(broker, numbered(40), partition=0)
    async with running(broker, altered(scorer, score)) as health:
        await eventually(lagging)
        await asyncio.sleep(1.5)  # several commit intervals
        assert await committed(broker) <= 12
        assert health.stalled_seconds() > 1.5
        release.set()
        await until_committed(broker, 40)
        assert health.is_ready()
        await until(lambda: health.stalled_seconds() < 1.5)
    assert len(await read(broker, "labeled")) == 40


COSTLY = f"{tiny.HATEFUL}. " * 4000


def slow_on_costly(scorer, release):
    def score(texts):
        if COSTLY in texts:
            release.wait(60)
        return scorer.score(texts)

    return altered(scorer, score)


async def test_other_posts_pass_a_costly_one_but_the_commit_and_its_deletion_do_not(broker, scorer):
    release = threading.Event()
    posts = numbered(400)
    about_it = [{"id": "costly", "text": COSTLY}, {"id": "costly", "op": "delete"}, {"id": 0, "op": "delete"}]

    async def others_are_out():
        return len(await ids(broker)) == len(posts) and await ids(broker, "deletions")

    await produce(broker, [*posts[:2], *about_it, *posts[2:]], partition=0)
    async with running(broker, slow_on_costly(scorer, release)):
        await eventually(others_are_out, 50)
        assert "costly" not in await ids(broker)
        assert await ids(broker, "deletions") == {"0"}
        assert await committed(broker) <= 2
        release.set()
        await until_committed(broker, 403)
    assert await ids(broker, "alerts.hate") == {"costly"}
    assert await ids(broker, "deletions") == {"0", "costly"}


async def test_in_one_process_a_costly_post_holds_back_only_its_own_feeder_and_the_cursor(settings, scorer):
    release = threading.Event()
    published, safe = [], []
    settings = settings.changed(roles=["score"])
    followers = [Post("1", tiny.KIND, "ann"), Deletion(None, "ann"), Post("2", tiny.KIND, "ann")]

    def tap(topic, values):
        if topic in (Topic.LABELED, Topic.DELETIONS):
            published.extend((event["id"], event.get("label")) for event in map(json.loads, values))

    async def source():
        yield Parcel([route_input(Post("1", COSTLY, "ann"))], lambda: safe.append(1))
        yield Parcel(list(map(route_input, followers)), lambda: safe.append(2))
        yield Parcel([route_input(Post("3", tiny.KIND, "bob"))], lambda: safe.append(3))

    async with (
        open_topics(LIVE, settings, tap) as topics,
        running_pipeline(LIVE, topics, Stores(settings), ScoringService(settings, slow_on_costly(scorer, release))),
    ):
        feeding = asyncio.create_task(topics.feed(source()))
        await until(lambda: published)
        await topics.enqueue([Post("4", tiny.KIND)])
        assert (published, safe, feeding.done()) == ([("3", "normal"), ("4", "normal")], [], False)
        release.set()
        await feeding
    assert published[2:] == [("1", "hate"), ("1", "normal"), (None, None), ("2", "normal")]
    assert safe == [1, 2, 3]


async def test_a_replay_leaves_the_journal_of_a_dead_worker(settings, scorer, tmp_path):
    settings = settings.model_copy(update={"home": tmp_path})
    journal = settings.home / crashes.FOLDER / "1.open"
    journal.parent.mkdir(parents=True)
    journal.write_bytes(b"8 bytes!")
    await replay([Post("1", tiny.KIND)], settings, scorer, lambda *_: None)
    assert journal.exists()


async def test_a_replay_keeps_a_costly_post_in_its_place(settings, scorer):
    labeled = []

    def tap(topic, values):
        labeled.extend(json.loads(value)["id"] for value in values if topic is Topic.LABELED)

    await replay([Post("1", COSTLY), Post("2", tiny.KIND)], settings, scorer, tap)
    assert labeled == ["1", "2"]


async def test_open_batches_are_bounded_in_bytes_while_the_broker_is_slow(broker, scorer, monkeypatch):
    release = asyncio.Event()
    scored = []

    def score(texts):
        scored.extend(texts)
        return scorer.score(texts)

    async def publish(send, messages):
        await release.wait()
        await send(messages)

    monkeypatch.setattr("hatesift_stream.agents.agent._OPEN_BYTES", 50_000)
    await produce(broker, [post | {"padding": "a" * 10_000} for post in numbered(50)], partition=0)
    async with running(broker, altered(scorer, score), publish):
        await until(lambda: scored)
        await asyncio.sleep(1)
        assert len(scored) <= 10
        release.set()
        await until_committed(broker, 50)


async def test_one_batch_merges_several_partitions(broker, scorer):
    spy = copy(scorer)
    spy.score = Mock(wraps=scorer.score)
    await produce(broker, numbered(20))
    async with running(broker.model_copy(update={"batch_wait_ms": 1000}), spy):
        await until_committed(broker, 20)
    assert 0 < spy.score.call_count < broker.partitions


async def test_a_replay_whose_output_cannot_be_written_ends_with_that_error(settings, scorer):
    def full_disk(topic, events):
        raise OSError("no space left")

    with pytest.raises(OSError, match="no space left"):
        await replay((Post(str(n), tiny.KIND) for n in range(5000)), settings, scorer, full_disk)
