"""What a running process says about its policy."""

import pytest

from hatesift_stream.policy.reloading import LivePolicy
from hatesift_stream.settings import Settings
from tests.scores import full_manifest, manifest

RULE = '[[rule]]\nname = "{}"\nat_least = {{ threat = 0.5 }}\nthen = "review"\n'


@pytest.fixture
def path(tmp_path):
    (tmp_path / "policy.toml").write_text(RULE.format("first"))
    return tmp_path / "policy.toml"


def idle_rules(caplog):
    return [message.split("'")[1] for message in caplog.messages if "has no score for threat" in message]


def test_a_rule_on_a_score_that_the_model_lacks_is_named_once_at_the_start_and_once_after_a_change(path, caplog):
    live = LivePolicy(Settings.load(policy=path), manifest, lambda thresholds: None)
    assert idle_rules(caplog) == ["first"]
    path.write_text(RULE.format("the second"))
    for _ in range(4):
        live.reload()
    assert idle_rules(caplog) == ["first", "the second"]


def test_it_is_named_when_a_model_without_that_score_takes_over(path, caplog):
    models = [full_manifest()]
    live = LivePolicy(Settings.load(policy=path), lambda: models[-1], lambda thresholds: None)
    live.reload()
    assert idle_rules(caplog) == []
    models.append(manifest().model_copy(update={"version": "another"}))
    for _ in range(2):
        live.reload()
    assert idle_rules(caplog) == ["first"]
