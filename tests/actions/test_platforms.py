"""Each sink against its mock: the requests, the errors and the limits."""

import asyncio
import os
import sys

import pytest
from aiohttp import web

from hatesift_stream.actions import ledger
from hatesift_stream.actions.log import attention
from hatesift_stream.actions.work import carry_out
from tests.actions import mocks
from tests.actions.making import SECRET, example_receiver, ruled, skeet, toot, uri
from tests.desk.making import ago, alert, until
from tests.services.servers import free_port

SENDER = """
import asyncio
from hatesift_stream.actions.work import carry_out
from hatesift_stream.db.database import open_database
from hatesift_stream.settings import Settings
settings = Settings.load()
asyncio.run(carry_out(open_database(settings), settings))
"""


@pytest.fixture
def store(sqlite_store):
    """The requests do not depend on the kind of database."""
    return sqlite_store


def judged(bench, event, action):
    bench.configure(on_verdict=[{"action": action}])
    bench.arrive(event)
    return bench.judge("hate")


@pytest.mark.parametrize("action", ["sensitive", "disable", "silence", "suspend"])
async def test_mastodon_restricts_and_frees_an_account_once_although_answers_are_lost(bench, mastodon, action):
    verdict = judged(bench, toot(1), action)
    mastodon.faults = [web.Response(status=503), "lose"]
    await bench.send()
    assert (mastodon.strikes, len(mastodon.restricted)) == ([("7", action)], 1)
    bench.undo(verdict)
    mastodon.faults = ["lose"]
    await bench.send()
    assert (mastodon.restricted, bench.states()) == (set(), [f"{action}: done", f"undo {action}: done"])
    assert not bench.store.holds("mail.example")


async def test_a_mastodon_report_is_filed_once_and_only_ours_is_resolved(bench, mastodon):
    bench.arrive(ruled(toot(1), "report"))
    mastodon.faults = ["lose"]
    await bench.send()
    (ours,) = mastodon.reports
    assert (ours["statuses"], ours["comment"][:38]) == ([{"id": "1"}], "Hatesift: the rule banned matched this")
    mastodon.reports.append(ours | {"id": "2", "comment": "A user's own"})
    bench.judge("normal")
    await bench.send()
    assert [report["action_taken"] for report in mastodon.reports] == [True, False]


async def test_a_report_is_not_filed_again_after_kill_9(bench, mastodon):
    judged(bench, toot(1), "report")
    mastodon.faults = ["hang"]
    settings = bench.store.settings
    own = {"home": settings.home, "mastodon_server": settings.mastodon_server, "mastodon_action_token": mocks.TOKEN}
    environment = os.environ | {f"HATESIFT_{name.upper()}": str(value) for name, value in own.items()}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", SENDER, env=environment)
    try:
        await until(lambda: mastodon.reports)
    finally:
        process.kill()
        await process.wait()
    mastodon.reports[0]["action_taken"] = True  # The staff have been quick.
    await bench.send()
    assert (len(mastodon.reports), bench.states()) == (1, ["report: done"])


@pytest.mark.parametrize("action", ["report", "warn"])
async def test_a_doubt_that_cannot_be_checked_is_left_to_a_person(bench, mastodon, action):
    mastodon.scopes.remove("admin:read:reports")
    judged(bench, toot(1), action)
    mastodon.faults = ["lose"]
    await bench.send()
    (failed,) = bench.actions()
    assert (failed.state, len(mastodon.reports + mastodon.strikes)) == ("failed", 1)
    assert "Look in Mastodon before you try again" in failed.note


async def test_mastodons_limit_and_an_outage_are_waited_out_and_leave_no_doubt(bench, mastodon):
    judged(bench, toot(1), "warn")
    server = bench.store.settings.mastodon_server
    bench.configure(mastodon_server=f"http://127.0.0.1:{free_port()}")
    assert await bench.send(rounds=2) == [1, 2]
    assert (attention(bench.engine).failed, bench.actions()[0].note) == (1, "ClientConnectorError")
    bench.configure(mastodon_server=server)
    mastodon.faults = [web.json_response({"error": "Too many requests"}, status=429, headers=mastodon.TOO_MANY)]
    assert await bench.send() == [120, 1]
    assert (mastodon.strikes, attention(bench.engine).failed) == ([("7", "none")], 0)


async def test_a_warning_is_taken_back_by_hand(bench, mastodon):
    verdict = judged(bench, toot(1), "warn")
    await bench.send()
    bench.undo(verdict)
    assert (await bench.send(), bench.states()) == ([], ["warn: done", "undo warn: by hand"])
    assert "cannot withdraw a warning" in bench.actions()[1].note


