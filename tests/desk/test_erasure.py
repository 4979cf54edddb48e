import random
import re
import time
from itertools import permutations

import pytest

from hatesift_stream.db.database import writing
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.times import DAY
from hatesift_stream.review import collecting, erasure, history, labels, opening, reviewing, search, verdicts
from hatesift_stream.review.labels import LabelledPost
from hatesift_stream.review.recent import RecentPost
from hatesift_stream.review.verdicts import Opinion
from tests.desk.making import ago, alert, author_alert, deletion, report
from tests.scores import Bench, score


def test_a_deletion_erases_the_text_and_keeps_the_verdict(store):
    post = alert(1, "private words", url="https://example.org/private")
    store.take(post)
    store.judge(store.hire("ana"), "hate", "it says private words")
    store.published()
    labels.import_labels(store.engine, [LabelledPost("1", "private words, imported", "hate")])
    assert store.holds("private")

    store.delete("1")
    store.take(post, alert(1, "private words, edited"))
    assert labels.import_labels(store.engine, [LabelledPost("1", "private words", "hate")]) == (0, 0, 1)
    assert not store.holds("private")
    assert (store.holds("author-1"), store.rows("terms")) == (False, 0)
    ((ruling, stored),) = history.listed(store.engine, None)
    assert (ruling.label, ruling.moderator, ruling.post["id"], stored) == ("hate", "ana", "1", None)


def test_a_deletion_leaves_other_copies_and_other_sources(store):
    store.take(alert(1, "same"), alert(2, "same"), alert(1, source="mastodon"))
    store.delete("1")
    store.take(alert(1, "other", source="bluesky"))
    assert [(each.alert.source, each.alert.id, each.size) for each in store.waiting()] == [
        ("x", "2", 1),
        ("mastodon", "1", 1),
        ("bluesky", "1", 1),
    ]
    store.delete("1", source=None)
    assert store.ids() == ["2"]


@pytest.mark.parametrize("deleted", ["first", "edit"])
def test_erasure_reaches_edits_and_retweets_in_any_order(store, deleted):
    for n, order in enumerate(permutations(range(4))):
        steps = [
            (Topic.HATE, alert(f"first{n}", "private one")),
            (Topic.HATE, alert(f"edit{n}", "private two", replaces=[f"first{n}"])),
            (Topic.HATE, alert(f"retweet{n}", "private one", original=f"first{n}")),
            (Topic.DELETIONS, deletion(f"{deleted}{n}")),
        ]
        for step in order:
            store.take(steps[step][1], topic=steps[step][0])
        assert store.waiting() == [], order
    assert not store.holds("private")


async def test_deleting_an_edit_that_raised_no_alert_erases_its_earlier_version(store):
    for n, order in enumerate(permutations([Topic.HATE, Topic.EDITS, Topic.DELETIONS])):
        first, edit = f"1{n}", f"2{n}"
        feed = [
            {"data": {"id": first, "text": "private words", "edit_history_tweet_ids": [first]}},
            {"data": {"id": edit, "text": "kind words", "edit_history_tweet_ids": [first, edit]}},
            {"data": {"delete": {"tweet": {"id": edit}, "event_at": ago(0)}}},
        ]
        published = await Bench().label(feed, [score(0.99), score(0.01)], time.time())
        assert [len(published[topic]) for topic in order] == [1, 1, 1]
        for topic in order:
            store.take(*published[topic], topic=topic)
        assert not store.holds("private"), order


def test_a_deleted_retweet_leaves_its_original(store):
    store.take(alert(1), alert(2, original="1"))
    store.delete("2")
    assert store.ids() == ["1"]


def test_an_account_goes_whole_but_its_later_posts_are_moderated(store):
    store.take(alert(1, "private", author="mo"), alert(2, "private", original="1"), alert(3))
    store.take(author_alert("mo", ["1"]), topic=Topic.AUTHOR)
    labels.import_labels(store.engine, rows := [LabelledPost(None, "private", "hate", "mo")])
    store.delete(None, "mo")
    labels.import_labels(store.engine, rows)
    store.take(
        alert(1, "private", author="mo", at=ago(-5)),
        alert("late", "private", author="mo"),
        alert("new", author="mo", at=ago(-5)),
    )
    store.take(author_alert("mo", ["1", "2"], at=ago(-5)), topic=Topic.AUTHOR)  # its file is read again
    assert store.ids() == ["3", "new"]
    assert not store.holds("private")


