"""Rules, the budget and reports in a running `hatesift up`, from the request to the moderators' pages."""

import asyncio

from hatesift_stream.db.database import using_database
from hatesift_stream.settings import Settings
from tests import tiny
from tests.desk.making import Store, until
from tests.desk.serving import visitor
from tests.site import served

RULE = '[[rule]]\nname = "{}"\ncommunities = ["kids"]\nwords = ["garden"]\nthen = "review"\n'


def test_from_a_request_to_the_desk(settings, scorer, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text(RULE.format("first"))
    (tmp_path / "empty.jsonl").touch()
    own = {"model": settings.model, "registry": settings.registry_url, "home": tmp_path}
    own |= {"policy": policy, "review_budget": 2, "review_sample": 0}
    with (
        served(tmp_path / "log", "up", tmp_path / "empty.jsonl", **own) as client,
        using_database(Settings.load(home=tmp_path)) as engine,
    ):
        store = Store(engine, Settings.load(home=tmp_path))
        desk = visitor(store)

        def send(path, *records):
            assert client.post(f"/v1/{path}", json={path: records}).status_code == 202

        def wait_for(metric):
            asyncio.run(until(lambda: metric in client.get("/metrics").text))

        policy.write_text("[[rule]")
        wait_for("hatesift_policy_refused 1")
        kind = {"id": "kind", "text": tiny.KIND, "community": "kids"}
        send("posts", kind)
        assert [entry.alert.rule for entry in store.waiting()] == ["first"]
        policy.write_text(RULE.format("second"))
        wait_for('hatesift_rule_decisions_total{rule="second"} 0')

        # Three hateful posts overfill the budget, so the rule's post and the one with the least reach are left out.
        hateful = [{"id": n, "text": f"{tiny.HATEFUL} {tiny.FILLERS[n]}", "followers": 1000**n} for n in range(3)]
        send("posts", *hateful)
        assert store.ids() == ["2", "1"]
        assert "The review budget left out 2 posts" in desk.words("/")

        send("reports", kind | {"reporter": "pat", "reason": "said in mockery"}, kind | {"reporter": "pat"})
        send("reports", kind | {"reporter": "sam", "reason": "every hour"})
        (reported,) = store.waiting(kind="report")
        assert (reported.alert.id, reported.reports, len(store.waiting())) == ("kind", 2, 3)
        assert "said in mockery" in desk.words(f"/items/{reported.id}")

        send("posts", {"op": "delete", "author": "pat"})
        assert (store.holds("said in mockery"), store.holds("every hour")) == (False, True)
        send("posts", {"op": "delete", "id": "kind"})
        assert not store.holds("every hour")
        send("reports", kind | {"reporter": "kim"})
        assert store.waiting(kind="report") == []
