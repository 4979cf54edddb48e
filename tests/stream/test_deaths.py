"""A record that was open at several deaths in a row is set aside, and its neighbours are not."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from hatesift_stream.agents.crashes import FOLDER, watching_for_deaths
from tests import tiny
from tests.services import faulty


class DiedError(Exception):
    pass


def records(*values):
    return [SimpleNamespace(value=value.encode()) for value in values]


def die_with(home, *values):
    with suppress(DiedError), watching_for_deaths(home) as watch:
        watch.open(records(*values))
        raise DiedError


async def live(home, batch, fatal):
    """What one process sets aside, or None if it dies."""

    async def attempt(record):
        if record.value in fatal:
            raise DiedError

    with suppress(DiedError), watching_for_deaths(home) as watch:
        await watch.try_suspects(batch, attempt)
        close = watch.open(batch)
        for record in batch:
            if not watch.is_fatal(record):
                await attempt(record)
        close()
        return [record.value for record in batch if watch.is_fatal(record)]


async def test_each_fatal_record_is_found_among_its_neighbours_until_an_orderly_stop(tmp_path):
    batch = records(*"abcde")
    assert [await live(tmp_path, batch, [b"b", b"d"]) for _ in range(7)] == [None] * 6 + [[b"b", b"d"]]
    assert await live(tmp_path, batch, []) == []
    assert list((tmp_path / FOLDER).iterdir()) == []


async def test_records_that_were_only_ever_open_together_are_scored(tmp_path):
    for _ in range(10):
        die_with(tmp_path, "a", "b")
    assert await live(tmp_path, records("a", "b"), []) == []


def test_processes_that_live_are_no_deaths_and_keep_their_journals(tmp_path):
    die_with(tmp_path, "a")
    die_with(tmp_path, "a")
    with watching_for_deaths(tmp_path) as sibling:
        sibling.open(records("a"))
        with watching_for_deaths(tmp_path) as watch:
            assert not watch.is_fatal(*records("a"))
        assert len(list((tmp_path / FOLDER).iterdir())) == 1


async def test_a_home_that_cannot_be_written_stops_nothing(tmp_path, caplog):
    (tmp_path / FOLDER).touch()
    assert await live(tmp_path, records("a"), []) == []
    assert "will not be set aside" in caplog.text


def test_a_post_that_kills_the_process_becomes_a_dead_letter_after_some_restarts(settings, scorer, tmp_path):
    texts = [tiny.KIND, faulty.FATAL, tiny.HATEFUL]
    (tmp_path / "posts.jsonl").write_text("\n".join(json.dumps({"id": text, "text": text}) for text in texts))
    own = {"HATESIFT_HOME": str(tmp_path), "HATESIFT_REGISTRY": settings.registry_url, "HATESIFT_MODEL": settings.model}
    path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    command = [sys.executable, "-m", faulty.__name__, "run", "posts.jsonl", "--out", "out"]

    def run():
        return subprocess.run(command, cwd=tmp_path, env=os.environ | own | {"PYTHONPATH": path}).returncode

    def events(topic):
        return list(map(json.loads, (tmp_path / "out" / f"{topic}.jsonl").read_text().splitlines()))

    assert [run() for _ in range(4)] == [-9] * 4
    assert run() != -9
    assert [event["id"] for event in events("labeled")] == [tiny.KIND, tiny.HATEFUL]
    (letter,) = events("dead-letter")
    assert (letter["place"]["offset"], "died again and again" in letter["reason"]) == (1, True)
