"""The policy file, from its text to the alerts."""

import logging
import time

import msgspec
import pytest
from prometheus_client import REGISTRY

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Topic
from hatesift_stream.policy.rules import MOST_BYTES, read_rules
from hatesift_stream.review.traffic import TrafficNote, notes_key
from hatesift_stream.runtime import doctor
from tests.policy.making import EXAMPLE
from tests.scores import Bench, rich_score, unscored

GOOD = '[[rule]]\nname = "first"\nwords = ["spam"]\nthen = "pass"\n\n'


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text(EXAMPLE)
    return path


@pytest.mark.parametrize(
    ("second", "line", "cause"),
    [
        ('name = "b\nthen = "pass"', 7, "Illegal character"),
        ('name = "b"\nwords = ["a",', 8, "Invalid value"),
        ('name = "b"\nthen = "block"', 8, "then: Input should be 'pass', 'review' or 'alert'"),
        ('name = "b"', 6, "this [[rule]] needs `then`"),
        ('name = "b"\nthen = "pass"\ncommunity = ["a"]', 9, "there is no key 'community'. Use communities"),
        ('name = "b"\nthan = "pass"', 8, "there is no key 'than'. Use then"),
        ('name = "b"\n# authors = 1\nauthors = "77"\nthen = "pass"', 9, "authors: Input should be a valid list"),
        ('name = "b"\nthen = "pass"\nat_least = { hate = 50 }', 9, "at_least.hate: Input should be less than"),
        ('name = "b"\nthen = "pass"\nat_least = { hate = nan }', 9, "at_least.hate"),
        ('name = "b"\nthen = "pass"\nat_least = { hate = true }', 9, "valid number"),
        ('name = "b"\nthen = "pass"\n[rule.below]\nhate = 0.1\ntoxic = 0.5', 11, "'toxic' is not one of hate,"),
        ('name = "b"\nthen = "pass"\nsources = ["twitter"]', 9, "'twitter' is not one of plain,"),
        ('name = "b"\nthen = "pass"\nlanguages = ["German"]', 9, "not a language's code"),
        ('name = "b"\nthen = "pass"\nwords = [\n"fine",\n"?!",\n]', 11, "no letter or digit"),
        ('name = "b"\nthen = "pass"\nwords = ["https://example.org/a"]', 9, "links and mentions"),
        ('name = "b"\nthen = "pass"\nwords = ["@ann"]', 9, "links and mentions"),
        ('then = "pass"\nname = "first"', 8, "two rules are named 'first'"),
        ('name = "a\\nb"\nthen = "pass"', 7, "line breaks"),
        ('name = "b"\nthen = "pass"\naction = "label"', 6, "cannot ask for an action"),
        ('name = "b"\nthen = "alert"\nlabel = "spam"', 6, "`label` needs"),
        ('name = "b"\nthen = "alert"\nat_least.hate = 0.6\nbelow.hate = 0.5', 6, "at least 0.6 and below 0.5"),
        ('name = "b"\nthen = "pass"\n[[rules]]', 9, "there is no key 'rules'. Use rule"),
        ('name = "b"\nthen = "pass"\n[allow]\nwords = []', 9, "begin each with the line [[allow]]"),
    ],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(path, second, line, cause):
    path.write_text(f"{GOOD}[[rule]]\n{second}\n")
    with pytest.raises(HatesiftError) as refusal:
        read_rules(path)
    assert f"{path}, line {line}: " in str(refusal.value)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n# caf\xe9", "line 2: it is not UTF-8"),
        (b"#" * (MOST_BYTES + 1), "larger than 8 MiB"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"a = " + b"1" * 5000, "too long a number"),
    ],
    ids=["encoding", "size", "depth", "number"],
)
def test_what_is_no_policy_at_all_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(HatesiftError, match=message):
        read_rules(path)


def test_a_file_saved_on_windows_is_read(path):
    path.write_text(EXAMPLE, "utf-8-sig", newline="\r\n")
    assert [rule.name for rule in read_rules(path).rule] == ["staff", "banned", "kids"]


def test_a_worker_does_not_start_with_a_missing_policy(tmp_path):
    with pytest.raises(HatesiftError, match="Cannot read the policy"):
        Bench(policy=tmp_path / "none.toml")


def decisions(rule):
    return REGISTRY.get_sample_value("hatesift_rule_decisions_total", {"rule": rule})


