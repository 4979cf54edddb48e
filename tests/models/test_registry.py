import json
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hatesift_models import registry as registry_module
from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.gate_report import GateReport
from hatesift_models.registry import STARTER, Conflict, Registry
from hatesift_models.storage import Folder, Remote, open_storage

MANIFEST = Bundle.open(STARTER).manifest


@pytest.fixture(scope="module")
def s3():
    """A client of moto's server on loopback, to which the environment points s3fs too."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AWS_PROFILE", raising=False)
        patch.setenv("AWS_ENDPOINT_URL_S3", "http://{}:{}".format(*server.get_host_and_port()))
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield boto3.client("s3")
    server.stop()


@pytest.fixture
def s3_url(s3):
    s3.create_bucket(Bucket=(bucket := f"models-{secrets.token_hex(4)}"))
    return f"s3://{bucket}/registry"


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    return request.getfixturevalue("s3_url") if request.param == "s3" else str(tmp_path / "registry")


@pytest.fixture
def registry(url, tmp_path):
    return Registry(url, tmp_path / "cache")


@pytest.fixture
def bundles(tmp_path):
    return [Bundle.write(tmp_path / "made", MANIFEST, {"trunk": {"x": np.full(3, n)}}) for n in range(4)]


def publish(registry, *bundles):
    for bundle in bundles:
        registry.publish(bundle)
    return [bundle.manifest.version for bundle in bundles]


def test_an_empty_registry_serves_the_starter(registry):
    assert (registry.promoted(), registry.versions(), registry.reports()) == (None, [MANIFEST], [])
    assert registry.find(None).folder == STARTER
    with pytest.raises(HatesiftError, match="no promotion"):
        registry.rollback()
    with pytest.raises(HatesiftError, match="no model 2027"):
        registry.find("2027")


def test_another_host_finds_what_was_promoted(registry, url, bundles, tmp_path):
    other = Registry(url, tmp_path / "other")
    first, second = publish(registry, *bundles[:2])
    assert other.promoted() is None
    registry.promote(second, None)
    assert other.promoted() == second
    assert other.find(None).arrays("trunk")["x"].tolist() == [1, 1, 1]
    assert {manifest.version for manifest in other.versions()} == {MANIFEST.version, first, second}


def test_rollbacks_walk_back_to_the_starter(registry, bundles):
    first, second = publish(registry, *bundles[:2])
    registry.promote(first, None)
    registry.promote(second, first)
    registry.promote(second, second)
    assert [registry.rollback(), registry.rollback()] == [first, MANIFEST.version]
    assert registry.find(registry.promoted()).folder == STARTER


def test_a_promotion_fails_if_the_promoted_version_changed(registry, bundles):
    first, second = publish(registry, *bundles[:2])
    registry.promote(first, None)
    with pytest.raises(Conflict):
        registry.promote(second, None)
    assert registry.promoted() == first


def test_a_rival_between_the_check_and_the_write_wins_alone(registry, url, bundles, tmp_path, monkeypatch):
    mine, theirs = publish(registry, *bundles[:2])
    record = registry._record

    def overtaken(*arguments):
        Registry(url, tmp_path / "other").promote(theirs, None)
        record(*arguments)

    monkeypatch.setattr(registry, "_record", overtaken)
    with pytest.raises(Conflict):
        registry.promote(mine, None)
    assert registry.promoted() == theirs


def test_of_many_writers_one_creates_a_file(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: Folder(tmp_path).create("a/b", b"%d" % n), range(32)))
    assert won.count(True) == 1
    assert {path.name: path.read_text() for path in (tmp_path / "a").iterdir()} == {"b": str(won.index(True))}


def test_a_corrupt_bundle_is_not_promoted_even_if_a_good_copy_was_downloaded(registry, url, bundles):
    (version,) = publish(registry, bundles[0])
    registry.find(version)
    open_storage(url).write(f"{version}/trunk.safetensors", b"rot")
    with pytest.raises(HatesiftError, match=rf"registry/{version} is damaged: trunk\.safetensors"):
        registry.promote(version, None)
    assert registry.promoted() is None


def test_a_publication_cut_short_leaves_no_version(registry, bundles):
    (bundles[0].folder / "manifest.json").unlink()
    with pytest.raises(FileNotFoundError):
        registry.publish(bundles[0])
    assert registry.versions() == [MANIFEST]


def test_a_remote_bundle_is_downloaded_once_and_again_if_the_copy_rots(s3_url, bundles, tmp_path, monkeypatch):
    registry = Registry(s3_url, tmp_path / "cache")
    (version,) = publish(registry, bundles[0])
    (registry.find(version).folder / "trunk.safetensors").write_bytes(b"rot")
    assert registry.find(version).arrays("trunk")["x"].tolist() == [0, 0, 0]
    monkeypatch.delattr(Remote, "read")
    assert registry.find(version).manifest == bundles[0].manifest


def test_a_missing_bucket_is_not_an_empty_registry(s3, tmp_path):
    with pytest.raises(HatesiftError, match=r"s3://mistyped/registry: .*bucket does not exist"):
        Registry("s3://mistyped/registry", tmp_path).find(None)


def test_an_unknown_kind_of_url_is_named_without_its_password(tmp_path):
    with pytest.raises(HatesiftError, match="registry nowhere://models: ") as error:
        Registry("nowhere://me:hunter2@models", tmp_path)
    assert "hunter2" not in str(error.value)


def test_a_manifest_cannot_name_a_file_outside_its_bundle(registry, url):
    fields = MANIFEST.model_dump() | {"checksums": {"../elsewhere": "0"}}
    open_storage(url).write("odd/manifest.json", json.dumps(fields).encode())
    with pytest.raises(HatesiftError, match="not a manifest"):
        registry.find("odd")
    assert registry.versions() == [MANIFEST]


@pytest.mark.parametrize("version", ["", "promotions", "starter"])
def test_an_edited_version_is_not_published(bundles, tmp_path, version):
    edited = Bundle(tmp_path / "no files", bundles[0].manifest.model_copy(update={"version": version}))
    with pytest.raises(HatesiftError, match="must look like"):
        Registry(str(tmp_path / "registry"), tmp_path).publish(edited)


def test_a_promoted_starter_outlives_an_upgrade(registry, bundles, monkeypatch):
    registry.promote(MANIFEST.version, None)
    monkeypatch.setattr(registry_module, "STARTER", bundles[3].folder)
    monkeypatch.setattr(registry_module, "_starter", lambda: bundles[3].manifest)
    assert registry.find(registry.promoted()) == registry.find(None) == bundles[3]


def test_a_replaced_starter_is_named_clearly_and_an_exported_copy_outlives_it(registry, bundles, monkeypatch):
    """Here the first bundle plays the old starter, and the last the new."""
    old = bundles[0].manifest.version
    (refreshed,) = publish(registry, bundles[1])
    monkeypatch.setattr(registry_module, "STARTER", bundles[0].folder)
    monkeypatch.setattr(registry_module, "_starter", lambda: bundles[0].manifest)
    registry.promote(old, None)
    registry.add_report(GateReport(parent=old, candidate=refreshed, outcome="promoted", reason="", labels=1))
    registry.promote(refreshed, old)

    monkeypatch.setattr(registry_module, "STARTER", bundles[3].folder)
    monkeypatch.setattr(registry_module, "_starter", lambda: bundles[3].manifest)
    assert (registry.find(None).manifest.version, registry.reports()[0].parent) == (refreshed, old)
    assert registry.rollback() == bundles[3].manifest.version
    with pytest.raises(
        HatesiftError, match=f"no model {old}: .* may replace the starter, whose lasting name is starter"
    ):
        registry.find(old)
    registry.publish(bundles[0])
    assert registry.find(old).manifest == bundles[0].manifest


def refresh(registry, bundle, parent, promote=True):
    (version,) = publish(registry, bundle)
    registry.add_report(GateReport(parent=parent, candidate=version, outcome="awaiting approval", reason="", labels=1))
    if promote:
        registry.promote(version, registry.promoted())
    return version


@pytest.fixture
def weeks(tmp_path, monkeypatch):
    monkeypatch.setattr(registry_module, "KEPT_VERSIONS", 2)
    return [Bundle.write(tmp_path / "weeks", MANIFEST, {"trunk": {"x": np.full(2, n)}}) for n in range(6)]


def held(registry):
    return {manifest.version for manifest in registry.versions()[1:]}


def test_old_refreshes_are_pruned_and_rollbacks_pass_over_them(registry, url, weeks, bundles, tmp_path):
    trained, spare = publish(registry, *bundles[:2])
    registry.promote(trained, None)
    made = [refresh(registry, bundle, registry.promoted()) for bundle in weeks[:5]]
    assert held(registry) == {trained, spare, *made[-2:]}
    assert set(open_storage(url).names("")) == held(registry) | {"promotions", "reports"}
    assert {path.name for path in tmp_path.glob("cache/bundles/*")}.isdisjoint(made[:2])
    assert [registry.rollback() for _ in range(3)] == [made[-2], trained, MANIFEST.version]


def test_candidates_that_nobody_approves_are_pruned_but_not_what_serves_or_is_pinned(registry, weeks):
    serving = refresh(registry, weeks[0], MANIFEST.version)
    pinned = refresh(registry, weeks[1], serving, promote=False)
    waiting = [refresh(registry, bundle, pinned, promote=False) for bundle in weeks[2:]]
    assert held(registry) == {serving, pinned, *waiting[1:]}


def test_a_registry_that_refuses_removal_still_promotes(registry, weeks, monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError("no right to delete")

    monkeypatch.setattr(registry._storage, "remove", refuse)
    made = [refresh(registry, bundle, MANIFEST.version) for bundle in weeks[:3]]
    assert (registry.promoted(), held(registry)) == (made[-1], set(made))
    assert "no right to delete" in caplog.text


def test_waiting_is_reported_only_while_it_lasts(registry):
    def add(outcome, labels):
        registry.add_report(GateReport(parent="v", outcome=outcome, reason="", labels=labels))
        return [report.labels for report in registry.reports()]

    waiting = "waiting for labels"
    assert [add("rejected", 1), add(waiting, 2), add(waiting, 3), add("promoted", 4)] == [[1], [1, 2], [1, 3], [1, 4]]


def test_a_folder_needs_no_fsspec(tmp_path):
    code = "import sys, hatesift_models.registry as r; r.Registry('.', r.STARTER).find(None); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "hatesift_models.storage" in modules
    assert "fsspec" not in modules
