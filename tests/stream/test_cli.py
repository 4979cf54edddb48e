"""The commands, as a user runs them."""

import csv
import gzip
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_stream import classify
from tests import tiny
from tests.command import COMMAND, events, hatesift, write_posts
from tests.services.servers import free_port

POSTS = [{"id": 1, "text": tiny.HATEFUL, "author": 77, "lang": "en"}, {"text": tiny.KIND}, {"id": "3", "text": ""}]


@pytest.fixture(autouse=True)
def _tiny_by_default(scorer, settings, monkeypatch, tmp_path):
    monkeypatch.setenv("HATESIFT_MODEL", settings.model)
    monkeypatch.chdir(tmp_path)


def test_score_writes_one_event_per_post_in_order(tmp_path, settings):
    first, second, third = events(hatesift("score", write_posts(tmp_path / "a.jsonl", POSTS)).stdout)
    assert (first["id"], first["author"], first["label"], first["model"]) == ("1", "77", "hate", settings.model)
    assert " ".join(first) == (
        "schema id event_id source author community lang created_at scored_at label scores attributes stage "
        "ensemble members stacked targets model"
    )
    assert (second["id"], second["label"]) == ("a.jsonl:2", "normal")
    assert (third["label"], third["scores"], third["reason"]) == ("unscored", None, "empty")


def test_score_names_a_bad_record_goes_on_and_exits_1():
    result = hatesift("score", "-", input='{"text": "a"}\n{"text":\n{"text": "b"}\n', status=1)
    assert [event["id"] for event in events(result.stdout)] == ["stdin:1", "stdin:3"]
    assert result.stderr.startswith("stdin, line 2: broken JSON")


def test_a_csv_name_gives_a_table_in_which_text_stays_text(tmp_path):
    (tmp_path / "in.csv").write_bytes(f"ID;Tweet\r\n007;=café {tiny.HATEFUL}\r\n008;\r\n".encode("cp1252"))
    assert "--encoding" in hatesift("score", "in.csv", status=1).stderr
    hatesift("score", "in.csv", "--encoding", "cp1252", "--out", "out.csv")
    first, second = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert first["text"] == f"'=café {tiny.HATEFUL}"
    assert (first["id"].lstrip("'"), first["label"], float(first["hate"]) > 0.5) == ("007", "hate", True)
    assert (second["label"], second["hate"], second["reason"]) == ("unscored", "", "empty")


def test_score_writes_the_format_that_the_name_says_or_nothing(tmp_path):
    posts = write_posts(tmp_path / "a.jsonl", POSTS)
    hatesift("score", posts, "--out", "out.parquet")
    assert pq.read_table("out.parquet")["label"].to_pylist() == ["hate", "normal", "unscored"]
    assert "End the name in" in hatesift("score", posts, "--out", "out.xls", status=1).stderr
    assert not (tmp_path / "out.xls").exists()


def test_three_lines_of_python_score_a_text(settings):
    assert classify(tiny.HATEFUL, model=settings.model).label == "hate"
    assert [score.label for score in classify([tiny.KIND, ""], model=settings.model)] == ["normal", "unscored"]
    with pytest.raises(HatesiftError, match="100,000"):
        classify("a" * 100_001, model=settings.model)


def test_classify_leaves_missing_values_unscored(settings):
    missing = [float("nan"), np.float32("nan"), None]
    assert [score.reason for score in classify([*missing, tiny.KIND], model=settings.model)] == [*["empty"] * 3, None]
    assert classify(float("nan"), model=settings.model).label == "unscored"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pa.table({"text": ["a"]}), "not a whole Table. Give one column"),
        ({"text": ["a"]}, "not a whole dict"),
        (b"a", "not bytes"),
        (["a", 5], "not int"),
    ],
)
def test_classify_refuses_what_is_no_text(settings, given, message):
    with pytest.raises(HatesiftError, match=message):
        classify(given, model=settings.model)


def test_run_judges_every_full_window_and_alerts_on_an_author(tmp_path):
    posts = [{"text": text, "author": "ann"} for text, _ in tiny.posts(4100)]
    hatesift("run", write_posts(tmp_path / "a.jsonl", posts), "--out", "out")
    windows = events((tmp_path / "out/drift.jsonl").read_text())
    assert [(event["window"], event["posts"], event["alarm"]) for event in windows] == [
        (1, 2000, False),
        (2, 2000, False),
    ]
    assert [event["author"] for event in events((tmp_path / "out/alerts.author.jsonl").read_text())] == ["ann"]


