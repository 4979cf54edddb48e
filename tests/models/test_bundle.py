import json
import shutil

import numpy as np
import pytest

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.network.engine import load_engine
from hatesift_models.registry import Registry


@pytest.fixture
def folder(settings, tmp_path):
    return shutil.copytree(settings.home / "registry" / settings.model, tmp_path / "copy")


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_model_is_found_by_version_or_folder(settings, folder):
    by_version, by_folder = map(Registry(settings.registry_url, settings.cache_dir).find, (settings.model, str(folder)))
    assert by_version.manifest == by_folder.manifest
    assert by_version.manifest.version == settings.model


def test_a_bundle_is_a_manifest_and_safetensors(folder):
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors"}


def test_a_changed_byte_is_refused(folder):
    path = folder / "members.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"\x7f")
    with pytest.raises(HatesiftError, match=r"members\.safetensors does not match"):
        Bundle.open(folder)


def test_a_missing_file_is_named(folder):
    (folder / "stack.safetensors").unlink()
    with pytest.raises(HatesiftError, match=r"stack\.safetensors"):
        Bundle.open(folder)


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 99}, "newer"), ({"normaliser": "x"}, "newer"), ({"window": "?"}, "damaged")]
)
def test_a_manifest_that_is_not_understood_is_refused(folder, change, message):
    edit_manifest(folder, **change)
    with pytest.raises(HatesiftError, match=message):
        Bundle.open(folder)


def test_a_bundle_is_never_overwritten(folder):
    bundle = Bundle.open(folder)
    with pytest.raises(HatesiftError, match="another bundle"):
        Bundle.write(folder.parent, bundle.manifest, {"trunk": {"x": np.zeros(1)}}, folder.name)
    assert Bundle.open(folder) == bundle


def test_deltas_are_never_merged_into_another_backbone(folder, tmp_path):
    edit_manifest(folder, backbone=Bundle.open(folder).manifest.backbone.model_dump() | {"checksum": "0"})
    with pytest.raises(HatesiftError, match="has changed since"):
        load_engine(Bundle.open(folder), "cpu", 1, tmp_path)


def test_only_weights_below_the_sentence_vector_change_the_trunks_checksum(folder, tmp_path):
    bundle = Bundle.open(folder)

    def keeps_the_trunk(part):
        changed = Bundle.write(tmp_path, bundle.manifest, bundle.parts | {part: {"x": np.zeros(1)}})
        return changed.manifest.trunk_checksum == bundle.manifest.trunk_checksum

    assert list(map(keeps_the_trunk, ["members", "stack", "trunk", "member0"])) == [True, True, False, False]
