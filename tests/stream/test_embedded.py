"""The broker of `up`, `run` and `demo` is closed to other users of the machine."""

import stat
import tempfile
from pathlib import Path

import psutil
import pytest

from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.kafka.embedded import EmbeddedBroker, private_broker
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.settings import Settings
from tests.kafka import read


def ports():
    return {connection.laddr.port for connection in psutil.Process().net_connections()}


@pytest.mark.parametrize("temporary", [None, "long" * 30, "a,b:c"], ids=["usual", "long", "punctuated"])
async def test_it_carries_events_with_no_port_through_a_folder_of_its_owners_alone(temporary, tmp_path, monkeypatch):
    if temporary:
        (tmp_path / temporary).mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / temporary))
    before = ports()
    with private_broker(["hatesift.labeled"]) as address:
        settings = Settings.load(partitions=1).model_copy(update={"broker": address})
        async with Publisher.connect(settings) as publisher:
            await publisher.publish([Message(Topic.LABELED, b"key", b'{"pad": "%s"}' % (b"x" * 900_000))])
            assert ports() <= before
        assert await read(settings, "labeled") == [{"pad": "x" * 900_000}]
        folder = Path(address).parent
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not folder.exists()


def test_a_topic_that_someone_made_while_the_port_was_open_is_not_used():
    with EmbeddedBroker(["hatesift.posts"]) as broker, pytest.raises(OSError, match="already"):
        broker.create_topics(["hatesift.posts"])
