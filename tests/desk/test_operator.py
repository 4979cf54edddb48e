"""The Overview and the page of models claim only what is so."""

import shutil
import time

import pytest

from hatesift_models.gate_report import Check, GateReport
from hatesift_models.registry import Registry
from hatesift_stream.db.leases import lease
from hatesift_stream.events.posts import Post
from hatesift_stream.events.routing import Topic
from hatesift_stream.review import traffic_log
from hatesift_stream.review.traffic import TrafficNote
from hatesift_stream.sources.marked import encode
from tests.desk.making import MODEL, ago, alert
from tests.desk.serving import visitor, words_of
from tests.released.test_released_home import REFRESHED, RELEASED, TRAINED
from tests.scores import Bench, score, unscored


async def run_worker(store, records, scores, at=None):
    """With a Redis of its own, as after a restart."""
    bench = Bench()
    await bench.label(records, scores, at or time.time())
    await bench.labeller.report()
    store.collect(bench.stores.redis)


async def test_the_overview_adds_up_all_workers_across_restarts(store):
    records = [{"text": "a"}, {"text": "b"}, {"text": "c"}, {"text": "d"}, {"no": "text"}]
    for _ in range(2):
        await run_worker(store, records, [score(0.9), score(0.1), score(0.1), unscored("empty")], time.time() - 1000)
    assert traffic_log.read_traffic(store.engine, hours=1)[0].lag_seconds == pytest.approx(1000, abs=60)

    ana = visitor(store)
    store.take(*(alert(n, reason="sample", label="normal") for n in range(5)))
    for label in ("hate", "normal", "normal", "offensive"):
        ana.judge(label)
    words = ana.words("/overview")
    for part in ("Posts 8", "2 unscored", "hate 25% 2 posts", "queue 1", "Dead letters 2", "model 75%", "4.6% to 70%"):
        assert part in words


async def test_records_that_kafka_delivers_again_count_once(sqlite_store):
    stores = Bench().stores
    sent = time.time() - 60

    async def posts_after(count, at):
        """A new worker reads the partition from its start."""
        worker = Bench(stores)
        await worker.label([{"text": "a"}] * count, [score(0.9)] * count, at)
        await worker.labeller.report()
        sqlite_store.collect(stores.redis)
        return sum(period.posts for period in traffic_log.read_traffic(sqlite_store.engine, hours=1))

    assert await posts_after(3, sent) == 3
    assert await posts_after(5, sent) == 5
    assert await posts_after(2, sent + 1) == 7, "a topic that was made afresh"
    assert await posts_after(4, sent + 1) == 9


async def test_a_file_that_is_read_again_counts_once(store):
    for last in (3, 4):
        records = [encode(Post(id=str(n), text="a", from_file=True)) for n in range(last)]
        await run_worker(store, records, [score(0.9)] * last)
    assert sum(period.posts for period in traffic_log.read_traffic(store.engine, hours=1)) == 4


def test_a_worker_is_listed_with_its_model_and_since_when(store):
    for at, model in ((100, "old"), (200, "new"), (300, "new")):
        traffic_log.save_notes(store.engine, [TrafficNote("one", at, model, {"normal": 1})])
    traffic_log.save_notes(store.engine, [TrafficNote("two", 400, "old", {"normal": 1})])
    assert traffic_log.recent_workers(store.engine) == [("two", "old", 400, 400), ("one", "new", 200, 300)]
    assert "Worker one has scored with new since 1970-01-01 00:03 UTC" in visitor(store).words("/models")


def test_a_drift_alarm_is_told_in_plain_words_and_on_the_queue(sqlite_store):
    ana = visitor(sqlite_store)
    assert "No drift signals yet" in ana.words("/models")
    moved = {"signals": ["words"], "words": ["quorp", "not"], "ids": ["77"]}
    window = {"event_id": "w", "at": ago(5), "alarm": True, "signals": {"words": 1.7}, "moved": moved}
    sqlite_store.take(window, topic=Topic.DRIFT)
    assert "rare have become common: 1.7 times the limit. New words: quorp Examples" in ana.words("/models")
    assert ana.page("/models").css_first("a[href='/desk/search?q=77']")
    assert "The feed has changed" in ana.words("/")
    sqlite_store.run_for(days=2)
    assert "The feed has changed" not in ana.words("/")


def test_a_drift_alarm_tells_which_way_each_score_went(sqlite_store):
    moved = {"attributes": ["threat", "insult"], "rose": ["scores", "threat"], "fell": ["insult"]}
    window = {"event_id": "w", "at": ago(5), "alarm": True, "signals": {"scores": 1.4, "attributes": 2}, "moved": moved}
    sqlite_store.take(window, topic=Topic.DRIFT)
    words = visitor(sqlite_store).words("/models")
    assert "hate scores have shifted, higher than before: 1.4 times the limit" in words
    assert "(threatening, higher than before; insulting, lower than before)" in words


def test_a_lead_rolls_back_and_promotes_and_the_page_says_what_scores(sqlite_store):
    shutil.copytree(RELEASED / "home/registry", sqlite_store.settings.registry_url)
    registry = Registry(sqlite_store.settings.registry_url, sqlite_store.settings.cache_dir)
    checks = [Check(name="old skills", current=0.8, candidate=0.7, tolerance=0.02, passed=False)]
    registry.add_report(GateReport(parent="a", outcome="rejected", reason="It forgot.", labels=400, checks=checks))
    lee = visitor(sqlite_store, "lee", lead=True)
    words = lee.words("/models")
    assert f"This server scores with {MODEL}. The promoted model is {REFRESHED}, which this server has not" in words
    assert "old skills failed 0.800 0.700 at most 0.020 worse" in words
    assert [code.text() for code in lee.page("/models").css("form.rulings code")][:2] == [REFRESHED, TRAINED]

    assert "Promoted, and since rolled back" in words_of(lee.submit("/models/rollback", promoted=REFRESHED))
    assert lee.submit("/models/rollback", promoted=REFRESHED).status_code == 409
    assert registry.promoted() == TRAINED
    assert "since rolled back" not in words_of(lee.submit("/models/promote", version=REFRESHED, promoted=TRAINED))
    assert all(deed in lee.words("/audit") for deed in ("rolled back to the model", "promoted the model"))


def test_the_page_tells_how_far_the_next_refresh_is(sqlite_store):
    ana = visitor(sqlite_store)
    sqlite_store.take(alert(1, "the same words"), alert(2, "the same words"))
    ana.judge("hate")
    assert "new to the promoted model: 1. A refresh needs at least 49 more" in ana.words("/models")
    with lease(sqlite_store.engine, "refresh"):
        assert "A refresh is running" in ana.words("/models")
    assert "A refresh is running" not in ana.words("/models")


def test_a_text_past_the_limit_is_refused_and_kept(sqlite_store):
    refused = visitor(sqlite_store).submit("/try", text="x" * 105_000)
    assert "may have 100,000 characters, and this one has 105,000" in words_of(refused)
    assert "x" * 105_000 in refused.text
    assert "maxlength" not in refused.text
