import asyncio
import json
import random
import time

import pytest

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import writing
from hatesift_stream.events.times import DAY
from hatesift_stream.refresh.watcher import labels_digest
from hatesift_stream.review import figures, history, labels, moderators, outbox, reviewing, verdicts
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.figures import Share
from hatesift_stream.review.labels import LabelledPost
from hatesift_stream.review.verdicts import Opinion
from tests.desk.making import MODEL, alert, until


def trained(store):
    return {label.id: label.label for label in labels.training_labels(store.engine)}


def test_a_bulk_verdict_is_published_for_each_post_without_its_text(store):
    first, second = alert(1, "zorbs are vermin"), alert(2, "zorbs are vermin")
    store.take(first, second)
    store.judge(store.hire("ana"), "hate", "dehumanising")
    one, two = store.published()
    assert one.pop("event_id") not in (two["event_id"], first["event_id"])
    assert one.pop("at").endswith("Z")
    assert one == dict.fromkeys(("community", "url", "extra", "cid", "instance")) | {
        "author": "author-1",
        "schema": 1,
        "id": "1",
        "source": "x",
        "post_event_id": first["event_id"],
        "action": "verdict",
        "label": "hate",
        "abuse": [],
        "reason": "dehumanising",
        "moderator": "ana",
    }
    assert (two["id"], store.waiting(), store.published()) == ("2", [], [])
    assert labels.training_labels(store.engine) == [("2", "zorbs are vermin", "hate", {})]


def test_a_rescore_never_overrides_a_person(store):
    store.take(alert(1))
    assert trained(store) == {}
    store.judge(store.hire("ana"), "normal")
    store.take(alert(1, model="newer", priority=1))
    assert (store.waiting(), trained(store)) == ([], {"1": "normal"})


def test_undo_returns_the_posts_to_their_moderator(store):
    ana, bo = store.hire("ana"), store.hire("bo")
    store.take(alert(1, "same"), alert(2, "same"))
    action = store.judge(ana, "hate", second_review=1)
    with pytest.raises(ConflictError):
        verdicts.undo(store.engine, bo, action)
    verdicts.undo(store.engine, ana, action)
    store.take(alert(3, "same"))
    assert ([each.size for each in store.waiting(ana)], store.waiting(bo), trained(store)) == ([3], [], {})
    assert [(each["action"], each["label"]) for each in store.published()] == [("verdict", "hate")] * 2 + [
        ("undo", None)
    ] * 2
    with pytest.raises(ConflictError):
        verdicts.undo(store.engine, ana, action)


def test_a_second_review_goes_to_someone_else_and_changes_nothing(store):
    ana = store.hire("ana")
    store.take(alert(1), alert(2))
    store.judge(ana, "hate", second_review=1)
    bo = store.hire("bo")
    assert store.ids(bo) == ["2"], "there was nobody to ask"
    store.judge(ana, "hate", second_review=1)
    assert (store.ids(ana), store.ids(bo)) == ([], ["2"])
    with pytest.raises(ConflictError):
        reviewing.claim(store.engine, ana, store.waiting(bo)[0].id)

    verdicts.undo(store.engine, bo, store.judge(bo, "hate"))
    store.judge(bo, "normal", second_review=1)
    assert (trained(store), len(store.published()), store.rows("items")) == ({"1": "hate", "2": "hate"}, 2, 0)
    records = figures.records(store.engine, 0)
    assert (records[ana.id], records[bo.id]) == ((2, (2, 2), (0, 1), 0), (1, (0, 1), (0, 1), 0))
    assert [each.verdict.second for each in history.listed(store.engine, None, disputed=True)] == [("bo", "normal")]


def test_an_overturn_can_be_extended_to_the_copies_of_one_text(store):
    ana, lead = store.hire("ana"), store.hire("lee", lead=True)
    store.take(alert(1, "same", reply_to="p"), alert(2, "same"), alert(3, reply_to="p"))
    action = store.judge(ana, "hate")
    store.published()
    (ruling,) = (each for each, _ in history.listed(store.engine, ana.id) if each.copies == 2)
    verdicts.overturn(store.engine, lead, ruling.id, Opinion("normal", "a quotation"), with_copies=True)
    assert [(each["id"], each["action"], each["moderator"]) for each in store.published()] == [
        ("1", "overturn", "lee"),
        ("2", "overturn", "lee"),
    ]
    assert trained(store) == {"2": "normal", "3": "hate"}
    assert figures.records(store.engine, 0)[ana.id].overturned == 1
    with pytest.raises(ConflictError):
        verdicts.undo(store.engine, ana, action)
    with pytest.raises(ConflictError):
        verdicts.overturn(store.engine, lead, ruling.id, Opinion("hate"))


def test_training_labels_are_in_the_order_of_each_texts_latest_verdict(store):
    ana = store.hire("ana")
    for post, (text, label) in enumerate([("first", "normal"), ("second", "normal"), ("first", "hate")]):
        store.take(alert(post, text))
        store.judge(ana, label)
    assert [each[1:3] for each in labels.training_labels(store.engine)] == [("second", "normal"), ("first", "hate")]


def test_a_moderator_can_be_kept_out_of_training(store):
    labels.import_labels(store.engine, [LabelledPost("old", "some words", "not_hate")])
    store.take(alert(1, "some words"))
    store.judge(store.hire("ana"), "hate")
    assert trained(store) == {"1": "hate"}
    moderators.set_training(store.engine, "ana", False)
    assert (trained(store), labels.disagreement(store.engine, MODEL, 9)) == ({"old": "not_hate"}, (0, 0))


def rated(store):
    return [(each.label, each.attributes) for each in labels.training_labels(store.engine)]


