"""What `hatesift train` does, as a small TOML file. Every field has a default."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hatesift_models.errors import HatesiftError, describe

PRESETS = Path(__file__).parent / "presets"


class TomlTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def of(cls, *layers: dict[str, Any]) -> Self:
        """Later layers change single fields of earlier ones, at any depth."""
        try:
            return cls.model_validate(_merge(*layers))
        except ValidationError as error:
            raise HatesiftError(f"Bad {cls.__name__.lower()} field {describe(error)}") from error


class Tuning(TomlTable):
    epochs: int = Field(2, ge=0)
    batch_size: int = Field(64, ge=1)
    learning_rate: float = Field(2e-4, gt=0)
    weighted_loss: bool = False
    dropout: float = Field(0, ge=0, lt=1)


class TrunkTuning(Tuning):
    frozen_layers: int = Field(0, ge=0)
    skip_easy_posts: bool = False


class MemberTuning(Tuning):
    method: Literal["single", "random", "fold", "topic", "influential", "gmm"] = "gmm"
    combination: bool = True
    count: int = Field(5, ge=2)
    extra_features: Literal["topic", "influential"] | None = None
    start: Literal["trunk", "backbone"] = "trunk"
    tune_embeddings: bool = False
    epochs: int = Field(1, ge=1)
    learning_rate: float = Field(5e-5, gt=0)


class Stacking(TomlTable):
    word_dimensions: int = Field(200, ge=1)
    vocabulary: int = Field(10_000, ge=1)
    trees: int = Field(150, ge=1)
    tree_depth: int = Field(4, ge=1, le=10)


class ScreenTuning(Tuning):
    """With no epochs, the bundle gets no screen."""

    learning_rate: float = Field(2e-3, gt=0)
    dropout: float = Field(0.2, ge=0, lt=1)
    width: int = Field(128, ge=1)
    sample: int = Field(60_000, ge=1)
    lost_share: float = Field(0.002, gt=0, lt=1)


class EverydayLimits(TomlTable):
    """The largest shares of everyday posts that may meet each fate."""

    hate: float = Field(0.005, gt=0, lt=1)
    hate_in_other_languages: float = Field(0.005, gt=0, lt=1)
    alert: float = Field(0.0015, gt=0, lt=1)
    review: float = Field(0.01, gt=0, lt=1)
    threat: float = Field(0.002, gt=0, lt=1)
    disagreement: float = Field(0.001, gt=0, lt=1)
    not_normal: float = Field(0.08, gt=0, lt=1)


class Recipe(TomlTable):
    backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    languages: list[str] = ["en"]
    window: int = Field(96, ge=16, le=512)
    seed: int = Field(0, ge=0)
    shared_layers: int | None = Field(None, ge=0)
    sample: int = Field(50_000, ge=1)
    trunk: TrunkTuning = TrunkTuning()
    members: MemberTuning = MemberTuning()
    stack: Stacking = Stacking()
    screen: ScreenTuning = ScreenTuning()
    everyday: EverydayLimits = EverydayLimits()

    @property
    def tunes_trunk(self) -> bool:
        return self.shared_layers != 0 and self.trunk.epochs > 0


def read_preset(kind: str, name: str) -> dict[str, Any]:
    """`name` is a TOML file, or one of the presets of that kind."""
    presets = {path.stem: path for path in sorted((PRESETS / kind).glob("*.toml"))}
    path = presets.get(name, Path(name))
    if not path.is_file():
        raise HatesiftError(f"{name} is neither a file nor one of the {kind}: {', '.join(presets)}.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise HatesiftError(f"Cannot read {path}: {error}") from error


def _merge(*layers: dict[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for name, value in (item for layer in layers for item in layer.items()):
        both_tables = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = _merge(merged[name], value) if both_tables else value
    return merged
