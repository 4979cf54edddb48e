"""What `hatesift train` does, as a small TOML file. Every field has a default."""

from pydantic import BaseModel, ConfigDict, Field


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tuning(_Section):
    epochs: int = Field(2, ge=1)
    batch_size: int = Field(64, ge=1)
    learning_rate: float = Field(2e-4, gt=0)


class MemberTuning(Tuning):
    count: int = Field(5, ge=2)
    epochs: int = Field(1, ge=1)
    learning_rate: float = Field(5e-5, gt=0)


class Stacking(_Section):
    word_dimensions: int = Field(200, ge=1)
    vocabulary: int = Field(10_000, ge=1)
    trees: int = Field(150, ge=1)
    tree_depth: int = Field(4, ge=1, le=10)


class Recipe(_Section):
    backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    languages: list[str] = ["en"]
    window: int = Field(96, ge=16, le=512)
    seed: int = Field(0, ge=0)
    trunk: Tuning = Tuning()
    members: MemberTuning = MemberTuning()
    stack: Stacking = Stacking()
