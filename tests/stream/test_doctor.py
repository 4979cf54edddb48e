import errno
import os

import pytest

from hatesift_stream.runtime import doctor


@pytest.fixture
def registry_finding(tmp_path, monkeypatch):
    monkeypatch.setenv("HATESIFT_HOME", str(tmp_path))
    monkeypatch.setattr(doctor.logging.Logger, "setLevel", lambda *_: None)  # it would silence later tests' logs
    return lambda: next(diagnosis for diagnosis in doctor.examine() if diagnosis.part == "registry")


def test_it_writes_to_the_registry_and_leaves_nothing(registry_finding, tmp_path):
    assert registry_finding() == ("registry", True, f"{tmp_path}/registry takes writes.")
    assert list((tmp_path / "registry").iterdir()) == []


def test_a_registry_that_takes_no_write_fails(registry_finding, monkeypatch):
    def refuse(_):
        raise OSError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "fsync", refuse)  # a folder's mode would not stop root
    _, is_well, finding = registry_finding()
    assert not is_well
    assert "Permission denied" in finding


def test_actions_for_verdicts_without_a_platform_fail(registry_finding, monkeypatch):
    monkeypatch.setenv("HATESIFT_ON_VERDICT", '[{"action": "hide"}]')
    _, is_well, finding = next(doctor.examine())
    assert not is_well
    assert "on_verdict needs a platform" in finding
