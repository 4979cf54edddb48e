"""Where bundles are kept, and which of them is promoted.

A registry has a folder per version, `promotions/` and `reports/`. The starter lies in this package.
"""

import logging
import re
import shutil
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import platformdirs
from pydantic import BaseModel, ValidationError

from hatesift_models.bundle import MANIFEST, NAME, Bundle, Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.gate_report import GateReport
from hatesift_models.storage import Folder, open_storage

STARTER = Path(__file__).parent / "starter"
DEFAULT_HOME = platformdirs.user_data_path("hatesift")
KEPT_VERSIONS = 5

_STARTER = "starter"  # promotions name it thus, since an upgrade may change its version
_WAITING = "waiting.json"
_VERSION = r"\d{8}-[\w.-]+"

log = logging.getLogger(__name__)


class Conflict(HatesiftError):
    def __init__(self) -> None:
        super().__init__("The promoted version changed meanwhile. See `hatesift models list`, and try again.")


class Promotion(BaseModel, frozen=True):
    """Records are numbered and never changed. Whoever creates the next number has made the next promotion."""

    when: datetime
    versions: list[str]  # the promoted one is last, after those that rollbacks return to


class Registry:
    def __init__(self, url: str, cache_dir: Path) -> None:
        self._storage = open_storage(url)
        self._downloads = cache_dir / "bundles"

    @property
    def folder(self) -> Path | None:
        """None for a remote registry."""
        return self._storage.root if isinstance(self._storage, Folder) else None

    def promoted(self) -> str | None:
        """None until the first promotion. It costs one listing and one small read."""
        return _last(self._latest()[1])

    def promotions(self) -> list[str]:
        """The versions whose promotions have not been rolled back, oldest first."""
        return [_version(name) for name in self._latest()[1]]

    def find(self, model: str | None) -> Bundle:
        """`model` is a bundle's folder or a version. The default is the promoted bundle, or else the starter."""
        if model is None:
            return self._open(self.promoted() or _STARTER)
        folder = Path(model).expanduser()
        return Bundle.open(folder) if (folder / MANIFEST).exists() else self._open(model)

    def versions(self) -> list[Manifest]:
        """The starter, then the others by date."""
        found = {_starter().version: _starter()}
        for name in self._storage.names(""):
            data = self._storage.read(f"{name}/{MANIFEST}")
            if data:
                try:
                    manifest = Manifest.parse(data, name)
                    found[manifest.version] = manifest
                except HatesiftError as error:
                    log.warning("%s", error)
        return list(found.values())

    def publish(self, bundle: Bundle) -> None:
        """The manifest goes last: until then the version does not exist."""
        version = bundle.manifest.version
        if not re.fullmatch(_VERSION, version):  # an edited one could name the registry's own folders
            raise HatesiftError(f"The version of {bundle.folder} must look like 20270102-3f9a1c.")
        held = self._storage.read(f"{version}/{MANIFEST}")
        if held and Manifest.parse(held, version).checksum != bundle.checksum:
            raise HatesiftError(f"{self._storage.name} already holds another bundle called {version}.")
        for name in (*bundle.manifest.checksums, MANIFEST):
            self._storage.write(f"{version}/{name}", (bundle.folder / name).read_bytes())
        self._prune(but=version)

    def promote(self, version: str, expected: str | None) -> None:
        """Raises `Conflict` unless `expected` is still what `promoted` gives."""
        name = self._verified(version)
        number, versions = self._latest()
        if _last(versions) != expected:
            raise Conflict
        if versions[-1:] != [name]:
            self._record(number + 1, [*(versions or [_STARTER]), name])
        self._prune(but=name)

    def rollback(self) -> str:
        """Undoes the last promotion that still stands, and gives the version that serves now."""
        number, versions = self._latest()
        if len(versions) < 2:
            raise HatesiftError("There is no promotion to roll back.")
        earlier = versions[:-1]
        while len(earlier) > 1 and not self._holds(earlier[-1]):
            gone = earlier.pop()
            log.warning("Passing over %s, which is no longer in the registry", gone)
        self._verified(earlier[-1])
        self._record(number + 1, earlier)
        return _version(earlier[-1])

    def add_report(self, report: GateReport) -> None:
        """A report that a refresh is waiting for labels replaces the last such report."""
        name = _WAITING if report.outcome == "waiting for labels" else f"{report.when:%Y%m%dT%H%M%S%f}.json"
        self._storage.write(f"reports/{name}", report.model_dump_json(indent=2).encode())

    def reports(self) -> list[GateReport]:
        """Oldest first. One that waits for labels is given only if it is the latest."""
        reports = []
        for name in self._storage.names("reports"):
            try:
                reports.append(GateReport.model_validate_json(self._storage.read(f"reports/{name}") or b""))
            except ValidationError:
                log.warning("%s/reports/%s is not a gate report", self._storage.name, name)
        reports.sort(key=lambda report: report.when)
        return [report for report in reports[:-1] if report.outcome != "waiting for labels"] + reports[-1:]

    def _prune(self, but: str) -> None:
        """Removes old versions that refreshes made. What a person trained or added cannot be made again, and stays."""
        try:
            reports = self.reports()
            refreshed = [report.candidate for report in reports if report.candidate]
            promoted = self._latest()[1]
            # A refresh of a pinned model names it as the parent.
            parents = [report.parent for report in reports[-1:]]
            kept = {but, *promoted[-KEPT_VERSIONS:], *refreshed[-KEPT_VERSIONS:], *parents}
            for version in self._storage.names(""):
                if version in refreshed and version not in kept and re.fullmatch(_VERSION, version):
                    self._remove(version)
        except (HatesiftError, OSError) as error:
            log.warning("Old versions could not be removed: %s", error)

    def _remove(self, version: str) -> None:
        """The manifest goes first: from then on the version does not exist."""
        self._storage.remove(f"{version}/{MANIFEST}")
        self._storage.remove(version)
        log.info("Removed the old version %s", version)

    def _prune_downloads(self) -> None:
        """Removes only the copies of what this registry has removed, since other registries may share the cache."""
        removed = {report.candidate for report in self.reports()}.difference(self._storage.names(""))
        for folder in self._downloads.iterdir():
            if folder.name in removed:
                shutil.rmtree(folder, ignore_errors=True)

    def _holds(self, version: str) -> bool:
        return version in (_STARTER, _starter().version) or self._storage.read(f"{version}/{MANIFEST}") is not None

    def _latest(self) -> tuple[int, list[str]]:
        """The last promotion's number and its versions."""
        names = [name for name in self._storage.names("promotions") if re.fullmatch(r"\d{8}\.json", name)]
        if not names:
            return 0, []
        path = f"promotions/{names[-1]}"
        try:
            return int(names[-1][:8]), Promotion.model_validate_json(self._storage.read(path) or b"").versions
        except ValidationError as error:
            raise HatesiftError(f"{self._storage.name}/{path} is damaged. Delete it to undo that promotion.") from error

    def _record(self, number: int, versions: list[str]) -> None:
        record = Promotion(when=datetime.now(UTC), versions=versions)
        if not self._storage.create(f"promotions/{number:08}.json", record.model_dump_json().encode()):
            raise Conflict

    def _verified(self, version: str) -> str:
        """Checks the copy that other hosts will fetch, and gives the name that a promotion records for it."""
        return _STARTER if self._open(version, again=True).folder == STARTER else version

    def _open(self, version: str, again: bool = False) -> Bundle:
        may_be_stored = version != _STARTER and re.fullmatch(NAME, version)
        bundle = self._fetch(version, again) if may_be_stored else None
        if bundle:
            return bundle
        if version in (_STARTER, _starter().version):
            return Bundle.open(STARTER)
        raise HatesiftError(
            f"There is no model {version}: it is neither a folder with a {MANIFEST} nor in {self._storage.name}. "
            "Old refreshed versions are removed, and an upgrade may replace the starter, whose lasting name is "
            f"{_STARTER}. `hatesift models list` shows what there is."
        )

    def _fetch(self, version: str, again: bool) -> Bundle | None:
        if isinstance(self._storage, Folder):
            folder = self._storage.root / version
            return Bundle.open(folder) if (folder / MANIFEST).exists() else None
        folder = self._downloads / version
        if not again and folder.exists():
            try:
                return Bundle.open(folder)
            except HatesiftError:
                shutil.rmtree(folder, ignore_errors=True)
        manifest = self._storage.read(f"{version}/{MANIFEST}")
        if manifest is None:
            return None
        place = f"{self._storage.name}/{version}"
        self._downloads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self._downloads) as scratch:
            draft = Path(scratch, version)
            draft.mkdir()
            (draft / MANIFEST).write_bytes(manifest)
            for name in Manifest.parse(manifest, place).checksums:
                data = self._storage.read(f"{version}/{name}")
                if data is not None:
                    (draft / name).write_bytes(data)
            bundle = Bundle.open(draft, place)
            with suppress(OSError):  # it is there already, perhaps from another worker
                draft.rename(folder)
        self._prune_downloads()
        return Bundle(folder, bundle.manifest)


@cache
def _starter() -> Manifest:
    return Manifest.parse((STARTER / MANIFEST).read_bytes(), str(STARTER))


def _version(name: str) -> str:
    return _starter().version if name == _STARTER else name


def _last(versions: list[str]) -> str | None:
    return _version(versions[-1]) if versions else None
