"""A verdict belongs to a post, at the version that its moderator saw."""

import itertools
import time

import pytest
from selectolax.lexbor import LexborHTMLParser

from hatesift_stream.desk import access
from hatesift_stream.events.routing import Topic
from hatesift_stream.review import figures, history, labels, opening, reviewing, verdicts
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.verdicts import Opinion
from tests.desk.making import ago, alert, report
from tests.desk.serving import fields_of, path_of, visitor, words_of
from tests.scores import Bench, score


@pytest.fixture(autouse=True)
def no_second_reviews(monkeypatch):
    monkeypatch.setenv("HATESIFT_SECOND_REVIEW", "0")


def pile_on(count, **fields):
    """The first reply is the most urgent."""
    return [alert(n, reply_to="p", priority=0.8 - n / 1000, **fields) for n in range(count)]


def shown(opened):
    return [link.text() for link in LexborHTMLParser(opened.text).css(".row .byline a[href*=posts] bdi")]


def last_labels(store):
    return {event["id"]: event["label"] for event in store.published()}


def watch(moderator, opened):
    return moderator.submit(f"{path_of(opened)}/watch", active="yes", **fields_of(opened, "form.review")).json()


def test_each_row_has_its_own_verdict_and_the_rest_of_the_item_comes_next(store):
    ana, bo = visitor(store), visitor(store, "bo")
    store.take(*reversed(pile_on(12)))
    opened = ana.submit("/next")
    assert shown(opened) == [str(n) for n in range(10)]
    store.take(alert("urgent", priority=0.99), alert("late", reply_to="p", priority=0.1))

    rest = ana.save(opened, None, "normal", None, *["hate"] * 7)
    assert last_labels(store) == {"1": "normal"} | {str(n): "hate" for n in range(3, 10)}
    assert shown(rest) == ["0", "2", "10", "11", "late"]
    assert "Save" in words_of(rest)
    assert "is with ana" in words_of(bo.open(path_of(rest), 409))


def test_copies_that_were_not_shown_are_covered_only_on_request(store):
    ana = visitor(store)
    store.take(*(alert(n, "the same words") for n in range(35)))
    opened = ana.save(ana.submit("/next"), label="hate")
    assert len(store.published()) == 10
    assert "Give 15 more copies" in words_of(opened)

    extent = LexborHTMLParser(opened.text).css_first("[name=copies]").attributes["value"]
    store.take(alert("late", "the same words"))
    assert shown(ana.save(opened, label="hate", copies=extent)) == ["late"]
    assert len(store.published()) == 25


@pytest.mark.parametrize("odd_one", ["normal", None])
def test_copies_are_left_alone_when_the_shown_ones_differ(sqlite_store, odd_one):
    sqlite_store.take(*(alert(n, "the same words") for n in range(12)))
    ana = visitor(sqlite_store)
    ana.save(ana.submit("/next"), odd_one, *["hate"] * 9, copies="2-12")
    assert len(sqlite_store.published()) == (10 if odd_one else 9)


def test_a_raid_is_settled_in_steps_that_say_what_they_cover(store, monkeypatch):
    for module in (opening, verdicts):
        monkeypatch.setattr(module, "MOST_IN_BULK", 40)
    ana = visitor(store)
    store.take(*pile_on(60), alert("threat", reply_to="p", reason="threat"))
    bulk = f"{path_of(ana.submit('/next'))}/bulk"
    page = ana.open(bulk)
    assert "Likely hate: 60 posts" in words_of(page)
    assert "Label the most urgent 40 hate" in words_of(page)
    ana.submit(bulk, label="hate", **fields_of(page, "main form"))

    page = ana.open(bulk)
    assert "Label all 20 hate" in words_of(page)
    store.take(alert("late", reply_to="p", priority=0.9))
    rest = ana.submit(bulk, label="hate", **fields_of(page, "main form"))
    assert shown(rest) == ["late", "threat"]
    assert last_labels(store) == {str(n): "hate" for n in range(60)}
    assert (labels.training_labels(store.engine), figures.agreement_by_day(store.engine, 0)) == ([], {})
    assert "unread, in a bulk step of 20 posts" in ana.words("/verdicts")

    ana.submit("/undo", **fields_of(rest, "form.notice"))
    assert [entry.size for entry in store.waiting(store.named("ana"))] == [22]


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "the edit overtakes"])
def test_an_edited_post_waits_once_at_its_latest_version(store, order):
    for version in [alert(1, "kind words", at=ago(50), priority=0.7), alert(1, "cruel words", at=ago(40))][::order]:
        store.take(version)
    assert [(entry.alert.text, entry.size, entry.priority) for entry in store.waiting()] == [("cruel words", 1, 0.7)]
    ana = visitor(store)
    opened = ana.submit("/next")
    assert all(part in words_of(opened) for part in ("Edited", "Before an edit kind words"))
    ana.save(opened, "hate")
    assert (last_labels(store), store.waiting()) == ({"1": "hate"}, [])