@pytest.mark.parametrize("status", [401, 403, 404, 422])
async def test_a_refused_action_holds_up_no_other_and_can_be_retried(bench, mastodon, status, caplog):
    bench.arrive(ruled(toot(1), "report"), ruled(toot(2), "report"))
    mastodon.faults = [mocks.error(status, "Not for you")]
    await bench.send()
    assert bench.states() == ["report: failed", "report: done"]
    assert bench.actions()[0].note == f'HTTP {status}: {{"error": "Not for you"}}'
    assert "Not for you" not in caplog.text
    assert ledger.retry(bench.engine) == 1
    await bench.send()
    assert [report["statuses"][0]["id"] for report in mastodon.reports] == ["2", "1"]


async def test_an_account_of_another_server_is_not_frozen(bench, mastodon):
    mastodon.remote.add("7")
    judged(bench, toot(1), "disable")
    await bench.send()
    assert (bench.actions()[0].note, mastodon.strikes) == ("Only an account on this server can be frozen.", [])


async def test_a_lead_can_give_up_an_action_that_keeps_failing_so_that_the_rest_go_on(bench, mastodon):
    bench.arrive(ruled(toot(1), "report"), ruled(toot(2), "report"))
    mastodon.faults = [web.Response(status=500)]
    await bench.send(rounds=1)
    assert ledger.settle(bench.engine, [1, 2]) == 1
    await bench.send()
    assert (bench.states(), len(mastodon.reports)) == (["report: settled", "report: done"], 1)


async def test_a_failed_action_cannot_be_retried_after_an_overturn(bench, mastodon):
    judged(bench, toot(1), "suspend")
    mastodon.faults = [mocks.error(403, "This action is not allowed")]
    await bench.send()
    bench.overturn(toot(1), "normal")
    assert (ledger.retry(bench.engine), bench.states()) == (0, ["suspend: cancelled"])


async def test_ids_from_another_server_or_of_another_shape_reach_nobody(bench, mastodon):
    events = [toot(1, instance="other.example"), toot(2, instance=None), toot(3, author="../7")]
    bench.arrive(*(ruled(event, "report") for event in events))
    await bench.send()
    assert (mastodon.requests, bench.states()) == ([], ["report: failed"] * 2)


async def test_ozone_acts_once_through_lost_answers_its_limit_and_expired_tokens(bench, ozone):
    bench.arrive(ruled(skeet(1)))
    ozone.faults = [web.json_response({"error": "RateLimitExceeded"}, status=429, headers=ozone.TOO_MANY), "lose"]
    assert await bench.send() == [120, 2, 0.1]
    for number, can_refresh in ((2, True), (3, False)):
        ozone.expire_token()
        ozone.can_refresh = can_refresh
        bench.arrive(ruled(skeet(number)))
        assert await bench.send() == [0.1]
    assert (len(ozone.events), ozone.calls) == (3, {"create": 2, "refresh": 2})
    assert bench.states() == ["label: done"] * 3


async def test_a_wrong_password_is_shown_and_does_not_use_up_the_sign_ins(bench, ozone, caplog):
    bench.configure(bluesky_password="wrong-password")
    bench.arrive(ruled(skeet(1)), ruled(skeet(2)))
    assert await bench.send(rounds=1) == [600]
    assert bench.actions()[0].note.startswith("Cannot sign in to Bluesky: HTTP 401")
    assert "wrong-password" not in caplog.text
    bench.configure(bluesky_password=mocks.PASSWORD)
    ledger.retry(bench.engine)
    sending = asyncio.create_task(carry_out(bench.engine, bench.store.settings))
    await until(lambda: bench.states() == ["label: done"] * 2)
    sending.cancel()
    await asyncio.wait([sending])


async def test_ozone_takes_a_report_from_an_account_that_may_not_label(bench, ozone):
    ozone.is_moderator = False
    bench.arrive(ruled(skeet(1, priority=0.9), "report"), ruled(skeet(2)), ruled(skeet(3, cid=None)))
    await bench.send()
    bench.judge("normal")
    assert bench.states() == ["report: done", "label: failed", "label: failed", "undo report: by hand"]
    assert [identity[2] for identity, _ in ozone.events] == [uri(1)]
    for action, words in zip(bench.actions()[1:], ["full moderator", "cid", "acknowledge it"], strict=True):
        assert words in action.note


async def test_the_manuals_receiver_acts_once_checks_the_signature_and_takes_back(bench, tmp_path):
    with example_receiver(tmp_path) as (url, printed):
        bench.configure(action_webhook=url, webhook_secret="whsec_b3RoZXI=")
        bench.arrive(ruled(alert(41, source="plain", community="kids", scored_at=ago(0)), "hide"))
        await bench.send()
        assert (printed(), bench.actions()[0].note) == ([], "HTTP 401")

        bench.configure(webhook_secret=SECRET)
        ledger.retry(bench.engine)
        await bench.send()
        with bench.engine.begin() as connection:
            ledger.send_again(connection, bench.actions())
        assert len(await bench.send()) == 1
        bench.judge("normal")
        await bench.send()
        assert printed() == ["Do hide: post 41 in kids", "Undo hide: post 41 in kids"]