def test_an_accounts_deletion_reaches_only_earlier_posts_in_any_order(store):
    for n, order in enumerate(permutations(range(4))):
        author = f"mo{n}"
        steps = [
            (Topic.HATE, alert(f"before{n}", "private", author=author, at=ago(3600))),
            (Topic.DELETIONS, deletion(None, author) | {"at": ago(3000)}),
            (Topic.HATE, alert(f"after{n}", "later one", author=author, at=ago(600))),
            (Topic.HATE, alert(f"again{n}", "later two", author=author, at=ago(600))),
        ]
        for topic, event in [steps[step] for step in order] + steps:
            store.take(event, topic=topic)
        assert [entry.size for entry in store.waiting()] == [n + 1, n + 1], order
    assert not store.holds("private")


def test_an_older_deletion_of_an_account_does_not_shorten_a_newer_one(store):
    for seconds in (600, 3000):
        store.take(deletion(None, "mo") | {"at": ago(seconds)}, topic=Topic.DELETIONS)
    store.take(alert(1, author="mo", at=ago(1000)))
    assert (store.ids(), store.drops()) == ([], {"withdrawn": 1})


@pytest.mark.parametrize(
    "times",
    [
        {"at": -5, "created_at": 2500 * DAY},
        {"at": 2500 * DAY, "created_at": 2500 * DAY, "scored_at": -5},
        {"at": time.time() * 0.999, "scored_at": -5},
    ],
    ids=["the post is backdated", "its producer stamps it with that date", "it is stamped in seconds"],
)
def test_an_erased_authors_own_clock_hides_no_later_post(store, times):
    with writing(store.engine) as connection:
        erasure.erase(connection, [erasure.Name.of("author", None, "mo")], lasting=True)
    store.take(alert(1, author="mo", source="bluesky", **{name: ago(seconds) for name, seconds in times.items()}))
    assert store.ids() == ["1"]


def test_an_archives_posts_go_with_its_deletion_even_if_that_overtakes_them(store):
    store.take(deletion(None, "mo") | {"at": ago(300 * DAY)}, topic=Topic.DELETIONS)
    store.take(*(alert(days, author="mo", at=ago(days * DAY), scored_at=ago(10)) for days in (400, 200)))
    assert store.ids() == ["200"]


async def test_records_that_share_a_stamp_keep_their_order_around_an_accounts_deletion(store):
    posts = [{"id": n, "author": "mo", "text": f"text {n}"} for n in range(4)]
    gone = {"op": "delete", "author": "mo"}
    published = await Bench().label([posts[0], gone, posts[1], gone, posts[2], posts[3]], [score(0.99)] * 4)
    for topic in (Topic.HATE, Topic.DELETIONS):
        store.take(*published[topic], topic=topic)
    assert sorted(store.ids()) == ["2", "3"]


def test_only_deletions_that_met_nothing_are_forgotten(store, monkeypatch):
    monkeypatch.setattr(erasure, "UNMATCHED_DAYS", -1)
    store.take(alert("stored"))
    for post in ("stored", "stored", "late", "never seen"):
        store.delete(post)
    store.take(alert("late"))
    store.tidy()
    store.take(alert("stored"), alert("late"))
    assert (store.ids(), store.rows("erasures")) == ([], 2)


def test_no_erased_text_is_left_in_the_file_after_its_pages_were_rearranged(sqlite_store):
    """With `secure_delete` alone, about one text in a thousand is."""
    store, draw, alive = sqlite_store, random.Random(0), []
    for turn in range(12):
        new = [f"{turn}-{n}" for n in range(600)]
        store.take(*(alert(post, f"<{post}> " * draw.choice([1, 5, 20, 30, 40])) for post in new))
        alive += new
        draw.shuffle(alive)
        store.take(*map(deletion, alive[:450]), topic=Topic.DELETIONS)
        alive = alive[450:]
        files = b"".join(path.read_bytes() for path in store.settings.home.glob("hatesift.db*"))
        found = {post.decode() for post in re.findall(rb"<(\d+-\d+)>", files)}
        assert found <= set(alive)
        assert len(found) > len(alive) * 0.9


def test_a_reason_that_waits_to_be_published_is_erased_too(store):
    ana = store.hire("ana")
    store.take(alert(1), alert(2))
    store.judge(ana, "hate", "it says private words")
    store.judge(ana, "hate", "dehumanising")
    store.delete("1")
    assert not store.holds("private")
    assert [(each["label"], each["reason"]) for each in store.published()] == [("hate", None), ("hate", "dehumanising")]


def test_the_reason_of_an_undone_verdict_expires_with_its_text(store):
    store.take(alert(1))
    verdicts.undo(store.engine, ana := store.hire("ana"), store.judge(ana, "hate", "it says private words"))
    store.run_for(days=6)
    store.tidy(keep_text_days=5)
    assert not store.holds("private")


