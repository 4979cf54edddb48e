import json
from pathlib import Path

import pytest

from tests.deploy.files import DEPLOY, output

pytestmark = pytest.mark.services


def test_prometheus_accepts_its_configuration():
    # The token's file exists only in the container.
    assert "SUCCESS" in output("promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")


def test_each_alert_fires_when_it_should_and_only_then():
    assert "SUCCESS" in output("promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml"))


def test_the_queries_of_the_dashboard_parse(tmp_path):
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(queries)} rules found" in output("promtool", "check", "rules", tmp_path / "rules.yaml")
