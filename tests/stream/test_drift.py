"""Planted shifts in invented scores, through the labeller, Redis and the drift role."""

import itertools
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_stream.db.database import using_database
from hatesift_stream.drift.explanation import ASKED
from hatesift_stream.drift.samples import KEPT, Samples, erase_samples
from hatesift_stream.drift.signals import signals
from hatesift_stream.drift.summary import merge, summarise
from hatesift_stream.drift.windows import Windows
from hatesift_stream.events.posts import Post
from hatesift_stream.events.routing import Topic
from hatesift_stream.review import labels
from hatesift_stream.runtime.ingest import from_file
from hatesift_stream.settings import Settings
from tests import tiny
from tests.desk.making import Store, alert
from tests.scores import Bench, by_topic, manifest, rich_score, score, unscored

YESTERDAY = time.time() - 86_400


class Feed:
    """Drifted posts have the id `new N`, a new word, and sketches that lie elsewhere."""

    def __init__(self, workers=1, drift_minutes=0):
        # With no parents kept, any text in Redis is drift's own.
        settings = {"drift_minutes": drift_minutes, "keep_parents": False}
        first = Bench(**settings)
        self.redis = first.stores.redis
        self.workers = itertools.cycle([first, *(Bench(first.stores, **settings) for _ in range(workers - 1))])
        self._draw, self._numbers = np.random.default_rng(0), itertools.count()
        self.verdicts = (0, 0)

    def post(self, is_new, model, word, hate):
        sketch = self._draw.normal(size=32) + 1.0 * is_new + 3 * (model.checksums["trunk.safetensors"] != "t1")
        aspect = 3 if is_new else int(self._draw.integers(5))
        text = f"{tiny.KIND} {self._draw.choice(tiny.FILLERS)} {word if is_new else ''}"
        post = {"id": f"{'new' if is_new else 'old'} {next(self._numbers)}", "text": text, "author": "ann"}
        return post, score(self._draw.uniform(0, hate), manifest=model, aspect=aspect, sketch=sketch.tolist())

    async def add(self, count, share=0.0, model=None, word="snorkle", hate=0.3, at=None):
        for start in range(0, count, 500):
            drawn = [
                self.post(self._draw.random() < share, model or manifest(), word, hate)
                for _ in range(min(500, count - start))
            ]
            worker = next(self.workers)
            await worker.label(*zip(*drawn, strict=True), at)
            await worker.labeller.report()

    def disagreement(self, model):
        return self.verdicts

    def close(self):
        messages, sent = Windows(self.redis, "hatesift.", self.disagreement).close()
        sent()
        return by_topic(messages)

    async def alarms(self, windows, **options):
        found = []
        for _ in range(windows):
            await self.add(2000, **options)
            (event,) = self.close()[Topic.DRIFT]
            found.append(event["alarm"])
        return found


async def test_a_lasting_change_raises_one_alarm_that_says_what_moved_and_asks_about_it():
    feed = Feed(workers=3)
    assert await feed.alarms(3) + await feed.alarms(1, share=0.15) == [False] * 4
    await feed.add(2000, share=0.15)
    published = feed.close()
    (event,), asked = published[Topic.DRIFT], published[Topic.REVIEW]
    assert (event["alarm"], event["window"], event["posts"]) == (True, 5, 2000)
    assert set(event["moved"]["signals"]) == {"vectors", "words", "aspects"}
    assert (event["moved"]["aspect"], event["moved"]["words"]) == ("cluster 3", ["snorkle"])
    assert {alert["id"] for alert in asked} > set(event["moved"]["ids"]) > set()
    assert len(asked) == ASKED
    assert all(alert["reason"] == "drift" and "snorkle" in alert["text"] for alert in asked)
    assert await feed.alarms(4, share=0.15) == [False] * 4


def sketch_table(draw, posts, move=0.0):
    points = np.column_stack([np.ones(posts), draw.normal(size=(posts, 32))])
    points[:, 1] += move
    return {"vectors:t1": points.T @ points}


