import os
from types import SimpleNamespace

import pytest

from hatesift_models.network import cpu_forms
from hatesift_models.network.cpu_forms import CpuForm


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads the form of a made-up bundle, whose checksum repeats one digit. Each load is older than the next."""
    monkeypatch.setattr(cpu_forms, "_build", lambda bundle, folder: (folder / "weights").mkdir(parents=True))

    def form(digit):
        for folder in tmp_path.iterdir():
            os.utime(folder, (0, folder.stat().st_mtime - 10))
        return CpuForm(SimpleNamespace(checksum=str(digit) * 64), tmp_path)

    return form


def left(folder):
    return "".join(sorted(path.name[0] for path in folder.iterdir()))


def test_the_forms_that_were_loaded_last_are_kept_and_nothing_else_is_touched(load, tmp_path):
    (tmp_path / "hub").mkdir()
    (tmp_path / f"{'a' * 32}-cpu1").mkdir()
    for digit in (1, 2, 3, 1, 4):
        load(digit)
    assert left(tmp_path) == "134h"


def test_a_form_in_use_stays_however_old_it_is(load, tmp_path):
    serving = load(1)
    for digit in (2, 3, 4, 5):
        load(digit)
    assert left(tmp_path) == "1345"
    del serving
    load(5)
    assert left(tmp_path) == "345"


def test_a_cache_that_cannot_be_written_still_serves(load, monkeypatch, tmp_path):
    def refuse(*_):
        raise PermissionError

    folder = load(1).folder
    monkeypatch.setattr(os, "utime", refuse)
    assert CpuForm(SimpleNamespace(checksum="1" * 64), tmp_path).folder == folder
