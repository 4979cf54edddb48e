"""The guide to trying Hatesift, with the tiny model."""

import json
import shlex

import pytest

from hatesift_files.rows import InputFile
from hatesift_models.labels import LABELS
from hatesift_stream.db.database import open_database
from hatesift_stream.settings import Settings
from tests.desk.making import Store, until
from tests.guides import code_blocks, shell
from tests.site import served

GUIDE = "guides/try-it.md"
# The first block is `make demo`, which installs the package. The demo itself is run in test_cli.py.
_, SCORE_TEXT, SCORE_FILE, UP, REPORT = code_blocks(GUIDE, "sh")


@pytest.fixture(autouse=True)
def folder(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HATESIFT_MODEL", settings.model)
    monkeypatch.setenv("HATESIFT_REGISTRY", settings.registry_url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "posts.csv").write_text(code_blocks(GUIDE, "csv")[0])


def test_a_text_a_file_and_python_give_the_same_label(tmp_path):
    label = json.loads(shell(SCORE_TEXT))["label"]
    assert label in LABELS

    shell(SCORE_FILE)
    rows = [row.fields for row in InputFile(tmp_path / "scores.csv")]
    assert [row["id"] for row in rows] == ["1", "2", "3"]
    assert rows[0]["label"] == label

    (tmp_path / "example.py").write_text(code_blocks(GUIDE, "python")[0])
    assert shell("python example.py").split()[0] == label


async def test_a_report_reaches_the_queue(tmp_path):
    variable, _, *arguments = shlex.split(UP)
    home = variable.removeprefix("HATESIFT_HOME=")
    with served(tmp_path / "log", *arguments, home=home) as client:
        shell(REPORT.replace("8080", str(client.base_url.port)))
        settings = Settings.load(home=tmp_path / home)
        store = Store(open_database(settings), settings)
        await until(lambda: store.rows("reports") == 1)
        assert "2" in [entry.alert.id for entry in store.waiting()]
