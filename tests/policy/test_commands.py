"""`policy check`, `calibrate` and `models compare` with the tiny model, and the examples in their manual."""

import asyncio
import csv
import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli.main import app
from hatesift_stream.events.posts import Post
from hatesift_stream.events.routing import Topic
from hatesift_stream.kafka.topics import administering
from hatesift_stream.runtime.ingest import from_items, ingest_into_kafka
from hatesift_stream.scoring.loading import load_scorer
from tests import tiny
from tests.command import events, write_posts
from tests.policy.making import deciding, matcher
from tests.policy.test_reports import send
from tests.scores import rich_score

MANUAL = (Path(__file__).parents[2] / "docs/policy.md").read_text()
POSTS = [
    {"id": "kind", "text": tiny.KIND},
    {"id": "spam", "text": "the soup is lovely"},
    {"id": "staff", "text": f"{tiny.HATEFUL} soup", "author": "77"},
    {"id": "hate", "text": f"{tiny.HATEFUL} \x1b"},
]


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(command):
    return json.loads(run(f"{command} --json").stdout)


def write_csv(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture
def folder(tmp_path, monkeypatch, scorer):
    """With the files that the manual names. `my-model` calls nothing hate."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HATESIFT_MODEL", scorer.manifest.version)
    monkeypatch.setenv("HATESIFT_REVIEW_SAMPLE", "0")
    Path("policy.toml").write_text(examples("toml")[0])
    write_posts(Path("posts.jsonl"), POSTS)
    labelled = list(dict(tiny.posts(150, seed=1)).items())
    write_csv("labels.csv", ["text", "label"], labelled)
    write_csv("old.csv", ["text", "IDENTITY_ATTACK"], [(text, 0.9 * (label == "hate")) for text, label in labelled])
    blind = scorer.manifest.model_copy(update={"fusion": scorer.manifest.fusion.model_copy(update={"bias": -100})})
    Bundle.write(tmp_path, blind, scorer.bundle.parts, "my-model")
    return tmp_path


def test_the_manuals_commands_run(folder, tiny_model):
    commands = re.findall(r"^hatesift (.*)", "".join(examples("sh")), re.MULTILINE)
    assert len(commands) == 6
    for command in commands:
        printed = run(command.replace("starter", tiny_model)).stdout
        assert printed.strip()
        assert "\x1b" not in printed
    assert Path("curves.svg").read_text().startswith("<svg")


async def test_the_manuals_rules_and_report_do_what_it_says():
    rules, friendly = map(matcher, examples("toml"))
    assert deciding(rules, "a pill bug", community="garden") is None
    for text in ("buy pills", "ch3ap f0llowers", "cheeeap followers", "#CheapFollowers"):
        assert deciding(rules, text, community="garden") == "banned"
    assert deciding(friendly, "queer joy", rich_score(0.6), community="lgbt") == "our own word"
    assert deciding(friendly, "queer joy", rich_score(0.95), community="lgbt") is None
    answer, _ = await send(json.loads(shlex.split(examples("sh")[-1])[-1]))
    assert answer.status_code == 202


def test_check_shows_what_rules_catch_and_what_would_change(folder, monkeypatch):
    Path("policy.toml").write_text(examples("toml")[0].replace("cheap followers", "soup"))
    result = run("policy check policy.toml posts.jsonl --json")
    assert "'kids' never holds" in result.stderr
    assert "'kids' never holds" in run("policy check policy.toml").stderr
    found = json.loads(result.stdout)
    assert [(rule["name"], rule["decides"], rule["matches"]) for rule in found["rules"]] == [
        ("staff", 1, 1),
        ("banned", 1, 2),
        ("kids", 0, 0),
    ]
    assert {change["examples"][0]["id"]: change["after"] for change in found["changes"]} == {
        "spam": "alert",
        "staff": "pass",
    }

    monkeypatch.setenv("HATESIFT_POLICY", "policy.toml")
    assert as_json("policy check policy.toml posts.jsonl") == found
    Path("copy.toml").write_text(Path("policy.toml").read_text())
    assert "Nothing would change." in run("policy check copy.toml posts.jsonl").stdout
    assert "staff, banned, kids" in run("policy check copy.toml").stdout


def test_a_run_under_the_advised_settings_alerts_on_the_wanted_share(folder, monkeypatch):
    advice = as_json("calibrate labels.csv --share 0.1")
    for name, value in advice["settings"].items():
        monkeypatch.setenv(f"HATESIFT_{name.upper()}", str(value))
    run("run labels.csv --out out")
    labeled, *alerts = (
        events(Path(f"out/{topic}.jsonl").read_text()) for topic in (Topic.LABELED, Topic.HATE, Topic.REVIEW)
    )
    assert sum(map(len, alerts)) == pytest.approx(0.1 * len(labeled), abs=2)
    assert sum(event["label"] == "hate" for event in labeled) == sum(map(len, alerts))


def test_a_run_keeps_the_worst_posts_within_the_budget_and_reports_on_top(folder, monkeypatch):
    posts = [{"id": n, "text": tiny.HATEFUL, "followers": 10 ** (n * 2 % 5)} for n in range(5)]
    write_posts(Path("many.jsonl"), [*posts, {"op": "report", "id": "told", "text": tiny.KIND, "reporter": "52"}])
    monkeypatch.setenv("HATESIFT_REVIEW_BUDGET", "2")
    assert "3  out/over-budget.jsonl" in run("run many.jsonl --out out").stderr

    def ids(*names):
        return sorted(alert["id"] for name in names for alert in events(Path(f"out/{name}.jsonl").read_text()))

    assert ids(Topic.HATE, Topic.REVIEW) == ["2", "4", "told"]
    assert ids("over-budget") == ["0", "1", "3"]


def test_hate_threshold_moves_the_label_and_no_score_also_past_the_cache(settings):
    usual, strict = (load_scorer(settings.changed(hate_threshold=value), cached=True) for value in (None, 0))
    strict._cache._client = usual._cache._client  # as two workers share one Redis
    (before,), (after,) = usual.score([tiny.KIND]), strict.score([tiny.KIND])
    assert (before.label, after.label) == ("normal", "hate")
    assert before.scores == after.scores


def test_perspectives_whole_answers_are_matched(folder):
    def answered(text, value):
        return {"text": text, "attributeScores": {"IDENTITY_ATTACK": {"summaryScore": {"value": value}}}}

    write_posts(Path("old.jsonl"), [answered(tiny.HATEFUL, 0.85), answered(tiny.KIND, 0.6), answered(tiny.RUDE, 0)])
    (match,) = as_json("calibrate old.jsonl --old-threshold 0.8")["table"]
    assert match.items() >= {"name": "hate", "flagged": 1, "posts": 3, "overlap": 1}.items()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("calibrate labels.csv --share 0.1 --precision 0.5", "only one of"),
        ("calibrate labels.csv --budget 5", "--posts-per-day"),
        ("calibrate labels.csv --plot curves.png", r"\.svg"),
        ("calibrate labels.csv --old-scores", "has no old scores"),
        ("models compare a b", "Name a file of posts"),
    ],
)
def test_a_mistake_is_named(folder, command, message):
    with pytest.raises(HatesiftError, match=message):
        run(command)


def test_compare_shows_the_posts_on_which_models_differ(folder, tiny_model):
    found = as_json(f"models compare {tiny_model} my-model posts.jsonl")
    assert found["posts"] == 4
    differences = {each["id"]: (each["a"]["label"], each["b"]["outcome"]) for each in found["differences"]}
    assert differences["hate"][0] == "hate"
    assert differences["hate"][1] != "alert"
    assert "kind" not in differences
    assert as_json(f"models compare {tiny_model} {tiny_model} posts.jsonl")["differing"] == 0


@pytest.mark.services
async def test_compare_reads_the_topics_latest_posts_and_leaves_no_group(folder, kafka, tiny_model, monkeypatch):
    async def groups():
        async with administering(kafka) as admin:
            return set(await admin.list_consumer_groups())

    await ingest_into_kafka(from_items([Post(id=post["id"], text=post["text"]) for post in POSTS]), kafka)
    monkeypatch.setenv("HATESIFT_TOPIC_PREFIX", kafka.topic_prefix)
    before = await groups()
    found = await asyncio.to_thread(as_json, f"models compare {tiny_model} my-model --broker {kafka.broker}")
    assert found["posts"] == 4
    assert "hate" in [each["id"] for each in found["differences"]]
    assert await groups() <= before