@pytest.mark.parametrize("reference_posts", [500, 2000, 10_000])
def test_chance_seldom_reaches_the_limit_however_small_the_reference(reference_posts):
    draw = np.random.default_rng(0)
    measured = [signals(sketch_table(draw, reference_posts), sketch_table(draw, 2000)) for _ in range(100)]
    assert sum(each["vectors"] >= 1 for each in measured) <= 1


def test_a_move_of_a_fifth_of_a_deviation_is_over_the_limit():
    draw = np.random.default_rng(0)
    measured = [signals(sketch_table(draw, 10_000), sketch_table(draw, 2000, move=0.2)) for _ in range(20)]
    assert sum(each["vectors"] >= 1 for each in measured) >= 18


async def test_a_single_odd_window_raises_none():
    feed = Feed()
    assert not any(await feed.alarms(2) + await feed.alarms(1, share=0.5) + await feed.alarms(2))


@pytest.mark.parametrize("model", [manifest("v2"), manifest("v2", "t2")], ids=["members", "trunk"])
async def test_a_swap_raises_no_alarm_and_a_later_change_does(model):
    feed = Feed()
    await feed.alarms(2)
    await feed.add(1000)
    await feed.add(1000, model=model, hate=0.03)
    feed.close()
    assert not any(await feed.alarms(3, model=model, hate=0.03))
    assert await feed.alarms(2, model=model, hate=0.3) == [False, True]


async def test_new_members_keep_the_reference_of_the_trunk():
    feed = Feed()
    await feed.alarms(2)
    assert await feed.alarms(2, share=0.15, word="", model=manifest("v2")) == [False, True]


async def test_moderators_who_turn_against_the_model_raise_an_alarm():
    feed = Feed()
    feed.verdicts = (30, 100)
    assert not any(await feed.alarms(3))
    feed.verdicts = (70, 100)
    assert await feed.alarms(4) == [False, True, False, False]


