"""Which actions rules and verdicts set off, and which they take back."""

import asyncio
import random
import time
import tomllib

import pytest

from hatesift_models.errors import HatesiftError
from hatesift_stream.actions import ledger, limit, outbox
from hatesift_stream.actions.log import actions_on, attention, count_actions
from hatesift_stream.actions.platforms import platforms_of
from hatesift_stream.actions.webhooks import messages
from hatesift_stream.actions.webhooks.webhook import webhooks_of
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.routing import Topic
from hatesift_stream.policy.rules import read_rules
from hatesift_stream.runtime.modes import demo_settings
from hatesift_stream.settings import Settings
from tests.actions.making import ruled, skeet, toot, uri
from tests.actions.mocks import error
from tests.desk.making import ago, alert
from tests.guides import code_blocks

LABELS = [{"action": "label"}, {"verdicts": ["offensive"], "action": "label", "label": "rude"}]


async def test_nothing_acts_until_both_a_platform_and_a_wish_are_set(bench, ozone):
    bench.arrive(skeet(1))
    bench.judge("hate")
    bench.configure(on_verdict=LABELS)
    bench.arrive(ruled(alert(2, scored_at=ago(0))))
    bench.judge("hate")
    assert (bench.states(), platforms_of(Settings.load())) == ([], [])


async def test_a_label_follows_the_verdict_through_an_overturn_and_an_undo(bench, ozone):
    bench.configure(on_verdict=LABELS)
    bench.arrive(skeet(1), skeet(2))
    bench.judge("hate")
    second = bench.judge("hate")
    await bench.send()
    assert ozone.labels == {(uri(1), "intolerant"), (uri(2), "intolerant")}

    bench.overturn(skeet(1), "hate")
    assert await bench.send() == []
    bench.overturn(skeet(1), "offensive")
    bench.undo(second)
    await bench.send()
    assert ozone.labels == {(uri(1), "rude")}
    assert [each.title for each in actions_on(bench.engine, [stable_hash(skeet(1)["event_id"])])] == [
        "Label the post as intolerant",
        "Take back: label the post as intolerant",
        "Label the post as rude",
    ]
    assert count_actions(bench.engine, 0, time.time() + 60) == [("ozone", "label", False, 3, 2, 0)]


async def test_what_is_undone_before_it_is_sent_is_never_sent(bench, ozone):
    bench.configure(on_verdict=LABELS)
    bench.arrive(skeet(1))
    bench.undo(bench.judge("hate"))
    assert (await bench.send(), bench.states()) == ([], ["label: cancelled"])


@pytest.mark.parametrize("is_refused_at_once", [True, False])
async def test_a_refused_undo_is_not_forgotten_over_an_action_that_was_never_sent(bench, ozone, is_refused_at_once):
    bench.configure(on_verdict=LABELS)
    bench.arrive(skeet(1))
    bench.judge("hate")
    await bench.send()
    ozone.faults.append(error(400, "InvalidRequest"))
    bench.overturn(skeet(1), "normal")
    if is_refused_at_once:
        await bench.send()
    bench.overturn(skeet(1), "hate")
    bench.overturn(skeet(1), "normal")
    await bench.send()
    ledger.retry(bench.engine)
    await bench.send()
    assert ozone.labels == set()


async def test_an_entry_can_ask_that_the_verdict_names_a_threat(bench, ozone):
    bench.configure(on_verdict=[{"verdicts": ["offensive"], "abuse": ["threat"], "action": "hide"}])
    bench.arrive(skeet(1))
    bench.judge("offensive")
    for abuse, labels in ((("insult",), set()), (("threat",), {(uri(1), "!hide")}), ((), set())):
        bench.overturn(skeet(1), "offensive", abuse)
        await bench.send()
        assert ozone.labels == labels


async def test_entries_choose_by_community_and_source(bench, ozone):
    entries = [{"action": "hide", "communities": ["kids"]}, {"action": "report", "sources": ["mastodon"]}]
    bench.configure(on_verdict=[*entries, {"action": "suspend"}])
    bench.arrive(skeet(1, community="kids"), skeet(2))
    bench.judge("hate")
    bench.judge("hate")
    await bench.send()
    assert (ozone.labels, len(ozone.events)) == ({(uri(1), "!hide")}, 1)


