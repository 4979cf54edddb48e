"""`hatesift experiment`: a plan and data in, a report out."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from hatesift_models.network.engine import Device
from hatesift_offline.data.examples import Example
from hatesift_offline.experiments.cross_validation import cross_validate
from hatesift_offline.experiments.holdout import hold_out
from hatesift_offline.experiments.plan import Experiment
from hatesift_offline.reports.report import Report, Table
from hatesift_offline.training.train import digest


def run_experiment(
    plan: Experiment, examples: Sequence[Example], outside: Sequence[Example], device: Device, scratch: Path
) -> Report:
    """The same call after an interruption resumes from `scratch`."""
    examples = plan.prepare(examples)
    recipes = [plan.recipe_of(run).model_dump() for run in plan.runs]
    work = scratch / digest(plan.model_dump(), recipes, examples, outside)
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    report = Report(plan.title, [f"The data has {len(examples):,} posts.", *plan.deviations])
    if plan.offensive_is_hate:
        report.notes.append("Offensive posts count as hateful.")
    if plan.combinations:
        smote = "with" if plan.smote else "without"
        report.notes.append(f"The paper's stacks use sentence vectors from {plan.sentence_encoder}, {smote} SMOTE.")
    if plan.kind == "folds":
        cross_validate(plan, examples, outside, device, work, report)
    else:
        hold_out(plan, examples, device, work, report)
    if plan.published:
        report.tables.insert(1, Table("Published", [{"result": name, "F1": f1} for name, f1 in plan.published.items()]))
    shutil.rmtree(work)
    return report
