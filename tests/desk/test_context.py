"""What a moderator has at hand when deciding."""

import pytest

from hatesift_stream.events.routing import Topic
from hatesift_stream.review import erasing, handbook, labels, recent, upkeep
from tests.desk.making import alert
from tests.desk.serving import fields_of, visitor, words_of
from tests.scores import Bench, score

PARENT = {"id": "p", "author": "pat", "text": "private news"}
REPLY = {"id": "r", "author": "mo", "text": "a cruel reply", "reply_to": "p"}


@pytest.fixture(autouse=True)
def no_second_reviews(monkeypatch):
    monkeypatch.setenv("HATESIFT_SECOND_REVIEW", "0")


async def feed(store, bench, record, hate=0.01):
    published = await bench.label([record], [score(hate)] if "text" in record else [])
    await bench.labeller.report()
    for topic in (Topic.HATE, Topic.DELETIONS):
        store.take(*published[topic], topic=topic)
    store.collect(bench.stores.redis)


def in_redis(bench, words):
    redis = bench.stores.redis
    hashes = [key for key in redis.keys("hatesift.recent:*") if redis.type(key) == b"hash"]
    return any(words.encode() in value for key in hashes for value in redis.hvals(key))


@pytest.mark.parametrize("deletion", [{"id": "p"}, {"author": "pat"}, "by hand"], ids=str)
async def test_a_reply_shows_the_parent_that_another_worker_scored_until_that_is_erased(store, deletion):
    one = Bench()
    await feed(store, one, PARENT)
    assert not store.holds("private news"), "nothing flagged replies to it yet"
    await feed(store, Bench(one.stores), REPLY, hate=0.99)
    ana = visitor(store)
    assert "In reply to pat private news a cruel reply" in ana.words("/items/1")

    if deletion == "by hand":
        erasing.erase_everywhere(store.settings, erasing.ErasureRequest([], ["pat"], None), redis=one.stores.redis)
    else:
        await feed(store, one, {"op": "delete"} | deletion)
    assert "In reply to post p, whose text is not stored" in ana.words("/items/1")
    assert (store.holds("private news"), in_redis(one, "private news")) == (False, False)


async def test_parents_are_kept_briefly_within_a_bound_and_only_if_wanted(sqlite_store, monkeypatch):
    monkeypatch.setattr(recent, "MOST_IN_A_PERIOD", 2)
    monkeypatch.setattr(recent, "PERIOD_SECONDS", 10**9)  # so that no period ends meanwhile
    bench = Bench()
    for record, hate in ((PARENT, 0.01), (REPLY, 0.99), ({"id": "late", "text": "past the bound"}, 0.01)):
        await feed(sqlite_store, bench, record, hate)
    assert (in_redis(bench, "private news"), in_redis(bench, "past the bound")) == (True, False)
    assert all(bench.stores.redis.ttl(key) > 0 for key in bench.stores.redis.keys("hatesift.recent:*"))
    sqlite_store.run_for(days=8)
    await upkeep.tidy(sqlite_store.engine, sqlite_store.settings)
    assert not sqlite_store.holds("private news")

    without = Bench(keep_parents=False)
    await feed(sqlite_store, without, PARENT)
    assert not in_redis(without, "private news")


def test_an_item_leads_with_why_it_is_here_and_what_was_decided_before(store):
    store.take(alert("first", "the same words", author="mo"))
    store.judge(store.hire("bo"), "offensive")
    store.take(alert("parent", "a flagged parent", priority=0.1))
    about = {"author": "mo", "community": "kids", "reason": "rule", "rule": "no insults", "reply_to": "parent"}
    store.take(alert("second", "The same words", attributes={"insult": 0.8, "threat": 0.1}, **about))
    words = words_of(visitor(store).submit("/next"))
    for part in (
        "in kids",
        "a flagged parent",
        "It matches the rule no insults. It is probably insulting.",
        "Other flagged posts: 1 offensive.",
        "with it was judged offensive by bo",
        "Hate attacks people for",
    ):
        assert part in words


def test_a_lead_writes_the_guidelines_and_preset_reasons(store):
    store.take(alert(1))
    lee, ana = visitor(store, "lee", lead=True), visitor(store)
    lee.submit("/guidelines", guidelines="Be fair.", presets="Spam\r\n\r\n Raid \r\nSpam", notice="A raid is on.")
    assert all(part in ana.words("/items/1") for part in ("Be fair.", "A raid is on."))
    assert [option.text() for option in ana.page("/items/1").css("[name=preset] option")][1:] == ["Spam", "Raid"]
    assert lee.submit("/guidelines", presets="x" * (handbook.LONGEST_PRESET + 1)).status_code == 400


def test_a_case_goes_to_the_leads_with_a_note_that_an_erasure_reaches(store):
    store.take(alert(1, reply_to="p"), alert(2, reply_to="p"))
    ana, lee = visitor(store), visitor(store, "lee", lead=True)
    ana.submit("/items/1/hand-over", reason="is the private word irony?")
    assert "0 waiting" in ana.words("/")
    assert ana.submit("/items/1/open").status_code == 409
    assert "ana handed this to the leads: is the private word irony?" in words_of(lee.submit("/next", kind="handed"))
    store.delete("2")
    assert (store.holds("private"), "ana handed this to the leads." in lee.words("/items/1")) == (False, True)


def test_a_verdict_names_abuse_and_a_refresh_learns_from_it(store):
    store.take(alert(1, "some words"))
    ana = visitor(store)
    opened = ana.submit("/next")
    (event,) = fields_of(opened, "form.review")["post"]
    ticks = {f"abuse-{event}": ["sexual_harassment", "threat"]}
    assert ana.save(opened, "normal", **ticks).status_code == 400
    ana.save(opened, "offensive", **ticks)
    assert store.published()[0]["abuse"] == ["threat", "sexual_harassment"]
    assert labels.training_labels(store.engine) == [
        ("1", "some words", "offensive", {"threat": 1, "sexual_explicit": 1})
    ]