async def test_a_verdict_counts_against_the_model_that_it_judged(tmp_path):
    settings = Settings.load(home=tmp_path)
    feed = Feed()
    numbers = itertools.count()
    with using_database(settings) as engine:
        store = Store(engine, settings)
        ana = store.hire("ana")
        feed.disagreement = lambda model: labels.disagreement(engine, model, 100)

        def judge(model, disputed_of_100):
            for label, count in (("normal", disputed_of_100), ("hate", 100 - disputed_of_100)):
                for _ in range(count // 10):
                    store.take(*(alert(next(numbers), model=model, reply_to="a") for _ in range(10)))
                    store.judge(ana, label)

        judge("v1", 50)
        assert await feed.alarms(1) + await feed.alarms(1, model=manifest("v2")) == [False, False]
        judge("v2", 10)
        assert await feed.alarms(1, model=manifest("v2")) == [False]
        judge("v2", 60)
        assert await feed.alarms(2, model=manifest("v2")) == [False, True]


async def test_workers_on_a_fast_feed_share_one_window_per_span_of_record_time():
    feed = Feed(workers=2, drift_minutes=8)
    for minute in range(8):
        assert not feed.close()
        await feed.add(1000, at=YESTERDAY + 60 * minute)
    assert [event["posts"] for event in feed.close()[Topic.DRIFT]] == [2000]


async def test_a_files_posts_all_count_although_they_arrive_at_once():
    feed = Feed(drift_minutes=5)
    bench = next(feed.workers)
    async for chunk in from_file(Post(str(n), tiny.KIND) for n in range(10_250)):
        scores = [score(0.3 if int(each.key) >= 6000 and int(each.key) % 2 else 0.01) for each in chunk.messages]
        await bench.label([each.value for each in chunk.messages], scores, YESTERDAY)
        await bench.labeller.report()
    assert [event["alarm"] for event in feed.close()[Topic.DRIFT]] == [False] * 4 + [True]


async def test_a_wave_of_threats_with_no_hate_raises_an_alarm_and_asks_about_the_near_misses():
    feed = Feed()
    bench = next(feed.workers)
    draw = np.random.default_rng(0)
    for share in (0.001, 0.001, 0.001, 0.05, 0.05):
        threats = draw.choice([0.01, 0.4, 0.9], 2000, p=[1 - share, share / 2, share / 2]).tolist()
        scores = [rich_score(threat=threat)._replace(sketch=draw.normal(size=32).tolist()) for threat in threats]
        await bench.label([{"id": f"{share} {draw.random()}", "text": "a"} for _ in scores], scores)
        await bench.labeller.report()
    published = feed.close()
    assert [event["alarm"] for event in published[Topic.DRIFT]] == [False] * 4 + [True]
    moved = published[Topic.DRIFT][-1]["moved"]
    assert (moved["signals"], moved["attributes"]) == (["attributes"], ["threat"])
    assert (moved["rose"], moved["fell"]) == (["threat"], [])
    near_misses = [alert for alert in published[Topic.REVIEW] if alert["attributes"]["threat"] == 0.4]
    assert len(near_misses) >= ASKED / 5


@pytest.mark.parametrize(("before", "after", "direction"), [(0.01, 0.2, "rose"), (0.2, 0.01, "fell")])
async def test_an_alarm_says_which_way_the_scores_went(before, after, direction):
    feed = Feed()
    bench = next(feed.workers)
    for hate in (before, after, after):
        await bench.label([{"text": "a"}] * 2000, [score(hate)] * 2000)
        await bench.labeller.report()
    moved = feed.close()[Topic.DRIFT][-1]["moved"]
    assert [way for way in ("rose", "fell") if "scores" in moved[way]] == [direction]


async def test_an_event_is_offered_until_the_broker_has_it():
    feed = Feed()
    await feed.add(2000)
    first, _ = Windows(feed.redis, "hatesift.").close()
    assert feed.close() == by_topic(first) != {}
    assert not feed.close()


async def test_a_feed_of_one_text_or_of_no_scorable_text_gives_finite_signals():
    feed, bench = Feed(), Bench(drift_minutes=0)
    feed.redis = bench.stores.redis
    for each in (score(0.1), score(0.1), unscored("language"), unscored("language")):
        await bench.label([{"text": "a"}] * 2000, [each] * 2000)
        await bench.labeller.report()
    events = feed.close()[Topic.DRIFT]
    assert all(value >= 0 for event in events for value in event["signals"].values())
    assert [event.get("moved", {}).get("signals") for event in events] == [None, None, None, ["unscored"]]


async def test_samples_are_bounded_expire_and_stay_erased():
    feed = Feed()
    await feed.add(6000)
    samples = Samples(feed.redis, "hatesift.")
    kept = samples.all()
    assert len(kept) == KEPT
    assert all(feed.redis.ttl(key) > 0 for key in feed.redis.scan_iter())
    assert erase_samples(feed.redis, "hatesift.", "x", kept[0].alert.id, None) == 0
    assert erase_samples(feed.redis, "hatesift.", "plain", kept[0].alert.id, None) == 1
    assert erase_samples(feed.redis, "hatesift.", None, None, "ann") == KEPT - 1
    samples.add(kept[:5])
    texts = (feed.redis.dump(key) for key in feed.redis.scan_iter())
    assert not any(b"garden" in text for text in texts)


@given(st.lists(st.tuples(st.text(max_size=20), st.floats(0, 1)), min_size=2, max_size=20), st.data())
def test_summaries_of_any_split_add_up_to_the_whole(posts, data):
    texts, scores = [text for text, _ in posts], [score(hate, sketch=[hate] * 32) for _, hate in posts]
    cut = data.draw(st.integers(1, len(posts) - 1))
    whole = summarise(texts, scores)
    merged = merge([summarise(texts[:cut], scores[:cut]), summarise(texts[cut:], scores[cut:])])
    assert merged.keys() == whole.keys()
    assert all(np.allclose(merged[name], whole[name]) for name in whole)
