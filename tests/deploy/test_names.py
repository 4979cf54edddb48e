"""What the deployment and its page name must exist in the program."""

import ast
import json
import re
import shlex
import sys
from collections import defaultdict

import prometheus_client
import pytest
from typer.main import get_command

from hatesift_models.labels import LABELS
from hatesift_stream import metrics
from hatesift_stream.actions.requests import Result
from hatesift_stream.cli.main import app
from hatesift_stream.events.routing import Topic
from hatesift_stream.settings import Settings
from tests.deploy.files import DEPLOY, DEPLOY_FILES, ROOT, load

TEXT = "\n".join((ROOT / name).read_text() for name in (*DEPLOY_FILES, "docs/deploying.md"))
RULES = load("prometheus/alerts.yaml")["groups"][0]["rules"]
PANELS = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
QUERIES = {rule["alert"]: (rule["expr"], rule["annotations"]["summary"]) for rule in RULES} | {
    panel["title"]: (target["expr"], target.get("legendFormat", "")) for panel in PANELS for target in panel["targets"]
}
SUFFIXES = {"counter": ["_total"], "gauge": [""], "info": ["_info"], "histogram": ["_bucket", "_sum", "_count"]}


def test_every_variable_is_a_setting():
    fields = Settings.model_fields
    known = {*fields, *(f"{name}_file" for name in fields if "SecretStr" in str(fields[name].annotation))}
    named = {name.lower() for name in re.findall(r"HATESIFT_([A-Z_]+)", TEXT)}
    assert {"broker", "token_file"} <= named <= known


def commands():
    quoted = re.findall(r"(?:`|exec (?:-T )?(?:desk|deploy/hatesift-desk --) )hatesift ([^`\n<#]+)", TEXT)
    image = [json.loads(f"[{words}") for words in re.findall(r'^(?:RUN \["hatesift", |CMD \[)(.*)', TEXT, re.M)]
    composed = [service["command"] for service in load("compose.yaml")["services"].values() if "build" in service]
    pods = [words.split(", ") for words in re.findall(r"args: \[(.*)\]", TEXT)]
    assert all((quoted, image, composed, pods))
    return sorted({*map(shlex.join, (*map(shlex.split, quoted), *image, *composed, *pods))})


@pytest.mark.parametrize("line", commands())
def test_every_command_parses(line):
    command, words = get_command(app), shlex.split(line)
    while hasattr(command, "commands"):
        assert words[0] in command.commands
        command = command.commands[words.pop(0)]
    command.make_context("hatesift", words)


@pytest.fixture(scope="module")
def series():
    """Each series that a process offers, with the values of each label that the source spells out."""
    spelled = defaultdict(set)
    for path in (ROOT / "stream_app").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and (
                found := re.fullmatch(r"metrics\.(\w+)\.(?:labels|info)", ast.unparse(call.func))
            ):
                spelled[found[1]] |= {node.value for node in ast.walk(call) if isinstance(node, ast.Constant)}
    spelled["POSTS"] |= set(LABELS)
    spelled["EVENTS"] |= set(Topic)
    spelled["WEBHOOKS"] |= set(Result)

    jobs = {job["job_name"] for job in load("prometheus/prometheus.yml")["scrape_configs"]}
    target = {"job": jobs, "instance": set()}
    offered = {"up": target}
    offered |= {family.name: target for family in prometheus_client.PROCESS_COLLECTOR.collect()}
    for name, metric in vars(metrics).items():
        if name.isupper():
            (family,) = metric.describe()
            labels = spelled[name] if family.type == "info" else metric._labelnames
            for suffix in SUFFIXES[family.type]:
                buckets = {"le": set()} if suffix == "_bucket" else {}
                offered[family.name + suffix] = target | buckets | dict.fromkeys(labels, spelled[name])
    return offered


@pytest.mark.parametrize("title", QUERIES)
def test_every_metric_label_and_value_exists(title, series):
    query, caption = QUERIES[title]
    selectors = re.findall(r"\b(up|(?:hatesift|process)_\w+)\b(?:\{(.*?)\})?", query)
    grouped = set(re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", query))))
    shown = set(re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", caption))
    assert selectors
    assert shown <= grouped or "sum" not in query
    for name, matchers in selectors:
        if name.startswith("process_") and sys.platform != "linux":
            pytest.skip("prometheus-client measures the process only on Linux")
        assert name in series
        assert grouped | shown <= series[name].keys()
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            assert label in series[name]
            assert label == "status" or set(values.split("|")) <= series[name][label]


def test_every_alert_is_tested_and_explained():
    alerts = {rule["alert"] for rule in RULES}
    for path in ("tests/deploy/alerts_test.yaml", "docs/deploying.md"):
        assert set(re.findall(r"Hatesift[A-Z]\w+", (ROOT / path).read_text())) == alerts
