"""The guide to teaching the model a community. The tiny model stands in for the starter."""

import json
import tomllib

from hatesift_stream.refresh.versions import promote, registry_of
from hatesift_stream.settings import Settings
from tests.guides import code_blocks, shell
from tests.offline.test_refresh import labelled

GUIDE = "guides/your-community.md"


def as_rows(examples):
    return "".join(f"{example.text},{example.label}\n" for example in examples)


def test_labels_become_a_model_that_is_compared_approved_and_rolled_back(settings, tmp_path, monkeypatch):
    importing, refreshing, _, comparing, calibrating, promoting, rolling_back = code_blocks(GUIDE, "sh")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HATESIFT_HOME", str(tmp_path))  # No other test may meet a promotion.
    (tmp_path / "hatesift.toml").write_text(code_blocks(GUIDE, "toml")[0])
    (tmp_path / "labels.csv").write_text(code_blocks(GUIDE, "csv")[0] + as_rows(labelled(200)))
    (tmp_path / "sample.csv").write_text("text,label\n" + as_rows(labelled(200, seed=1)))
    registry = registry_of(Settings.load())
    old = promote(registry, str(registry_of(settings).find(settings.model).folder))
    assert "It needs 50 more" in shell(refreshing)

    shell(importing)
    *_, unchecked, outcome, approval = shell(refreshing).splitlines()
    new = approval.removeprefix("To approve it: hatesift models promote ")
    assert unchecked.startswith("Not checked")  # The private sample stayed in the registry that it was trained into.
    assert outcome.startswith(f"Awaiting approval {new}.")
    states = {row["version"]: row["state"] for row in json.loads(shell("hatesift models list --json"))}
    assert (states[old], states[new]) == ("serving", "")

    monkeypatch.setenv("OLD", old)
    monkeypatch.setenv("NEW", new)
    assert "The posts that differ most" in shell(comparing)
    advice = tomllib.loads(shell(calibrating).partition("For hatesift.toml:")[2])
    assert advice.keys() == {"review_threshold", "hate_threshold", "alert_threshold"}

    assert shell(promoting).strip() == registry.promoted() == new
    assert shell(rolling_back).strip() == registry.promoted() == old
