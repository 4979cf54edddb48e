"""A model on disk: an immutable folder with a manifest and safetensors files."""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BufferedReader
from operator import not_
from pathlib import Path
from typing import Annotated, Any

import orjson
import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError

from hatesift_models.arrays import Weights
from hatesift_models.errors import HatesiftError
from hatesift_models.fusion import Fusion, Thresholds
from hatesift_models.labels import LABELS
from hatesift_models.text.normalise import NORMALISER
from hatesift_models.text.readings import READINGS, Reading

FORMAT = 2
MANIFEST = "manifest.json"
NAME = r"\w[^/\\]*"  # of a version or a file: never a path

_BACKBONE = "backbone.safetensors"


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
    version: str = Field("", pattern=f"^({NAME})?$")
    backbone: BackboneReference
    normaliser: str = NORMALISER
    window: int
    labels: tuple[str, ...] = LABELS
    # Each with its threshold. It stays out of the checksum when empty, as it is in format 1.
    attributes: dict[str, float] = Field({}, exclude_if=not_)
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
    checksums: dict[Annotated[str, Field(pattern=f"^{NAME}$")], str] = {}

    @classmethod
    def parse(cls, data: bytes, place: str) -> "Manifest":
        try:
            fields = orjson.loads(data)
            if fields["format"] not in range(1, FORMAT + 1) or fields["normaliser"] not in READINGS:
                raise HatesiftError(f"The bundle {place} was made by a newer Hatesift. Upgrade to use it.")
            return cls.model_validate(fields)
        except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise HatesiftError(f"The bundle {place} is damaged: {MANIFEST} is not a manifest.") from error

    @property
    def reading(self) -> Reading:
        return READINGS[self.normaliser]

    @property
    def trunk_checksum(self) -> str:
        """Bundles that agree in this give the same sentence vectors."""
        # Members that own more than the last layer have a file each, and a part in the vectors.
        files = self.checksums
        shaping = [files[name] for name in sorted(files) if re.fullmatch(r"(trunk|member\d+)\.safetensors", name)]
        return _sha256("".join([self.backbone.checksum, *shaping]).encode())

    @property
    def checksum(self) -> str:
        """It is the same with or without a copy of the backbone, which has a checksum of its own."""
        return _sha256(self.model_dump_json(exclude={"version": True, "checksums": {_BACKBONE}}).encode())


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path, place: str | None = None) -> "Bundle":
        """Checks every file. `place` is where the folder was copied from, for messages."""
        place = place or str(folder)

        @contextmanager
        def reading(name: str) -> Iterator[BufferedReader]:
            try:
                with (folder / name).open("rb") as file:
                    yield file
            except OSError as error:
                raise HatesiftError(f"Cannot read {place}/{name}: {error.strerror}.") from error

        with reading(MANIFEST) as file:
            manifest = Manifest.parse(file.read(), place)
        for name, checksum in manifest.checksums.items():
            with reading(name) as file:
                found = hashlib.file_digest(file, "sha256").hexdigest()
            if found != checksum:
                raise HatesiftError(f"The bundle {place} is damaged: {name} does not match its checksum.")
        return cls(folder, manifest)

    @classmethod
    def write(
        cls, parent: Path, manifest: Manifest, parts: Mapping[str, Weights | Path], name: str | None = None
    ) -> "Bundle":
        """Writes into `parent`, under `name` or else the version. A reader never sees half a bundle.

        A part that is given as a path is copied.
        """
        files = {f"{part}.safetensors": _serialise(content) for part, content in parts.items()}
        written = manifest.model_copy(update={"checksums": {file: _sha256(data) for file, data in files.items()}})
        if not manifest.version.endswith(written.checksum[:6]):  # a copy keeps its version
            written = written.model_copy(update={"version": f"{datetime.now(UTC):%Y%m%d}-{written.checksum[:6]}"})
        files[MANIFEST] = written.model_dump_json(indent=2).encode() + b"\n"
        folder = parent / (name or written.version)
        if not (folder / MANIFEST).exists():
            parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=parent) as scratch:
                draft = Path(scratch, "bundle")
                draft.mkdir()
                for file, data in files.items():
                    (draft / file).write_bytes(data)
                draft.rename(folder)
        bundle = cls.open(folder)
        if bundle.checksum != written.checksum:
            raise HatesiftError(f"{folder} already holds another bundle.")
        return bundle

    @property
    def checksum(self) -> str:
        return self.manifest.checksum

    @property
    def parts(self) -> dict[str, Path]:
        return {name.removesuffix(".safetensors"): self.folder / name for name in self.manifest.checksums}

    def has(self, part: str) -> bool:
        return part in self.parts

    def arrays(self, part: str) -> Weights:
        return dict(safetensors.numpy.load_file(self.folder / f"{part}.safetensors"))


def _serialise(content: Weights | Path) -> bytes:
    if isinstance(content, Path):
        return content.read_bytes()
    return safetensors.numpy.save({key: array.copy("C") for key, array in content.items()})


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