def test_ratings_add_up_until_the_label_changes(store):
    def add(label, **attributes):
        return labels.import_labels(store.engine, [LabelledPost("1", "words", label, attributes=attributes)]).new

    assert [add("unknown", threat=1), add("toxic"), add("unknown", insult=0.25), add("toxic", threat=1)] == [1, 1, 1, 0]
    assert rated(store) == [("toxic", {"threat": 1, "insult": 0.25})]
    before = labels_digest(labels.training_labels(store.engine))
    assert add("toxic", threat=0.5) == 1
    assert labels_digest(labels.training_labels(store.engine)) != before
    add("normal")
    assert rated(store) == [("normal", {})]


def test_a_verdict_overrules_earlier_ratings_and_outlives_later_ones(store):
    def add(**attributes):
        labels.import_labels(store.engine, [LabelledPost("1", "words", "unknown", attributes=attributes)])

    add(threat=1)
    store.take(alert(1, "words"))
    store.judge(store.hire("ana"), "normal")
    assert rated(store) == [("normal", {})]
    add(profanity=1)
    add(insult=0)
    assert rated(store) == [("normal", {"profanity": 1, "insult": 0})]
    moderators.set_training(store.engine, "ana", False)
    assert rated(store) == [("unknown", {"profanity": 1, "insult": 0})]


def test_an_import_adds_only_what_is_new(store):
    rows = [LabelledPost("1", "one", "hate"), LabelledPost(None, "two", "normal"), LabelledPost(None, "two", "normal")]
    assert labels.import_labels(store.engine, rows) == (2, 1, 0)
    assert labels.import_labels(store.engine, rows) == (0, 3, 0)
    assert labels.import_labels(store.engine, [LabelledPost("1", "one", "offensive")]) == (1, 0, 0)
    store.take(alert(3))
    store.judge(store.hire("ana"), "hate")
    assert labels.import_labels(store.engine, labels.labelled_posts(store.engine)) == (0, 3, 0)
    assert trained(store) == {None: "normal", "1": "offensive", "3": "hate"}


def test_the_figures_count_texts_and_the_estimate_counts_samples(store):
    ana, sample = store.hire("ana"), {"reason": "sample", "label": "normal"}
    batches = [
        ([alert(f"copy {n}", "same") for n in range(5)], "offensive"),
        ([alert(1)], "hate"),
        ([alert(2, reason="uncertain")], "normal"),
        ([alert(3, reason="language", label="unscored", scores=None, members=None, stacked=None)], "hate"),
        ([alert(4, **sample)], "hate"),
        ([alert(5, "hello", **sample), alert(6, "hello", **sample)], "offensive"),
    ]
    for alerts, label in batches:
        store.take(*alerts)
        store.judge(ana, label)
    assert [labels.disagreement(store.engine, MODEL, last) for last in (99, 1)] == [(2, 4), (0, 1)]
    assert labels.disagreement(store.engine, "another", 99) == (0, 0)
    store.delete("1")
    assert labels.disagreement(store.engine, MODEL, 99) == (2, 4)
    assert figures.missed(store.engine, 0) == (1, 3)
    assert figures.agreement_by_day(store.engine, time.time() - 2.7 * DAY) == {2: (2, 5)}


@pytest.mark.parametrize("share", [Share(0, 50), Share(3, 200), Share(7, 7)])
def test_the_interval_is_wilsons(share):
    from scipy.stats import binomtest

    assert share.interval == pytest.approx(tuple(binomtest(*share).proportion_ci(method="wilson")), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_topic_and_the_queue_agree_with_the_store_after_any_history(store, seed):
    draw, people, actions, alive = random.Random(seed), [store.hire("ana"), store.hire("bo", lead=True)], [], set()
    for step in range(60):
        who, move = draw.choice(people), draw.choice(["take", "take", "judge", "judge", "undo", "overturn", "delete"])
        label = draw.choice(["hate", "normal"])
        try:
            if move == "take":
                store.take(alert(step, f"text {draw.randrange(6)}", reply_to=draw.choice(["p", None, None])))
                alive.add(str(step))
            elif move == "judge" and store.waiting(who):
                actions.append((who, store.judge(who, label, second_review=draw.randrange(2))))
            elif move == "undo" and actions:
                verdicts.undo(store.engine, *draw.choice(actions))
            elif move == "overturn" and actions:
                verdicts.overturn(
                    store.engine, people[1], draw.choice(history.listed(store.engine, None)).verdict.id, Opinion(label)
                )
            elif move == "delete" and alive:
                store.delete(post := draw.choice(sorted(alive)))
                alive.remove(post)
        except ConflictError:
            pass
    with writing(store.engine) as connection:
        for who in people:
            moderators.release_holds(connection, who.id)
    for who in people:
        while store.waiting(who):
            store.judge(who, "offensive")
    last = {event["id"]: event["label"] for event in store.published() if event["id"] in alive}
    assert {post.id: post.label for post in labels.labelled_posts(store.engine)} == last
    assert (set(last), store.rows("items"), store.rows("listings"), store.rows("groups")) == (alive, 0, 0, 0)


async def test_relays_keep_the_order_through_a_failing_broker(store, monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(outbox, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(outbox, "_BATCH", 1)
    ana, failures, received = store.hire("ana"), [HatesiftError("down")] * 2, []
    store.take(alert(1))
    verdicts.undo(store.engine, ana, store.judge(ana, "hate"))
    store.judge(ana, "normal")

    async def publish(messages):
        await asyncio.sleep(0.05)
        if failures:
            raise failures.pop()
        received.extend(json.loads(message.value)["label"] for message in messages)

    relays = [asyncio.create_task(outbox.relay(store.engine, publish)) for _ in range(3)]
    await until(lambda: not store.rows("outbox"))
    for relay in relays:
        relay.cancel()
    assert received == ["hate", None, "normal"]
