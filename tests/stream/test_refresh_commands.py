import json
import os
import shutil

import pytest

from hatesift_models.registry import Registry
from hatesift_offline.refresh.old_examples import old_examples
from hatesift_stream.db.database import open_database
from hatesift_stream.db.leases import lease
from hatesift_stream.settings import Settings
from tests import tiny
from tests.command import hatesift


@pytest.fixture
def run(tmp_path):
    """In a home of its own, so that no other test meets a promotion."""

    def run(*arguments, status=0, **variables):
        return hatesift(*arguments, status=status, env=os.environ | {"HATESIFT_HOME": str(tmp_path)} | variables)

    return run


@pytest.fixture
def bundle(settings):
    return Registry(settings.registry_url, settings.cache_dir).find(settings.model)


def test_training_leaves_a_private_sample_beside_the_bundle(bundle, settings):
    sample = old_examples(Registry(settings.registry_url, settings.cache_dir), bundle)
    assert {example.text for share in sample for example in share} <= {text for text, _ in tiny.posts(900)}
    assert all(sample)
    assert {file.name for file in bundle.folder.iterdir()} == {*bundle.manifest.checksums, "manifest.json"}


def test_one_refresh_runs_at_a_time(run, tmp_path):
    scratch = tmp_path / "refreshing/another"
    scratch.mkdir(parents=True)
    with lease(open_database(Settings.load(home=tmp_path)), "refresh"):
        assert "Another refresh is running" in run("refresh", status=1).stderr
    assert scratch.exists()
    run("refresh")
    assert list(scratch.parent.iterdir()) == []  # what the other had left is gone, and so is this one's


def test_an_export_needs_neither_its_backbone_nor_a_cache(run, bundle, scorer, tiny_backbone, tmp_path):
    out, bare = tmp_path / "export", {"HATESIFT_CACHE_DIR": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    assert run("models", "export", bundle.folder, "--out", out).stdout.strip() == bundle.manifest.version
    away = shutil.move(tiny_backbone, tmp_path / "away")
    try:
        event = json.loads(run("score", "--text", tiny.HATEFUL, "--model", out, **bare).stdout)
    finally:
        shutil.move(away, tiny_backbone)
    assert (event["model"], event["scores"]) == (bundle.manifest.version, scorer.score([tiny.HATEFUL])[0].scores)

    (out / "backbone.safetensors").unlink()
    assert "export/backbone.safetensors" in run("score", "--text", "a", "--model", out, status=1, **bare).stderr