def test_score_answers_a_pipe_that_stays_open():
    with subprocess.Popen([*COMMAND, "score", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for text, label in ((tiny.HATEFUL, "hate"), (tiny.KIND, "normal")):
            process.stdin.write(json.dumps({"text": text}).encode() + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["label"] == label


def test_cpu_scoring_loads_neither_torch_nor_transformers():
    result = hatesift("score", "--text", tiny.HATEFUL, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert events(result.stdout)[0]["label"] == "hate"
    assert "onnxruntime" in imported
    assert not imported & {"torch", "transformers", "sklearn", "xgboost"}


def test_run_gives_the_events_of_score_and_fills_each_topics_file(tmp_path):
    path = write_posts(tmp_path / "a.jsonl", [*POSTS, {"text": 5}, {"id": 1, "op": "delete"}])
    hatesift("run", path, "--out", "out")
    out = {file.name.removesuffix(".jsonl"): events(file.read_text()) for file in (tmp_path / "out").iterdir()}
    counts = {"labeled": 3, "alerts.hate": 1, "alerts.review": 0, "deletions": 1, "dead-letter": 1}
    counts |= {"alerts.author": 0, "edits": 0, "drift": 0, "verdicts": 0}
    assert {topic: len(found) for topic, found in out.items()} == counts
    assert out["dead-letter"][0]["place"] == {"file": "a.jsonl", "line": 4}
    for ran, scored in zip(out["labeled"], events(hatesift("score", path, status=1).stdout), strict=True):
        assert ran | {"scored_at": None} == scored | {"scored_at": None}


def test_run_loses_nothing_on_a_file_far_larger_than_the_embedded_broker(tmp_path):
    """It holds 5 MiB a topic. Posts, labels, alerts and dead letters each come to more than twice that."""
    padded = [{"id": f"long-{n}", "text": tiny.HATEFUL + " " * 90_000} for n in range(300)]
    small = [{"id": f"small-{n}", "text": tiny.KIND} for n in range(25_000)]
    bad = [{"text": {"x": "x" * 50_000}}] * 300
    hatesift("run", write_posts(tmp_path / "a.jsonl", padded + bad + small), "--out", ".")
    labeled, alerts, letters = (
        events((tmp_path / f"{name}.jsonl").read_text()) for name in ("labeled", "alerts.hate", "dead-letter")
    )
    assert [event["id"] for event in labeled] == [post["id"] for post in padded + small]
    assert len(alerts) == len(letters) == 300
    assert (tmp_path / "labeled.jsonl").stat().st_size > 10 << 20


def test_run_finishes_what_came_before_a_file_broke_off(tmp_path):
    whole = write_posts(tmp_path / "a.jsonl", [{"text": tiny.KIND}] * 600).read_bytes()
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(whole)[:-4])
    (line,) = hatesift("run", "a.jsonl.gz", "--out", ".", status=1).stderr.splitlines()
    assert "Cannot read a.jsonl.gz" in line
    assert len(events((tmp_path / "labeled.jsonl").read_text())) == 600


def test_an_unreadable_file_leaves_earlier_output_alone(tmp_path):
    (tmp_path / "a.csv").write_text("id,caption\n1,hello\n")
    earlier = write_posts(tmp_path / "labeled.jsonl", POSTS)
    for command, out in (("score", earlier), ("run", ".")):
        assert "--text-column" in hatesift(command, "a.csv", "--out", out, status=1).stderr
    assert events(earlier.read_text()) == POSTS


def test_ctrl_c_ends_a_run_whose_pipe_stays_open(tmp_path):
    # A shell's background job ignores Ctrl-C, and the command would inherit that from the tests.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*COMMAND, "run", "-", "--out", "out"], stdin=subprocess.PIPE)
    signal.signal(signal.SIGINT, before)
    with process:
        process.stdin.write(b'{"text": "well"}\n')
        process.stdin.flush()
        while not (labeled := tmp_path / "out/labeled.jsonl").exists() or not labeled.stat().st_size:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


def test_run_takes_an_empty_file(tmp_path):
    hatesift("run", write_posts(tmp_path / "a.jsonl", []), "--out", ".")
    assert (tmp_path / "labeled.jsonl").read_text() == ""


def test_evaluate_reports_hate_against_the_rest(tmp_path):
    rows = [(tiny.HATEFUL, "hate"), (tiny.RUDE, "offensive"), (tiny.KIND, "normal"), (f"{tiny.KIND} now", "hate")]
    posts = [{"text": text, "label": label, "split": "test", "group": "<b>zorbs"} for text, label in rows]
    path = write_posts(tmp_path / "a.jsonl", [*posts, {"text": tiny.KIND, "label": "hate", "split": "train"}])
    report = json.loads(hatesift("evaluate", path, "--json", "--split", "test", "--report", "a.html").stdout)
    assert (report["posts"], report["accuracy"], report["macro_f1"]) == (4, 0.75, 0.7333)
    assert report["auc"] >= 0.5
    assert report["precision_at_1_percent"] == 1
    assert [(row["class"], row["recall"]) for row in report["classes"]] == [
        ("hate", 0.5),
        ("offensive", 1),
        ("normal", 1),
    ]
    assert report["groups"] == [
        {"group": "<b>zorbs", "posts": 4, "accuracy": 0.75, "hate found": 0.5, "false alarms": 0}
    ]
    page = (tmp_path / "a.html").read_text()
    assert page.count("data:image/png") == 2
    assert "&lt;b&gt;zorbs" in page


def test_evaluate_compares_every_model_that_is_named(tiny_model, scorer, tmp_path):
    deaf = scorer.manifest.model_copy(update={"fusion": scorer.manifest.fusion.model_copy(update={"bias": -50.0})})
    other = Bundle.write(tmp_path, deaf, scorer.bundle.parts)
    posts = [{"text": tiny.HATEFUL, "label": "hate"}, {"text": tiny.KIND, "label": "normal"}]
    command = ["evaluate", write_posts(tmp_path / "a.jsonl", posts), "--model", tiny_model, "--model", other.folder]
    feed = write_posts(tmp_path / "feed.jsonl", [{"text": tiny.KIND}] * 200)
    first, second = json.loads(hatesift(*command, "--json", "--everyday", feed).stdout)["models"]
    assert (first["model"], first["recall"], first["recall_at_alert_rate"]) == (tiny_model, 1, 1)
    assert (second["model"], second["recall"]) == (other.manifest.version, 0)
    for refused in (command, ["train", tmp_path / "a.jsonl"]):
        assert "needs 200 posts" in hatesift(*refused, "--everyday", tmp_path / "a.jsonl", status=1).stderr


def test_the_demo_shows_labels_and_alerts(starter, monkeypatch):
    """Timing and the model decide which alerts are the latest. A rule and a report always raise one each."""
    monkeypatch.delenv("HATESIFT_MODEL")
    monkeypatch.setenv("COLUMNS", "100")
    screen = hatesift("demo", "--rate", 1000).stdout
    assert starter.manifest.version in screen
    assert "74 posts" in screen
    assert "1 dead-lettered" in screen
    assert int(re.search(r"(\d+) for review", screen)[1]) >= 2
    assert re.search(r"alerts\.(hate|review) ", screen)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "absent\x1b[2J.csv"], r"no file absent\x1b[2J.csv"),
        (["score"], "either a file or --text"),
        (["score", "a.jsonl", "--model", "absent"], "no model absent"),
        (["score", "a.jsonl", "--out", "a.jsonl"], "would destroy the input"),
        (["score", "a.jsonl", "--out", "absent/b.jsonl"], "absent/b.jsonl"),
        (["score", "a.jsonl", "--device", "tpu"], "Bad setting device"),
        (["worker"], "HATESIFT_BROKER and HATESIFT_REDIS"),
        (["ingest", "a.jsonl"], "needs a Kafka broker"),
        (["topics", "create", "--broker", "{closed}"], "Cannot reach"),
        (["worker", "--broker", "{closed}", "--redis", "redis://{closed}"], "Cannot reach"),
        (["run", "a.jsonl", "--out", "out", "--broker", "{closed}"], "Cannot reach"),
        (["train", "a.jsonl"], "--label-column"),
        (["train", "a.jsonl", "--epochs", "-1"], "trunk.epochs"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, arguments, message):
    path, closed = write_posts(tmp_path / "a.jsonl", POSTS), f"127.0.0.1:{free_port()}"
    (line,) = hatesift(*(argument.format(closed=closed) for argument in arguments), status=1).stderr.splitlines()
    assert message in line
    assert events(path.read_text()) == POSTS


def test_help_loads_no_heavy_library():
    code = "import sys, hatesift_stream.cli.main; print(*sys.modules)"
    assert not {"numpy", "pydantic", "faust"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