async def test_the_first_rule_decides_and_other_posts_get_the_defaults(path):
    bench = Bench(policy=path, review_sample=1)
    before = {rule: decisions(rule) for rule in ("staff", "banned", "kids")}
    cases = [
        ({"id": "staff", "author": 77, "text": "cheap followers"}, rich_score(0.99)),
        ({"id": "spam", "text": "cheap followers", "community": "kids"}, rich_score(toxicity=0.9)),
        ({"id": "foreign", "text": "cheap followers"}, unscored("language")),
        ({"id": "rude", "text": "a", "community": "kids"}, rich_score(toxicity=0.5)),
        ({"id": "threat", "text": "a", "community": "kids"}, rich_score(toxicity=0.9, threat=0.9)),
        ({"id": "adults", "text": "a", "community": "cars"}, rich_score(toxicity=0.9)),
        ({"id": "hate", "text": "a"}, rich_score(0.99)),
    ]
    published = await bench.label(*zip(*cases, strict=True))

    def found(topic):
        return [(alert["id"], alert["reason"], alert["rule"]) for alert in published[topic]]

    assert len(published[Topic.LABELED]) == 7
    assert found(Topic.HATE) == [("spam", "rule", "banned"), ("foreign", "rule", "banned"), ("hate", "confident", None)]
    assert found(Topic.REVIEW) == [("rude", "rule", "kids"), ("threat", "threat", "kids"), ("adults", "sample", None)]
    assert {rule: decisions(rule) - count for rule, count in before.items()} == {"staff": 1, "banned": 2, "kids": 2}
    assert [alert["priority"] for alert in published[Topic.REVIEW]] == [0.3, 0.77, 0.3]


async def test_an_alert_carries_the_action_that_its_rule_asks_for(path):
    path.write_text('[[rule]]\nname = "a"\nwords = ["deal"]\nthen = "alert"\naction = "label"\nlabel = "spam"')
    published = await Bench(policy=path).label([{"text": "a deal"}, {"text": "b"}], [rich_score(), rich_score(0.99)])
    assert [(alert["action"], alert["action_label"]) for alert in published[Topic.HATE]] == [
        ("label", "spam"),
        (None, None),
    ]


async def test_a_change_needs_no_restart_and_a_broken_one_leaves_the_last_good_policy(path, caplog):
    bench = Bench(policy=path)

    async def rule_after(reports):
        for _ in range(reports):
            await bench.labeller.report()
        published = await bench.label([{"text": "cheap followers"}], [rich_score()])
        return published[Topic.HATE][0]["rule"], REGISTRY.get_sample_value("hatesift_policy_refused")

    path.write_text("")  # an editor has only begun to write
    assert await rule_after(1) == ("banned", 0)
    path.write_text(EXAMPLE.replace("banned", "spam"))
    assert await rule_after(2) == ("spam", 0)

    path.write_text(EXAMPLE.replace('"alert"', '"delete"'))
    assert await rule_after(5) == ("spam", 1)
    (error,) = [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]
    assert "line 10: then:" in error
    path.unlink()
    assert await rule_after(2) == ("spam", 1)

    path.write_text(EXAMPLE)
    assert await rule_after(2) == ("banned", 0)


async def test_what_the_budget_passes_is_counted_and_a_rules_alerts_use_it_up(path):
    bench = Bench(policy=path, review_budget=2 * 144)  # two alerts in ten minutes
    at = time.time() - 86_400
    posts = [{"id": 1, "text": "cheap followers"}, {"id": 2, "text": "cheap followers"}, {"id": 3, "text": "a"}]
    first = await bench.label(posts, [rich_score(), rich_score(), rich_score(0.45)], at)
    await bench.labeller.report()
    second = await bench.label(posts, [rich_score(), rich_score(), rich_score(0.45)], at)
    await bench.labeller.report()
    assert [len(each[Topic.HATE]) for each in (first, second)] == [2, 2]
    assert [len(each[Topic.REVIEW]) for each in (first, second)] == [1, 0]
    notes = [
        msgspec.msgpack.decode(note, type=TrafficNote)
        for note in bench.stores.redis.lrange(notes_key("hatesift."), 0, -1)
    ]
    assert sum(note.counts["over_budget"] for note in notes) == 1


def test_the_doctor_names_a_broken_policy(path, monkeypatch):
    path.write_text("[[rule]]")
    monkeypatch.setenv("HATESIFT_POLICY", str(path))
    monkeypatch.setattr(logging.Logger, "setLevel", lambda *_: None)  # it would silence later tests' logs
    diagnosis = next(doctor.examine())
    assert not diagnosis.is_well
    assert "line 1: this [[rule]] needs `name`" in diagnosis.finding
