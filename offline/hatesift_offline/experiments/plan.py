"""An experiment as a small TOML file, and the posts that it runs on."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any, Literal, get_args

from pydantic import Field

from hatesift_models.errors import HatesiftError
from hatesift_models.text.normalise import normalise
from hatesift_offline.data.examples import Example
from hatesift_offline.data.topics import topics_of
from hatesift_offline.recipe import Recipe, TomlTable, read_preset

Classifier = Literal["KNN", "LR", "SVM", "NB", "RF", "E-tree", "XGB"]
CLASSIFIERS: tuple[Classifier, ...] = get_args(Classifier)


class Run(TomlTable):
    name: str
    recipe: str | None = None  # It replaces the experiment's.
    changes: dict[str, Any] = {}
    teacher: str | None = None  # The name of an earlier run.
    styles: bool = False


class Experiment(TomlTable):
    """`folds` compares ways of building members by cross-validation. `holdout` compares stacks and whole bundles."""

    title: str
    kind: Literal["folds", "holdout"]
    data: str | None = None
    also_test: str | None = None
    offensive_is_hate: bool = False
    class_names: dict[str, str] = {}
    without_test_split: bool = False
    with_topic_only: bool = False
    sample: int | None = Field(None, ge=1)
    by_author: bool = False
    folds: int = Field(5, ge=2)
    seed: int = Field(0, ge=0)

    recipe: str | None = None
    changes: dict[str, Any] = {}
    runs: list[Run] = []

    combinations: list[list[Classifier]] = []
    sentence_encoder: str = "sentence-transformers/distiluse-base-multilingual-cased-v2"
    smote: bool = False

    published: dict[str, float] = {}
    deviations: list[str] = []

    @classmethod
    def load(cls, name: str, light: bool) -> "Experiment":
        """The file's `light` table holds the changes that fit a CPU."""
        fields = read_preset("experiments", name)
        lighter = fields.pop("light", {})
        plan = cls.of(fields, lighter if light else {})
        names = [run.name for run in plan.runs]
        if not (plan.runs or plan.combinations) or len(set(names)) < len(names) or not all(plan.combinations):
            raise HatesiftError(f"{name} needs runs with different names, or combinations of classifiers.")
        for n, run in enumerate(plan.runs):
            if run.teacher and (run.teacher not in names[:n] or plan.kind == "folds"):
                raise HatesiftError(f"The teacher of {run.name} must be an earlier run of a holdout experiment.")
            if plan.recipe_of(run).tunes_trunk and plan.kind == "folds":
                raise HatesiftError(
                    f"{run.name} tunes a shared trunk on all aspects, which voids the comparison. "
                    "Set shared_layers = 0 or trunk.epochs = 0."
                )
        return plan

    def on_own_data(self, name: str) -> "Experiment":
        """Without what a preset says about its public set."""
        if self.data is None:
            return self
        blank = {"published": {}, "deviations": [], "class_names": {}, "with_topic_only": False}
        return self.model_copy(update=blank | {"title": f"{name}, in the manner of: {self.title}"})

    def recipe_of(self, run: Run) -> Recipe:
        preset = run.recipe or self.recipe
        no_screen = {"screen": {"epochs": 0}}  # The papers have none.
        return Recipe.of(read_preset("recipes", preset) if preset else {}, self.changes, run.changes, no_screen)

    def prepare(self, examples: Sequence[Example]) -> list[Example]:
        """The experiment's label mapping and subset. It makes its own splits, so those of the data are dropped."""
        is_binary = self.offensive_is_hate or any(example.label == "not_hate" for example in examples)
        positive = ("hate", "offensive", "toxic") if self.offensive_is_hate else ("hate",)
        usable = [example for example in examples if example.settles_hate or example.label in positive]
        if self.without_test_split:
            usable = [example for example in usable if example.split != "test"]

        prepared = []
        for example in usable:
            label = example.label
            if is_binary:
                label = "hate" if label in positive else "not_hate"
            topics = topics_of(example._replace(text=normalise(example.text)))
            if topics or not self.with_topic_only:
                prepared.append(example._replace(label=label, topics=topics, split=None, attributes={}))
        return prepared

    def subsample(self, examples: Sequence[Example]) -> list[Example]:
        return Random(self.seed).sample(examples, min(self.sample or len(examples), len(examples)))


def describe_recipe(recipe: Recipe) -> str:
    if recipe.shared_layers == 0:
        trunk = "separate members"
    else:
        trunk = f"shared trunk, epochs: {recipe.trunk.epochs}" if recipe.tunes_trunk else "frozen trunk"
    members = recipe.members
    tuning = f"member epochs: {members.epochs}; batch: {members.batch_size}; rate: {members.learning_rate:g}"
    return f"{Path(recipe.backbone).name}; {trunk}; {tuning}"
