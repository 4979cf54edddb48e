"""A model on disk: an immutable folder with a manifest and safetensors files."""

import hashlib
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson
import safetensors.numpy
from pydantic import BaseModel, ValidationError

from hatesift_models.errors import HatesiftError
from hatesift_models.fusion import Fusion, Thresholds
from hatesift_models.labels import LABELS
from hatesift_models.network.weights import Weights
from hatesift_models.text.normalise import NORMALISER

FORMAT = 1
MANIFEST = "manifest.json"


class BackboneReference(BaseModel, frozen=True):
    name: str
    revision: str | None
    checksum: str


class DataCredit(BaseModel, frozen=True):
    name: str
    licence: str | None = None
    credit: str | None = None


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: str = ""
    backbone: BackboneReference
    normaliser: str = NORMALISER
    window: int
    labels: tuple[str, ...] = LABELS
    languages: list[str]
    aspect_method: str
    aspects: list[str]
    shared_layers: int
    targets: list[str]
    fusion: Fusion
    thresholds: Thresholds
    data: list[DataCredit]
    recipe: dict[str, Any]
    metrics: dict[str, dict[str, float]]
    checksums: dict[str, str] = {}


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        try:
            fields = orjson.loads((folder / MANIFEST).read_bytes())
            if fields["format"] != FORMAT or fields["normaliser"] != NORMALISER:
                raise HatesiftError(f"The bundle {folder} was made by a newer Hatesift. Upgrade to use it.")
            manifest = Manifest.model_validate(fields)
            for name, checksum in manifest.checksums.items():
                if _sha256((folder / name).read_bytes()) != checksum:
                    raise HatesiftError(f"The bundle {folder} is damaged: {name} does not match its checksum.")
        except OSError as error:
            raise HatesiftError(f"Cannot read {error.filename}: {error.strerror}.") from error
        except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise HatesiftError(f"The bundle {folder} is damaged: {MANIFEST} is not a manifest.") from error
        return cls(folder, manifest)

    @classmethod
    def write(cls, parent: Path, manifest: Manifest, parts: dict[str, Weights], name: str | None = None) -> "Bundle":
        """Into `parent`, under `name` or else its version. A reader never sees half a bundle."""
        files = {
            f"{part}.safetensors": safetensors.numpy.save({key: array.copy("C") for key, array in arrays.items()})
            for part, arrays in parts.items()
        }
        manifest = manifest.model_copy(update={"checksums": {file: _sha256(data) for file, data in files.items()}})
        manifest = manifest.model_copy(update={"version": f"{datetime.now(UTC):%Y%m%d}-{_checksum(manifest)[:6]}"})
        files[MANIFEST] = manifest.model_dump_json(indent=2).encode() + b"\n"
        folder = parent / (name or manifest.version)
        if not (folder / MANIFEST).exists():
            parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=parent) as scratch:
                (draft := Path(scratch, "bundle")).mkdir()
                for file, data in files.items():
                    (draft / file).write_bytes(data)
                draft.rename(folder)
        bundle = cls.open(folder)
        if bundle.checksum != _checksum(manifest):
            raise HatesiftError(f"{folder} already holds another bundle.")
        return bundle

    @property
    def checksum(self) -> str:
        return _checksum(self.manifest)

    def arrays(self, part: str) -> Weights:
        return dict(safetensors.numpy.load_file(self.folder / f"{part}.safetensors"))


def _checksum(manifest: Manifest) -> str:
    return _sha256(manifest.model_dump_json(exclude={"version"}).encode())


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
