import csv
import json
import stat

import pytest
from confluent_kafka import Consumer, TopicPartition

from hatesift_stream.db.redis_client import connect
from hatesift_stream.drift.samples import Sample, Samples
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.kafka.embedded import EmbeddedBroker
from hatesift_stream.review import erasing, labels
from tests.command import events, hatesift, write_posts
from tests.desk.making import alert
from tests.services.servers import free_port


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HATESIFT_HOME", str(tmp_path))


def test_attributes_go_in_and_come_out(sqlite_store, tmp_path):
    (tmp_path / "rated.csv").write_text("text,toxic,THREAT\none,yes,0.25\ntwo,no,\n")
    hatesift("labels", "import", tmp_path / "rated.csv")
    exported = events(hatesift("labels", "export", "--out", "-").stdout)
    assert [(row["label"], row["toxicity"], row["threat"]) for row in exported] == [
        ("unknown", 1, 0.25),
        ("unknown", 0, None),
    ]
    hatesift("labels", "export", "--out", tmp_path / "out.csv")
    assert "Imported 0 of 2" in hatesift("labels", "import", tmp_path / "out.csv").stderr


def test_labels_go_in_whole_or_not_at_all_and_come_out_exactly(sqlite_store, tmp_path):
    rows = [{"id": 2**70, "text": "=1+1", "label": "hate"}, {"text": 'two\n"lines"', "label": "not_hate"}]
    bad = write_posts(tmp_path / "bad.jsonl", [*rows, {"text": "x", "label": "maybe"}])
    assert "unknown labels" in hatesift("labels", "import", bad, status=1).stderr
    assert "Imported 2 of 2" in hatesift("labels", "import", write_posts(tmp_path / "good.jsonl", rows)).stderr
    sqlite_store.take(alert(1, "@ana zorbs"))
    sqlite_store.judge(sqlite_store.hire("ana"), "offensive")

    assert events(hatesift("labels", "export", "--out", "-").stdout) == [
        {"id": str(2**70), "text": "=1+1", "label": "hate", "author": None, "moderator": None},
        {"id": None, "text": 'two\n"lines"', "label": "not_hate", "author": None, "moderator": None},
        {"id": "1", "text": "@ana zorbs", "label": "offensive", "author": "author-1", "moderator": "ana"},
    ]
    hatesift("labels", "export", "--out", table := tmp_path / "labels.csv")
    with table.open(encoding="utf-8-sig", newline="") as lines:
        assert [row["text"] for row in csv.DictReader(lines)] == ["'=1+1", 'two\n"lines"', "'@ana zorbs"]
    assert "Imported 0 of 3" in hatesift("labels", "import", table).stderr


def test_erase_does_what_it_can_and_says_what_it_cannot(sqlite_store):
    sqlite_store.take(alert(1, "private one"), alert(2, "private two", author="mo"), alert(3))
    labels.import_labels(sqlite_store.engine, [labels.LabelledPost("1", "private three", "hate")])
    down = f"127.0.0.1:{free_port()}"
    report = hatesift("erase", "--post", "1", "--author", "mo", "--redis", down, "--broker", down, status=1).stdout
    for part in ("alerts erased: 2, imported labels: 1", "Redis: FAILED", "Kafka: FAILED", "Out of reach", "backups"):
        assert part in report
    assert str(sqlite_store.settings.home / "hatesift.db") in report, "a wrong home folder would go unnoticed"
    assert (sqlite_store.ids(), sqlite_store.holds("private")) == (["3"], False)
    assert "--post ID" in hatesift("erase", status=1).stderr


def test_erase_warns_of_a_misspelt_name_and_refuses_a_misspelt_home(sqlite_store, tmp_path, monkeypatch):
    sqlite_store.take(alert(1, author="mo"))
    warnings = hatesift("erase", "--author", "om", "--post", "1", status=3).stderr
    assert "nothing of the author om" in warnings
    assert "nothing of the post" not in warnings
    assert "nothing of the post 1" in hatesift("erase", "--post", "1", "--missing-ok").stderr
    monkeypatch.setenv("HATESIFT_HOME", str(tmp_path / "misspelt"))
    assert "there is none at" in hatesift("erase", "--author", "mo", status=1).stdout
    assert not (tmp_path / "misspelt").exists()


def test_erase_reaches_drift_samples_and_publishes_a_deletion(sqlite_store, monkeypatch):
    redis = connect(sqlite_store.settings)
    samples = Samples(redis, sqlite_store.settings.topic_prefix)
    samples.add([Sample(read_as(Alert, alert(n)), [0.0]) for n in range(3)])
    monkeypatch.setattr(erasing, "connect", lambda settings: redis)
    with EmbeddedBroker(["hatesift.deletions"]) as broker:
        settings = sqlite_store.settings.model_copy(update={"redis": "set", "broker": broker.address})
        outcomes = erasing.erase_everywhere(settings, erasing.ErasureRequest(["0"], ["author-1"], "x")).outcomes
        consumer = Consumer({"bootstrap.servers": broker.address, "group.id": "test"})
        consumer.assign([TopicPartition("hatesift.deletions", 0, 0)])
        published = [json.loads(message.value()) for message in consumer.consume(2, timeout=60)]
        consumer.close()
    assert not any(outcome.failed for outcome in outcomes)
    assert [sample.alert.id for sample in samples.all()] == ["2"]
    assert {(each["source"], each["id"], each["author"]) for each in published} == {
        ("x", "0", None),
        ("x", None, "author-1"),
    }


def test_moderators_are_added_listed_and_revoked():
    assert hatesift("moderators", "add", "ana", "--lead").stdout.startswith("hsm_")
    assert "has a token already" in hatesift("moderators", "add", "ana", status=1).stderr
    assert "printable" in hatesift("moderators", "add", "a\x1b[2J", status=1).stderr
    assert hatesift("moderators", "token", "ANA").stdout.startswith("hsm_")
    hatesift("moderators", "revoke", "ana")
    assert hatesift("moderators", "list").stdout == "ana\tlead, revoked\n"


@pytest.mark.parametrize("was_there", [False, True])
def test_an_export_is_its_owners_alone(tmp_path, was_there):
    out = tmp_path / "labels.csv"
    if was_there:
        out.write_text("an older and much longer export\n" * 10)
        out.chmod(0o644)
    hatesift("labels", "export", "--out", out, umask=0o022)
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert "older" not in out.read_text()


def test_drops_are_listed_with_their_reasons(sqlite_store):
    sqlite_store.take(alert(1), alert(1), alert(1), alert(2))
    sqlite_store.delete("2")
    lines = hatesift("drops").stdout.splitlines()
    assert [line.split("\t")[:3] for line in lines] == [["queue", "erased", "1"], ["queue", "repeat", "2"]]
