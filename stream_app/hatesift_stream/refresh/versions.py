"""The models in the registry: listing, promoting and exporting them."""

from pathlib import Path
from typing import NamedTuple

from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.gate_report import GateReport
from hatesift_models.registry import STARTER, Registry
from hatesift_stream.settings.stores import StoreSettings


class Version(NamedTuple):
    manifest: Manifest
    is_starter: bool
    is_serving: bool
    report: GateReport | None  # Only a refresh's candidate has one.


def registry_of(settings: StoreSettings) -> Registry:
    return Registry(settings.registry_url, settings.cache_dir)


def versions(registry: Registry) -> list[Version]:
    manifests = registry.versions()
    starter = manifests[0]
    serving = registry.promoted() or starter.version
    reports = {report.candidate: report for report in registry.reports()}
    return [Version(each, each is starter, each.version == serving, reports.get(each.version)) for each in manifests]


def promote(registry: Registry, model: str) -> str:
    """Adds the model to the registry first if it is a folder. Gives its version."""
    promoted = registry.promoted()
    bundle = registry.find(model)
    is_folder = model != bundle.manifest.version or Path(model).is_dir()
    if is_folder and bundle.folder != STARTER:
        registry.publish(bundle)
    registry.promote(bundle.manifest.version, promoted)
    return bundle.manifest.version


def export(registry: Registry, model: str | None, out: Path) -> str:
    """Writes the bundle with its backbone inside. Gives its version."""
    from hatesift_models.network.backbone import Backbone  # Only an export needs the hub's client.

    refuse_filled(out)
    bundle = registry.find(model)
    parts = bundle.parts | {"backbone": Backbone.of(bundle).to_arrays()}
    folder = out.resolve()
    return Bundle.write(folder.parent, bundle.manifest, parts, folder.name).manifest.version


def refuse_filled(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise HatesiftError(f"{out} is not an empty folder, and a bundle is never overwritten.")