@pytest.mark.parametrize(
    ("asked", "verdict", "left"),
    [
        ("spam", "normal", set()),
        ("spam", "hate", {"spam", "intolerant"}),
        ("intolerant", "hate", {"intolerant"}),
        ("intolerant", "offensive", {"rude"}),
    ],
)
async def test_a_verdict_outranks_a_rule(bench, ozone, asked, verdict, left):
    bench.configure(on_verdict=LABELS)
    event = ruled(skeet(1), label=asked)
    bench.arrive(event)
    await bench.send()
    assert ozone.labels == {(uri(1), asked)}
    bench.judge(verdict)
    bench.arrive(event)
    await bench.send()
    assert {value for _, value in ozone.labels} == left
    assert sum(each["createLabelVals"] == [asked] for _, each in ozone.events) == 1


async def test_a_rule_that_comes_after_the_verdict_does_nothing(bench, ozone):
    bench.store.take(skeet(1))
    bench.judge("normal")
    bench.plan(Topic.HATE, [ruled(skeet(1))])
    assert bench.states() == []


async def test_only_a_verdict_in_the_database_acts_on_an_account(bench, mastodon):
    bench.configure(on_verdict=[{"action": "suspend"}])
    bench.arrive(toot(1))
    made_up = {"event_id": "a", "id": "1", "source": "mastodon", "post_event_id": toot(1)["event_id"], "label": "hate"}
    bench.plan(Topic.VERDICTS, [made_up | {"author": "7", "instance": "127.0.0.1", "moderator": "lena"}])
    with pytest.raises(ValueError, match="action"):
        bench.plan(Topic.HATE, [ruled(toot(1), "suspend")])
    assert bench.states() == []


async def test_what_the_topics_held_before_actions_were_switched_on_sets_nothing_off(bench, ozone, monkeypatch):
    bench.store.take(skeet(1))
    with monkeypatch.context() as patch:
        earlier = time.time() - 600
        patch.setattr(time, "time", lambda: earlier)
        bench.store.judge(bench.lead, "hate")
    bench.configure(on_verdict=LABELS)
    bench.relay()
    bench.arrive(ruled(skeet(2, scored_at=ago(600))))
    assert (len(bench.verdict_events), bench.states()) == (1, [])


async def test_an_account_stays_limited_while_any_verdict_asks_for_it(bench, mastodon):
    bench.configure(on_verdict=[{"action": "silence"}])
    first, copy, other = toot(1, "zorbs out"), toot(2, "zorbs out"), toot(3)
    bench.arrive(first, copy)
    copies = bench.judge("hate")
    bench.arrive(other)
    bench.judge("hate")
    await bench.send()
    assert mastodon.strikes == [("7", "silence")] * 2

    bench.undo(copies)
    await bench.send()
    assert mastodon.restricted == {("7", "silenced")}
    bench.overturn(other, "normal")
    await bench.send()
    assert mastodon.restricted == set()
    assert bench.states() == ["silence: done", "silence: covered", "silence: done", "undo silence: done"]


async def test_an_action_goes_out_for_a_copy_although_the_first_post_was_overturned(bench, mastodon):
    bench.configure(on_verdict=[{"action": "silence"}])
    bench.arrive(toot(1, "zorbs out"), toot(2, "zorbs out"))
    bench.judge("hate")
    bench.overturn(toot(1, "zorbs out"), "normal")
    await bench.send()
    assert mastodon.restricted == {("7", "silenced")}
    bench.overturn(toot(2, "zorbs out"), "normal")
    await bench.send()
    assert mastodon.restricted == set()


async def test_a_verdict_on_an_edit_decides_the_posts_actions_but_not_the_accounts(bench, mastodon):
    bench.configure(on_verdict=[{"action": "report"}, {"action": "silence"}])
    bench.arrive(toot(1, "zorbs out", at=ago(30)))
    bench.judge("hate")
    await bench.send()
    bench.arrive(toot(1, "zorbs welcome", at=ago(20)))
    bench.undo(bench.judge("hate"))
    assert bench.states() == ["report: done", "silence: done", "silence: cancelled"]
    bench.judge("normal")
    await bench.send()
    assert (bench.states()[3:], mastodon.restricted) == (["undo report: done"], {("7", "silenced")})


