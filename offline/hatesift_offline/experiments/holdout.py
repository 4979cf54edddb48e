"""One split into training, development and test data: the paper's stacks beside whole Hatesift bundles."""

import logging
from collections.abc import Sequence
from pathlib import Path

from hatesift_models.bundle import Bundle
from hatesift_models.network.engine import Device, load_engine
from hatesift_models.scorer import Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.evaluation import Evaluation
from hatesift_offline.experiments.paper_stack import NOTE, binary_scores, stack_tables
from hatesift_offline.experiments.plan import Experiment, describe_recipe
from hatesift_offline.experiments.splits import folds
from hatesift_offline.reports.report import Cell, Report, Table
from hatesift_offline.training.train import Material, train

_DEVELOPMENT_FOLDS = 10

log = logging.getLogger(__name__)


def hold_out(plan: Experiment, examples: Sequence[Example], device: Device, work: Path, report: Report) -> None:
    """A fifth is for testing and a tenth of the rest for development, as in the stacking paper."""
    rest, test = ([examples[n] for n in part] for part in folds(examples, plan, plan.folds)[0])
    training, development = ([rest[n] for n in part] for part in folds(rest, plan, _DEVELOPMENT_FOLDS)[0])
    training = plan.subsample(training)
    report.notes.append(f"{len(training):,} training, {len(development):,} development and {len(test):,} test posts.")

    tagged = [example._replace(split="train") for example in training]
    tagged += [example._replace(split="dev") for example in development]
    scorers: dict[str | None, Scorer] = {}
    rows: list[dict[str, Cell]] = []
    parts = []
    for n, run in enumerate(plan.runs):
        log.info("Training %s", run.name)
        recipe = plan.recipe_of(run)
        folder = work / f"bundle{n}"
        if not folder.exists():
            train(Material(tagged, teacher=scorers.get(run.teacher)), recipe, device, work, work, folder.name)
        bundle = Bundle.open(folder)
        scorers[run.name] = Scorer(bundle, load_engine(bundle, device, None, work))
        result = Evaluation(scorers[run.name], test)
        scores = binary_scores(result.hate, result.flagged) | {"AUC": result.summary()["auc"]}
        sampled = f"; members and stack on {recipe.sample:,} posts" if recipe.sample < len(training) else ""
        rows.append({"recipe": run.name, **scores, "settings": describe_recipe(recipe) + sampled})
        parts.append(Table(f"{run.name}: parts", result.breakdowns()["parts"]))
    if rows:
        report.tables.append(Table("Hatesift", rows, NOTE))
    if plan.combinations:
        report.tables += stack_tables(plan, (training, development, test), device)
    report.tables += parts