def test_judged_text_is_still_reached_through_posts_that_expired(store):
    ana = store.hire("ana")
    for post in (alert("first", "private one"), alert("retweet", "private two", original="source")):
        store.take(post)
        store.judge(ana, "hate")
    store.take(alert("edit", replaces=["first"]), alert("source", author="mo"))
    store.run_for(days=6)
    store.tidy(keep_text_days=5)
    assert store.rows("posts") == 2
    store.delete("edit")
    store.delete(None, "mo")
    assert (store.holds("private"), store.rows("handles")) == (False, 0)


def open_two_replies(store):
    """Gives opinions that judge the first with a typed reason, and leave the second for later."""
    store.take(alert(1, reply_to="p"), alert(2, reply_to="p"), alert(3))
    collecting.store_parents(store.engine, [RecentPost("x", "p", "pia", "the parent", time.time() - 90)])
    events = [stable_hash(alert(n)["event_id"]) for n in (1, 2)]
    return store.waiting()[0].id, dict(zip(events, [Opinion("hate", "it says private words"), None], strict=True))


@pytest.mark.parametrize("days", [0, 8], ids=["at once", "after it has expired"])
@pytest.mark.parametrize("quoted", [("p",), (None, "pia"), ("2",), (None, "author-2")], ids=str)
def test_a_reason_goes_with_the_parent_or_a_row_that_was_left_for_later(store, quoted, days):
    lee = store.hire("lee", lead=True)
    verdicts.judge(store.engine, lee, *open_two_replies(store))
    store.delete("3")
    store.run_for(days)
    store.tidy()
    assert store.holds("private")
    store.delete(*quoted)
    assert not store.holds("private")
    assert [(each["id"], each["label"]) for each in store.published()] == [("1", "hate")]


@pytest.mark.parametrize("quoted", [("p",), ("1",), (None, "pat")], ids=["the parent", "a judged row", "a report"])
def test_a_note_and_the_reason_that_follows_it_go_with_whatever_they_may_quote(store, quoted):
    lee = store.hire("lee", lead=True)
    item, opinions = open_two_replies(store)
    store.take(report(1, reply_to="p", reason="he follows me"), alert(4, reply_to="p"))
    first, second = opinions
    reviewing.hand_over(store.engine, lee, item, "a private note", opinions)
    verdicts.judge(store.engine, lee, item, {first: Opinion("hate")})
    verdicts.judge(store.engine, lee, item, {second: Opinion("hate", "as the private note says")})
    store.delete("3")
    assert opening.open_item(store.engine, lee, item).hand_over.note == "a private note"
    store.delete(*quoted)
    assert not store.holds("private")


def test_a_reason_goes_with_a_report_that_it_may_quote(store):
    store.take(report(1, reason="private words"))
    store.judge(store.hire("ana"), "hate", "pat says private words")
    store.delete(None, "pat")
    assert not store.holds("private")


def test_a_bulk_steps_reason_goes_with_a_post_that_it_showed_and_did_not_cover(store):
    item, _ = open_two_replies(store)
    opinion = Opinion("hate", "it says private words")
    verdicts.judge_unread(store.engine, store.hire("ana"), item, "confident", opening.Extent(1, 2), opinion)
    store.delete("2")
    assert not store.holds("private")


def test_a_rulings_reason_goes_with_the_parent(store):
    lee = store.hire("lee", lead=True)
    verdicts.judge(store.engine, lee, *open_two_replies(store))
    verdicts.overturn(store.engine, lee, 1, Opinion("normal", "it answers other private words"))
    store.delete("p")
    assert not store.holds("private")


@pytest.mark.parametrize("erased", ["2", "p"], ids=["a row", "the parent"])
def test_no_reason_or_note_is_stored_if_shown_text_was_erased_while_it_was_typed(store, erased):
    lee = store.hire("lee", lead=True)
    item, opinions = open_two_replies(store)
    store.delete(erased)
    reviewing.hand_over(store.engine, lee, item, "a private note", opinions)
    assert not store.holds("private")
    verdicts.judge(store.engine, lee, item, opinions)
    assert (store.holds("private"), [each["label"] for each in store.published()]) == (False, ["hate"])


def test_a_post_whose_report_named_no_author_still_goes_with_its_author(store):
    for n, order in enumerate(permutations(range(3))):
        steps = [
            (Topic.REVIEW, report(n, "private words", author=None)),
            (Topic.HATE, alert(n, "private words")),
            (Topic.DELETIONS, deletion(None, f"author-{n}")),
        ]
        for step in order:
            store.take(steps[step][1], topic=steps[step][0])
        assert not store.holds("private"), order


def test_the_search_finds_a_reported_post_by_what_its_alert_adds(store):
    store.take(report(1, author=None), alert(1, url="https://example.org/1"))
    assert [post.alert.id for post in search.search(store.engine, "author-1").authors] == ["1"]
    assert [post.alert.id for post in search.search(store.engine, "https://example.org/1").named] == ["1"]