async def test_a_rules_actions_can_be_taken_back_without_verdicts_and_stay_so(bench, ozone):
    events = [ruled(skeet(1)), ruled(skeet(2)) | {"rule": "other"}, ruled(skeet(3))]
    bench.arrive(*events)
    await bench.send(rounds=2)
    assert ledger.take_back(bench.engine, [], "banned") == 2
    bench.arrive(*events)
    await bench.send()
    assert (ozone.labels, len(ozone.events)) == ({(uri(2), "intolerant")}, 3)


async def test_a_dry_run_only_logs_and_never_stands_in_for_the_real_thing(bench, ozone):
    bench.configure(on_verdict=LABELS, actions_dry_run=True, actions_per_hour=0)
    bench.arrive(ruled(skeet(1)), skeet(2, cid=None))
    assert (await bench.send(), attention(bench.engine).is_paused) == ([], False)

    bench.configure(actions_dry_run=False)
    bench.judge("hate")
    await bench.send()
    assert ozone.labels == {(uri(1), "intolerant")}

    bench.configure(actions_dry_run=True)
    bench.undo(bench.judge("hate"))
    assert bench.states() == ["label: dry run", "label: done", "label: dry run", "undo label: dry run"]
    assert "cid" in bench.actions()[2].note


@pytest.mark.parametrize("send_held", [True, False])
async def test_the_limit_pauses_rules_but_not_people_until_a_lead_resumes_them(bench, ozone, send_held, caplog):
    bench.configure(on_verdict=LABELS, actions_per_hour=2, webhooks=["http://127.0.0.1:1/chat"])
    bench.arrive(*(ruled(skeet(n, priority=n / 10)) for n in (1, 2, 3, 4)))
    bench.configure(actions_per_hour=100)
    bench.arrive(ruled(skeet(5, priority=0.9)))
    bench.judge("hate")
    await bench.send()
    assert {post for post, _ in ozone.labels} == {uri(1), uri(2), uri(5)}
    assert attention(bench.engine) == (True, 2, 0, 0)
    assert caplog.text.count("so they are paused") == 1
    (shipment,) = outbox.claim(bench.engine, *webhooks_of(bench.store.settings)).shipments
    assert b"more than 2 actions in an hour" in messages.body(shipment.content, None)

    bench.configure(actions_per_hour=2)
    assert limit.resume(bench.engine, send_held) == 2
    bench.arrive(ruled(skeet(6)))
    await bench.send()
    assert len(ozone.labels) == (6 if send_held else 4)
    assert attention(bench.engine) == (False, 0, 0, 0)


async def test_an_erasure_cancels_what_waits_and_leaves_no_details(bench, mastodon):
    bench.configure(on_verdict=[{"action": "suspend"}])
    bench.arrive(toot(1, author="70001", extra={"a": "private words"}))
    bench.judge("hate")
    await bench.send()
    bench.arrive(ruled(toot(2, author="70002", extra={"a": "private words"}), "report"))
    bench.store.delete("1", source="mastodon")
    bench.store.delete("2", source="mastodon")
    assert not bench.store.holds("private words")

    bench.overturn(toot(1), "hate")
    assert bench.states() == ["suspend: done", "report: cancelled"]
    bench.overturn(toot(1), "normal")
    await bench.send()
    undo = bench.actions()[-1]
    assert (undo.state, "Audit log" in undo.note, mastodon.reports) == ("failed", True, [])


async def test_deleting_the_post_does_not_stop_an_action_on_its_account(bench, mastodon):
    bench.configure(on_verdict=[{"action": "suspend"}])
    bench.arrive(toot(1, author="70001", url="https://example.org/private", extra={"a": "private words"}))
    bench.judge("hate")
    bench.store.delete("1", source="mastodon")
    assert not bench.store.holds("private")
    await bench.send()
    assert bench.states() == ["suspend: done"]

    bench.store.run_for(days=8)
    await asyncio.to_thread(bench.store.tidy)
    assert bench.actions()[0].details is None


