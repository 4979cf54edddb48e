"""The guide's rehearsal on real Kafka, with the guide's own files and the manual's receiver."""

import json

import pytest

from hatesift_stream.actions.log import latest_actions
from hatesift_stream.db.database import open_database
from hatesift_stream.settings import Settings
from tests.actions.making import example_receiver, overturn
from tests.desk.making import Store
from tests.guides import code_blocks
from tests.kafka import eventually, produce, read

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("live")]
GUIDE = "guides/mastodon-bluesky.md"


async def test_a_platforms_own_post_goes_through_a_rule_a_verdict_an_action_and_an_overturn(
    kafka, start, monkeypatch, tmp_path
):
    policy, configuration, *_ = code_blocks(GUIDE, "toml")
    (post,) = map(json.loads, code_blocks(GUIDE, "json"))
    hidden, shown = (block.strip() for block in code_blocks(GUIDE, "text"))
    (tmp_path / "policy.toml").write_text(policy)
    (tmp_path / "hatesift.toml").write_text(configuration)
    monkeypatch.chdir(tmp_path)
    settings = Settings.load()
    store = Store(open_database(settings), settings)

    async def is_queued():
        return "41" in store.ids()

    async def has_done(count):
        return [action.state for action in latest_actions(store.engine)] == ["done"] * count

    with example_receiver(tmp_path) as (url, printed):
        start("worker", action_webhook=url)
        await produce(kafka, [post])
        await eventually(is_queued)
        (alert,) = await read(kafka, "alerts.review")
        assert (alert["rule"], alert["community"], printed()) == ("kids", "kids", [])

        store.judge(store.hire("ana"), "offensive")
        await eventually(lambda: has_done(1))
        assert printed() == [hidden]

        overturn(store.engine, store.hire("lena", lead=True), alert["event_id"], "normal")
        await eventually(lambda: has_done(2))
        assert printed() == [hidden, shown]

    verdicts = [(each["action"], each["author"], each["community"]) for each in await read(kafka, "verdicts")]
    assert verdicts == [("verdict", "77", "kids"), ("overturn", "77", "kids")]
