"""Threats and the other attributes on the desk."""

import pytest
from fakeredis import FakeRedis, FakeServer
from selectolax.lexbor import LexborHTMLParser

from hatesift_stream.db.keys import author_key, post_key
from hatesift_stream.events.routing import Topic
from tests.desk.making import ago, alert
from tests.desk.serving import visitor, words_of
from tests.scores import Bench, rich_score, score


async def score_with_attributes(texts):
    """Each of three words drives one score."""
    return [
        rich_score(0.01 + 0.9 * ("vermin" in t), threat=0.01 + 0.9 * ("hurt" in t), insult=0.01 + 0.9 * ("fool" in t))
        for t in texts
    ]


def threat(post, text=None, **fields):
    found = rich_score(threat=0.93, insult=0.31)
    about = {"reason": "threat", "label": found.label, "scores": found.scores, "attributes": found.attributes}
    return alert(post, text or f"I will hurt you, number {post}", **about | fields)


def test_threats_have_a_filter_and_join_a_pile_on(store):
    store.take(alert(1), alert(2, reply_to="victim"), threat(3, reply_to="victim"), topic=Topic.REVIEW)
    (entry,) = store.waiting(kind="threat")
    assert (entry.size, entry.is_pile_on) == (2, True)
    ana = visitor(store)
    assert ana.page("/?kind=threat").css_first("option[selected]").text() == "Likely threat"
    assert all(part in ana.words(f"/items/{entry.id}") for part in ("threat 0.93", "hate 0.93"))


def test_an_item_shows_its_attributes_and_one_without_any_shows_none(sqlite_store):
    sqlite_store.take(threat(1), alert(2))
    ana = visitor(sqlite_store)
    assert "Chance that it is Threatening 0.93 Insulting 0.31 Sexually explicit 0.01" in ana.words("/items/1")
    assert "Chance that it is" not in ana.words("/items/2")


@pytest.mark.parametrize("why", [{"reason": "rule", "rule": "banned"}, {"reason": "report"}], ids=["rule", "report"])
def test_a_screened_post_shows_its_scores_and_no_parts(sqlite_store, why):
    found = rich_score()._replace(ensemble=None, members=None, stacked=None)
    scores = {
        name: getattr(found, name) for name in ("label", "scores", "attributes", "ensemble", "members", "stacked")
    }
    sqlite_store.take(alert(1, "a lovely day", stage="screen", **scores, **why))

    async def screen(texts):
        return [found] * len(texts)

    lee = visitor(sqlite_store, "lee", lead=True, score=screen)
    for page in (lee.open("/items/1"), lee.open(f"/posts/{post_key('x', '1')}"), lee.submit("/try", text="a day")):
        words = words_of(page)
        assert "The model says normal Hate 0.01" in words
        assert "from the quick screen" in words
        assert "The model's parts" not in words
    assert "a lovely day" in lee.words("/")
    lee.judge("normal")
    for path in ("/verdicts", "/search?q=lovely", f"/authors/{author_key('x', 'author-1')}"):
        assert "a lovely day" in lee.words(path)


@pytest.mark.parametrize(("make", "word", "hint"), [(threat, "hurt", "less threatening"), (alert, "vermin", "hateful")])
def test_an_items_marks_follow_the_score_that_raised_it(sqlite_store, make, word, hint):
    sqlite_store.take(make(1, "we hurt vermin"))
    ana = visitor(sqlite_store, score=score_with_attributes)
    pieces = ana.get(ana.page("/items/1").css_first("[data-words]").attributes["data-words"]).json()
    assert [piece for piece, level in pieces if level] == [word]
    assert hint in ana.words("/items/1")


@pytest.mark.parametrize(
    ("text", "marked", "tags"),
    [
        ("fool we hurt vermin", ["hurt"], ["Threatening", "Insulting"]),
        ("you vermin fool", ["vermin"], ["Insulting"]),
        ("you old fool", ["fool"], ["Insulting"]),
        ("a lovely day", [], []),
    ],
)
def test_a_tried_text_is_marked_for_its_gravest_score(sqlite_store, text, marked, tags):
    page = LexborHTMLParser(visitor(sqlite_store, score=score_with_attributes).submit("/try", text=text).text)
    assert [mark.text() for mark in page.css(".text mark")] == marked
    assert [tag.text() for tag in page.css(".post .tag")] == tags


async def test_the_models_page_says_how_far_the_window_is_and_which_attribute_moved(sqlite_store):
    bench = Bench(drift_minutes=0)
    await bench.label([{"text": "a"}] * 800, [score(0.1)] * 800)
    await bench.labeller.report()
    ana = visitor(sqlite_store, redis=bench.stores.redis)
    assert "The first window has 750 of its 2,000 posts" in ana.words("/models")

    moved = {"signals": ["attributes"], "attributes": ["threat"]}
    event = {"event_id": "w", "at": ago(5), "alarm": True, "signals": {"attributes": 2}, "moved": moved}
    sqlite_store.take(event, topic=Topic.DRIFT)
    assert all(
        part in ana.words("/models")
        for part in ("The next window has 750", "differently (threatening): 2.0 times the limit")
    )

    down = FakeServer()
    down.connected = False
    assert "Redis does not answer" in visitor(sqlite_store, "bo", redis=FakeRedis(server=down)).words("/models")


async def test_the_overview_counts_threats(sqlite_store):
    bench = Bench()
    await bench.label([{"text": "a"}] * 3, [rich_score(threat=0.9), rich_score(0.9, threat=0.9), rich_score(0.9)])
    await bench.labeller.report()
    sqlite_store.collect(bench.stores.redis)
    assert "Likely threats 2" in visitor(sqlite_store).words("/overview")
