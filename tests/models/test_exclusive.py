"""Exclusive writes on a file system without hard links."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hatesift_models import exclusive
from hatesift_models.registry import Registry
from hatesift_models.storage import Folder


@pytest.fixture(autouse=True)
def no_hard_links(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(os, "link", refuse)


def test_of_many_writers_one_creates_each_file(tmp_path):
    together = threading.Barrier(6, timeout=60)

    def create_all(writer):
        won = []
        for name in map(str, range(30)):
            together.wait()
            if Folder(tmp_path).create(name, writer.encode()):
                won.append((name, writer))
        return won

    with ThreadPoolExecutor(6) as pool:
        winners = [winner for won in pool.map(create_all, "abcdef") for winner in won]
    assert len(winners) == 30
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict(winners)


def test_the_next_writer_finishes_for_one_that_was_killed(tmp_path, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    folder = Folder(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(exclusive, "_settle", die)
        with pytest.raises(KeyboardInterrupt):
            folder.create("record", b"first")
    assert folder.names("") == []
    assert not folder.create("record", b"second")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"record": b"first"}


def test_a_promotion_needs_none(tmp_path):
    registry = Registry(str(tmp_path / "registry"), tmp_path / "cache")
    registry.promote("starter", None)
    assert registry.promoted() == registry.versions()[0].version
