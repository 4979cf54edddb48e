"""Looking things up, and answering for them."""

import csv
import io
import random

import pytest

from hatesift_stream.db.keys import author_key, post_key
from hatesift_stream.review import labels, search
from tests.desk.making import alert, report
from tests.desk.serving import fields_of, visitor, words_of


@pytest.fixture(autouse=True)
def no_second_reviews(monkeypatch):
    monkeypatch.setenv("HATESIFT_SECOND_REVIEW", "0")


def test_one_box_finds_ids_urls_authors_and_words(store):
    store.take(alert(1, "Zorbs, GO home", url="https://example.org/1", author="mo"), alert(2, "去死吧 zorbs\0"))
    store.take(alert(3, "edited", replaces=["30"]))

    def ids(query):
        found = search.search(store.engine, query)
        return [[post.alert.id for post in posts] for posts in (found.named, found.authors, found.by_words.posts)]

    assert ids("1") == ids("https://example.org/1") == [["1"], [], []]
    assert ids("30") == [["3"], [], []]
    assert ids("mo") == [[], ["1"], []]
    assert ids("home zorbs") == [[], [], ["1"]]
    assert ids("ZORBS\0") == [[], [], ["2", "1"]]
    assert ids("去死") == [[], [], ["2"]]
    assert ids("zorb") == ids("%") == [[], [], []]


def test_paging_through_words_finds_exactly_the_posts_that_have_them(store, monkeypatch):
    monkeypatch.setattr(search, "PAGE", 3)
    monkeypatch.setattr(search, "_MOST_CANDIDATES", 5)
    draw = random.Random(0)
    texts = [" ".join(draw.sample(["red", "green", "blue", "grey", "pink"], 3)) for _ in range(40)]
    store.take(*(alert(n, text) for n, text in enumerate(texts)))
    for words in (["red"], ["red", "blue"], ["grey", "pink", "green"]):
        pages = [search.search(store.engine, " ".join(words)).by_words]
        while pages[-1].older:
            pages.append(search.search(store.engine, " ".join(words), pages[-1].older).by_words)
        found = [int(post.alert.id) for page in pages for post in page.posts]
        assert found == [n for n, text in enumerate(texts) if set(words) <= set(text.split())][::-1]


def test_one_appeal_is_granted_without_touching_the_other_copies(store):
    store.take(*(alert(n, "the same words", rule="banned") for n in range(3)))
    store.take(report(1, "the same words", reporter="pat", reason="it targets me"))
    store.judge(store.hire("ana"), "hate")
    store.published()
    lee = visitor(store, "lee", lead=True)
    path = lee.page("/search?q=1").css_first("a[href*=posts]").attributes["href"].removeprefix("/desk")
    action = lee.page(path).css_first("form.ruling").attributes["action"].removeprefix("/desk")

    story = words_of(lee.submit(action, label="normal", appeal="on", reason="a quotation"))
    assert [(event["id"], event["label"]) for event in store.published()] == [("1", "normal")]
    assert [post.label for post in labels.labelled_posts(store.engine)] == ["hate", "hate", "normal"]
    for part in ("rule banned", "it targets me", "Hate 0.93", "Overturned", "overturns hate, on appeal", "a quotation"):
        assert part in story

    store.delete("1")
    assert "An erased post" in lee.words("/search?q=1")
    assert "overturns hate, on appeal" in lee.words(path)


def test_no_page_gives_away_the_verdict_on_a_post_that_waits_for_a_second_review(sqlite_store):
    bo = visitor(sqlite_store, "bo")
    sqlite_store.take(alert(1))
    paths = ["/search?q=1", f"/posts/{post_key('x', '1')}", f"/authors/{author_key('x', 'author-1')}"]
    before = [bo.words(path) for path in paths]
    sqlite_store.judge(sqlite_store.hire("ana"), "offensive", second_review=1)
    assert [bo.words(path) for path in paths] == before


def test_an_authors_page_has_their_record_and_all_their_posts(store):
    store.take(*(alert(n, author="mo") for n in range(27)), alert("other"))
    store.judge(store.hire("bo"), "hate")
    ana = visitor(store)
    path = f"/authors/{author_key('x', 'mo')}"
    assert "1 hate, 26 not judged" in ana.words(path)
    older = ana.page(path).css_first("a[href*=before]").attributes["href"].removeprefix("/desk")
    assert [len(ana.page(each).css("main article")) for each in (path, older)] == [25, 2]


def test_a_lead_previews_exports_and_erases_an_author(store):
    store.take(alert(1, "private words", author="momo"), alert(2, "a retweet", original="1"), alert(3))
    store.take(report(1, "private words", reporter="patpat"), report(3, reporter="momo", reason="private complaint"))
    store.judge(store.hire("ana"), "hate")
    lee = visitor(store, "lee", lead=True)
    assert "Nothing is stored under that id" in words_of(lee.submit("/privacy", what="author", name="mmoo"))
    preview = lee.submit("/privacy", what="author", name="momo")
    assert "edits and retweets 2 Reports 2" in words_of(preview)

    form = fields_of(preview, "form.card")
    exported = lee.submit("/privacy/export", **form)
    (post,) = exported.json()["alerts"]
    assert (post["text"], post["verdicts"][0]["label"], len(post["reports"])) == ("private words", "hate", 1)
    assert exported.json()["reports_made"][0]["reason"] == "private complaint"
    assert not any(name in exported.text for name in ("patpat", '"ana"', "a retweet"))

    assert "by lee. Flagged posts, with their edits and retweets 2" in words_of(lee.submit("/privacy/erase", **form))
    assert (store.ids(), store.holds("private"), store.holds("momo")) == (["3"], False, False)
    assert "lee erased 2 posts. Receipt" in lee.words("/audit")


def test_the_transparency_report_outlives_texts_and_replays(store):
    alerts = [alert(1), alert(2), alert(3, reason="rule", rule="=banned"), report(4), alert(5, reason="sample")]
    store.take(*alerts)
    lee = visitor(store, "lee", lead=True)
    store.run_for(days=0.5)
    opened = lee.submit("/next")
    (event,) = fields_of(opened, "form.review")["post"]
    lee.save(opened, "hate", preset="Dehumanising", **{f"abuse-{event}": "threat"})
    lee.judge("normal")
    lee.submit("/verdicts/1/overturn", label="normal", appeal="on")
    lee.submit("/verdicts/2/overturn", label="normal", appeal="on")

    figures = lee.open("/report?form=json").json()
    assert figures["detected by"] == {
        "the model": 2,
        "users' reports": 1,
        "rules": 1,
        "random samples": 1,
        "drift alarms": 0,
        "repeat authors": 0,
    }
    assert figures["reasons"] == {"hate: Dehumanising": 1, "normal: No preset reason": 1}
    assert (figures["decisions"]["all"], figures["abuse"]) == (2, {"threat": 1})
    assert list(figures["appeals"].values()) == [2, 1, 0, 1]
    assert figures["time"]["median seconds to a decision"] == pytest.approx(43_200, abs=300)
    assert "Median time to a decision 12 h" in lee.words("/report")
    rows = list(csv.reader(io.StringIO(lee.open("/report?form=csv").text)))
    assert ["rules", "'=banned", "1"] in [row[2:] for row in rows]

    store.delete("1")
    store.run_for(days=8)
    store.tidy()
    store.take(*alerts)
    assert lee.open("/report?form=json").json() == figures
    assert lee.open("/report?form=json&first=2020-01-01&last=2020-12-31").json()["volume"]["alerts"] == 0
    lee.open("/report?first=2021-01-01&last=2020-01-01", 400)