async def test_an_edit_that_is_sent_with_its_post_is_the_later_one_on_any_topic(sqlite_store):
    versions = [{"id": 1, "text": "kind words"}, {"id": 1, "text": "cruel words"}]
    published = await Bench(review_sample=1).label(versions, [score(0.01), score(0.99)])
    for topic in (Topic.HATE, Topic.REVIEW):
        sqlite_store.take(*published[topic], topic=topic)
    assert (sqlite_store.rows("posts"), [each.alert.text for each in sqlite_store.waiting()]) == (2, ["cruel words"])


async def test_an_open_item_notices_an_edit_that_raises_no_alert_and_an_edit_back(sqlite_store):
    worker = Bench()
    times = itertools.count(time.time() - 60)

    async def send(text, hate):
        published = await worker.label([{"id": 1, "text": text}], [score(hate)], next(times))
        for topic in (Topic.HATE, Topic.EDITS):
            sqlite_store.take(*published[topic], topic=topic)

    await send("cruel words", 0.99)
    ana = visitor(sqlite_store)
    opened = ana.submit("/next")
    for text, hate, changes in [
        ("kind words", 0.01, ["edited unseen"]),
        ("cruel words", 0.99, []),
        ("kind words", 0.01, ["edited unseen"]),
        ("worse words", 0.99, ["edited"]),
        ("cruel words", 0.99, []),
    ]:
        await send(text, hate)
        assert [each["change"] for each in watch(ana, opened)["posts"].values()] == changes, text


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_an_edit_back_brings_the_earlier_text_back_and_a_replay_or_a_report_does_not(store, order):
    versions = [alert(1, text, at=ago(age)) for text, age in [("first", 50), ("second", 40), ("first", 30)]]
    for n in [*order, 1]:
        store.take(versions[n])
    store.take(report(1, "second", at=ago(20)))
    assert [(entry.alert.text, entry.size) for entry in store.waiting()] == [("first", 1)]


def test_after_an_edit_back_to_a_judged_text_a_lead_can_rule_on_it(store):
    lead = store.hire("lee", lead=True)
    for text, age, label in [("cruel words", 50, "hate"), ("kind words", 40, "normal")]:
        store.take(alert(1, text, at=ago(age)))
        store.judge(lead, label)
    store.take(alert(1, "cruel words", at=ago(30)))
    assert store.waiting() == []
    verdicts.overturn(store.engine, lead, 1, Opinion("hate"))
    assert last_labels(store) == {"1": "hate"}


def test_a_verdict_on_an_earlier_version_cannot_become_the_last_word(store):
    lead = store.hire("lee", lead=True)
    store.take(alert(1, "kind words", at=ago(50)))
    first = store.judge(lead, "normal")
    store.take(alert(2, "cruel words", replaces=["1"]))
    store.judge(lead, "hate")
    with pytest.raises(ConflictError, match="edited"):
        verdicts.undo(store.engine, lead, first)
    with pytest.raises(ConflictError, match="edited"):
        verdicts.overturn(store.engine, lead, 1, Opinion("offensive"))


def test_an_open_item_notices_deletions_and_edits_and_no_verdict_lands_elsewhere(store):
    ana = visitor(store)
    store.take(*(alert(n, "the same words", at=ago(50)) for n in range(4)))
    opened = ana.submit("/next")
    store.delete("0")
    store.take(alert(1, "other words", at=ago(1)))
    store.take({"event_id": "e", "source": "x", "id": "22", "replaces": ["2"], "at": ago(1)}, topic=Topic.EDITS)
    events = fields_of(opened, "form.review")["post"]
    noticed = {events.index(event): each["change"] for event, each in watch(ana, opened)["posts"].items()}
    assert noticed == {0: "deleted", 1: "edited", 2: "edited unseen"}

    for stale in (["hate", None, None, "hate"], [None, "hate", None, "hate"]):
        refused = ana.save(opened, *stale, reason="my own words")
        assert (refused.status_code, "my own words" in words_of(refused)) == (409, True)
    ana.save(opened, None, None, None, "hate")
    assert last_labels(store) == {"3": "hate"}