@pytest.mark.parametrize("erasures", [[(None, "70001")], [("1",), (None, "70001")]], ids=["alone", "after the post"])
def test_erasing_the_author_cancels_an_action_on_their_account(bench, mastodon, erasures):
    bench.configure(on_verdict=[{"action": "suspend"}])
    bench.arrive(toot(1, author="70001"))
    bench.judge("hate")
    for erasure in erasures:
        bench.store.delete(*erasure, source="mastodon")
    assert bench.states() == ["suspend: cancelled"]
    assert bench.actions()[0].details is None


async def test_details_expire_with_an_unjudged_post_and_an_old_request_is_given_up(bench, ozone):
    bench.configure(on_verdict=LABELS)
    bench.arrive(skeet(1, priority=0.9), ruled(skeet(2, extra={"a": "private words"})))
    bench.judge("hate")
    bench.store.run_for(days=8)
    await asyncio.to_thread(bench.store.tidy)
    assert (await bench.send(), bench.states()) == ([], ["label: cancelled", "label: failed"])
    assert [each.details is None for each in bench.actions()] == [True, False]
    assert ledger.retry(bench.engine) == 1
    await bench.send()
    assert ozone.labels == {(uri(1), "intolerant")}


@pytest.mark.parametrize("seed", range(4))
async def test_after_any_decisions_replays_and_lost_answers_the_platform_agrees_with_the_desk(bench, mastodon, seed):
    draw = random.Random(seed)
    bench.configure(on_verdict=[{"action": "suspend"}])
    posts = [toot(n, author=str(n % 2), priority=1 - n / 10) for n in range(3)]
    bench.arrive(*posts)
    labels = {}
    for post in posts:
        labels[post["id"]] = draw.choice(["hate", "normal"])
        bench.judge(labels[post["id"]])
    for _ in range(12):
        post = draw.choice(posts)
        labels[post["id"]] = draw.choice(["hate", "normal"])
        bench.overturn(post, labels[post["id"]])
        bench.plan(Topic.VERDICTS, draw.sample(bench.verdict_events, 3))
        mastodon.faults = draw.choice([[], ["lose"]])
        await bench.send(rounds=draw.randrange(3))
    await bench.send()
    assert mastodon.restricted == {(post["author"], "suspended") for post in posts if labels[post["id"]] == "hate"}
    assert attention(bench.engine).failed == 0


def test_the_demo_keeps_no_platform(tmp_path):
    settings = Settings.load(action_webhook="http://127.0.0.1:1/", webhook_secret="key", on_verdict=LABELS)
    assert platforms_of(settings)
    assert platforms_of(demo_settings(settings, tmp_path)) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mastodon_action_token": "a"}, "mastodon_action_token needs mastodon_server too"),
        ({"ozone_labeler": "did:plc:a", "bluesky_server": "http://127.0.0.1:1"}, "needs bluesky_handle too"),
        ({"action_webhook": "http://127.0.0.1:1/"}, "needs webhook_secret too"),
        ({"action_webhook": "hidden"}, "action_webhook: it is not an http"),
        ({"mastodon_server": "social.example"}, "as in https://social.example"),
        ({"on_verdict": [{"action": "delete"}]}, "Bad setting on_verdict"),
        ({"on_verdict": [{"action": "hide", "verdicts": ["normal"]}]}, "Bad setting on_verdict"),
        ({"on_verdict": [{"action": "label", "label": "two words"}]}, "Bad setting on_verdict"),
        ({"on_verdict": [{"action": "hide", "label": "spam"}]}, "a label goes with"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(HatesiftError, match=message):
        platforms_of(Settings.load(**changes))


def test_the_manuals_settings_and_rules_are_valid(tmp_path):
    for page in ("actions.md", "guides/mastodon-bluesky.md"):
        for block in code_blocks(page, "toml"):
            if block.startswith("[[rule]]"):
                (tmp_path / "policy.toml").write_text(block)
                assert read_rules(tmp_path / "policy.toml").rule
            else:
                assert Settings.load(**tomllib.loads(block)).on_verdict
