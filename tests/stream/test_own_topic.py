"""The steps of the guide to one's own topic that need no broker, and the examples of the reference."""

import json
import tomllib

from hatesift_files.rows import InputFile
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.runtime.worker import check_servers
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader
from tests.command import events
from tests.guides import code_blocks, settings_in, shell

GUIDE = "guides/own-topic.md"


def test_the_sample_is_scored_and_goes_through_the_stream(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HATESIFT_MODEL", settings.model)
    (tmp_path / "sample.jsonl").write_text(code_blocks(GUIDE, "json")[0])
    (tmp_path / "hatesift.toml").write_text(code_blocks(GUIDE, "toml")[0])
    score, run, _ = code_blocks(GUIDE, "sh")

    shell(score)
    rows = [(row.fields["author"], row.fields["text"]) for row in InputFile(tmp_path / "scores.csv")]
    assert rows == [("7", "Kite day\nSee you all on the hill"), ("8", "Here is mine\nA red kite")]

    shell(run)
    ids = {path.stem: [event["id"] for event in events(path.read_text())] for path in (tmp_path / "trial").iterdir()}
    assert (ids["labeled"], ids["deletions"], ids["dead-letter"]) == (["101", "102"], ["101"], [])


def test_the_guide_names_every_server_that_a_worker_needs():
    check_servers(Settings.load(**settings_in(code_blocks(GUIDE, "sh")[2])))


def test_the_references_mapping_reads_its_own_records():
    reader = Reader.of(Settings.load(**tomllib.loads(code_blocks("feeds.md", "toml")[0])))
    items = [reader.payload(json.loads(line), "") for line in code_blocks("feeds.md", "json")[2].splitlines()]
    assert items == [Post("1841", "Good morning!\nA kite", "77", extra={"room.id": 4}), Deletion("1841")]