def test_a_hold_survives_a_second_tab_and_its_loss_is_told(store, monkeypatch):
    ana, bo = visitor(store), visitor(store, "bo")
    store.take(alert(1), alert(2))
    first = ana.submit("/items/1/open")
    ana.submit("/items/2/open")
    assert "0 waiting" in bo.words("/")

    ana.submit("/items/1/leave")
    assert "You do not hold this item" in ana.words("/items/1")
    assert watch(ana, first)["problem"] is None
    assert "0 waiting" in bo.words("/")

    with monkeypatch.context() as patch:
        patch.setattr(reviewing, "HOLD_SECONDS", -1)
        ana.submit("/items/1/leave")
        ana.submit("/items/1/open")
    bo.submit("/items/1/open")
    assert watch(ana, first)["problem"] == "That item is with bo."


def test_a_verdict_with_an_ended_session_is_refused_with_its_reason_kept(sqlite_store):
    sqlite_store.take(alert(1))
    ana = visitor(sqlite_store)
    opened = ana.submit("/next")
    access.sign_out(sqlite_store.engine, *ana.cookies.values(), 1)
    refused = ana.save(opened, "hate", reason="my own words")
    assert refused.status_code == 401
    assert all(part in words_of(refused) for part in ("session has ended", "Nothing was saved", "my own words"))
    ana.headers["accept"] = "application/json"
    assert ana.save(opened, "hate").json() == {"message": "Your session has ended."}
    assert sqlite_store.published() == []


def test_undo_goes_back_step_by_step_into_one_item_and_names_its_post(store):
    ana = visitor(store)
    store.take(*pile_on(3))
    ana.save(ana.save(ana.submit("/next"), "hate"), "normal")
    ana.submit("/items/1/leave")
    for post, label, size in (("1", "normal", 2), ("0", "hate", 3)):
        queue = ana.open("/")
        assert f"You marked post {post} as {label}" in words_of(queue)
        ana.submit("/undo", **fields_of(queue, "form.notice"))
        assert [entry.size for entry in store.waiting(store.named("ana"))] == [size]
    assert "Undo" not in ana.words("/")


def test_filters_apply_without_their_button_and_stay_in_sight(sqlite_store):
    sqlite_store.take(alert(1, priority=0.9), alert(2, lang="de"))
    opened = visitor(sqlite_store).submit("/next", kind="confident", lang="de")
    assert (shown(opened), "filter: Likely hate, de" in words_of(opened)) == (["2"], True)
    assert LexborHTMLParser(opened.text).css_first("nav a").attributes["href"] == "/desk/?kind=confident&lang=de"


def test_the_queue_has_pages_and_counts_what_was_skipped(sqlite_store):
    sqlite_store.take(*(alert(n, priority=1 - n / 100) for n in range(27)))
    ana = visitor(sqlite_store)
    assert [len(ana.page(f"/?page={n}").css(".entry")) for n in range(2)] == [25, 2]
    me = sqlite_store.named("ana")
    for item in range(1, 28):
        reviewing.skip(sqlite_store.engine, me, item)
    assert "27 skipped" in ana.words("/")
    assert "Nothing is waiting" not in ana.words("/")
    assert "27 waiting" in words_of(ana.submit("/unskip"))


def test_a_shared_reason_goes_with_any_of_its_posts_and_the_preset_stays(store):
    ana = visitor(store)
    store.take(*pile_on(3))
    ana.save(ana.submit("/next"), "hate", "normal", "hate", reason="one says private words", preset="Dehumanising")
    store.delete(None, "author-1")
    assert not store.holds("private")
    assert {event["reason"] for event in store.published()} == {"Dehumanising"}


def test_the_list_of_verdicts_shows_a_copy_that_remains(store):
    store.take(*(alert(n, "the same words") for n in range(3)))
    store.judge(store.hire("ana"), "hate")
    store.delete(None, "author-0")
    ((verdict, post),) = history.listed(store.engine, None)
    assert (verdict.copies, post.alert.text, post.alert.id in "12") == (3, "the same words", True)


def test_a_post_shows_its_own_date(sqlite_store):
    sqlite_store.take(alert(1, created_at="2026-03-04T09:00:00Z"))
    ana = visitor(sqlite_store)
    assert all("4 Mar 2026" in ana.words(path) for path in ("/", "/items/1"))
