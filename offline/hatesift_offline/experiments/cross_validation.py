"""The aspect paper's comparison: ways of building members, by stratified cross-validation."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

from hatesift_models.arrays import Array
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.text.normalise import normalise
from hatesift_models.text.windows import Windower
from hatesift_offline.data.examples import ALLOWED, Example
from hatesift_offline.experiments.fold_tables import f1_rows, f1_scores, gains_table
from hatesift_offline.experiments.plan import Experiment, describe_recipe
from hatesift_offline.experiments.splits import folds
from hatesift_offline.experiments.styles import add_styles
from hatesift_offline.recipe import Recipe
from hatesift_offline.reports.report import Cell, Report, Table
from hatesift_offline.training.answers import Answers
from hatesift_offline.training.aspects import find_aspects, follower_logs, plan_lessons
from hatesift_offline.training.features import Encoded
from hatesift_offline.training.members import Member
from hatesift_offline.training.train import digest, open_backbone
from hatesift_offline.training.trunk import with_head

log = logging.getLogger(__name__)


class _Bench:
    """The posts as one pretrained backbone sees them. Nothing here is fitted, so all folds can share it."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe, device: str, work: Path) -> None:
        self._examples = examples
        self._device = device
        self._work = work
        self._backbone = open_backbone(recipe)
        self.key = (recipe.backbone, recipe.window)
        self.posts = Encoded(
            PackedNetwork(self._backbone.architecture, self._backbone.weights, device),
            Windower(self._backbone.tokenizer, recipe.window),
            [normalise(example.text) for example in examples],
            work / f"posts-{digest(self.key)}.npy",
        )

    def predict(self, recipe: Recipe, training: Array, test: Array) -> Array:
        """The members' mean probabilities for `test`, kept on disk so that an interrupted experiment resumes."""
        result = self._work / f"{digest(recipe.model_dump(), training.tolist())}.npy"
        if not result.exists():
            checkpoints = result.with_suffix("")
            checkpoints.mkdir(exist_ok=True)
            answers = Answers(self._examples, (), recipe.members.weighted_loss)
            extras = self._extras(recipe, training)
            lessons = plan_lessons(
                [self._examples[n] for n in training], self.posts.vectors[training], recipe.members, recipe.seed
            )
            opinions = []
            for n, lesson in enumerate(lessons):
                seed = recipe.seed + n
                checkpoint = checkpoints / f"member{n + 1}.pt"
                member = Member(
                    self._backbone.architecture, with_head(self._backbone, seed), recipe, self._device, extras
                )
                member.fit(self.posts, answers, training[lesson.learns], training[~lesson.learns], seed, checkpoint)
                opinions.append(member.predict(self.posts, test))
            np.save(checkpoints / result.name, np.mean(opinions, 0))
            (checkpoints / result.name).replace(result)
            shutil.rmtree(checkpoints)
        return np.asarray(np.load(result))

    def _extras(self, recipe: Recipe, training: Array) -> Array | None:
        if recipe.members.extra_features == "topic":
            return np.asarray(MultiLabelBinarizer().fit_transform(example.topics or () for example in self._examples))
        if recipe.members.extra_features == "influential":
            counts = follower_logs(self._examples)
            return np.asarray(StandardScaler().fit(counts[training]).transform(counts))
        return None


def cross_validate(
    plan: Experiment, examples: Sequence[Example], outside: Sequence[Example], device: str, work: Path, report: Report
) -> None:
    """`outside` is a second test set, which every fold's members also predict."""
    examples = plan.subsample(examples)
    everything = [*examples, *outside]
    outside_rows = np.arange(len(examples), len(everything))
    classes = [label for label in ALLOWED if any(example.label == label for example in examples)]
    truth = np.array([example.label for example in everything])
    splits = folds(examples, plan, plan.folds)
    bench = None
    own: dict[str, list[Array]] = {run.name: [] for run in plan.runs}
    other: dict[str, list[Array]] = {run.name: [] for run in plan.runs}
    for run in plan.runs:
        recipe = plan.recipe_of(run)
        if bench is None or bench.key != (recipe.backbone, recipe.window):
            bench = _Bench(everything, recipe, device, work)
        for n, (training, test) in enumerate(splits):
            log.info("%s, fold %d of %d", run.name, n + 1, len(splits))
            probabilities = bench.predict(recipe, training, np.concatenate([test, outside_rows]))
            by_class = probabilities @ np.array([ALLOWED[label] for label in classes]).T
            predicted = np.array(classes)[by_class.argmax(1)]
            own[run.name].append(f1_scores(truth[test], predicted[: len(test)], classes))
            if outside:
                other[run.name].append(f1_scores(truth[outside_rows], predicted[len(test) :], classes))
        if run.styles:
            vectors = bench.posts.vectors[: len(examples)]
            add_styles(
                report, run.name, examples, vectors, find_aspects(examples, vectors, recipe.members, recipe.seed)
            )

    names = [plan.class_names.get(label, label) for label in classes]
    note = f"Mean and standard deviation over {plan.folds} folds. p is a paired t-test on weighted F1 against the best."
    tables = [Table(f"F1 on {len(examples):,} posts", f1_rows(own, names), note)]
    if len(own) > 1:
        tables.append(gains_table(own, names))
    if outside:
        tables.append(Table(f"F1 on {len(outside):,} posts of {plan.also_test}", f1_rows(other, classes), note))
    settings: list[dict[str, Cell]] = [
        {"method": run.name, "settings": describe_recipe(plan.recipe_of(run))} for run in plan.runs
    ]
    report.tables[:0] = [*tables, Table("Settings", settings)]
