"""`hatesift train`: a new model from a user's files, into the registry or into a folder."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hatesift_files.rows import InputFile
from hatesift_models.bundle import DataCredit, Manifest
from hatesift_models.network.engine import resolve_device
from hatesift_offline.data.labelled import LabelOptions, read_examples
from hatesift_offline.recipe import Recipe
from hatesift_offline.refresh.old_examples import choose_private, keep_private
from hatesift_stream.refresh.versions import refuse_filled, registry_of
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings


class TrainingInput(NamedTuple):
    labelled: Sequence[InputFile]
    labels: LabelOptions
    everyday: Sequence[str]


class Trained(NamedTuple):
    manifest: Manifest
    sample: Path | None = None  # The file with those of the user's posts that a refresh will need.


def train_model(
    settings: Settings, recipe: Recipe, given: TrainingInput, teacher: str | None, out: Path | None
) -> Trained:
    if out:
        refuse_filled(out)
    else:
        registry_of(settings).promoted()  # A registry that cannot be reached is named now, not after the training.
    examples = [example for file in given.labelled for example in read_examples(file, given.labels)]

    from hatesift_offline.training.train import Material, train  # It takes seconds, so mistakes are named first.

    credits = [DataCredit(name=file.name) for file in given.labelled]
    teaching_scorer = load_scorer(settings.changed(model=teacher, screen=False)) if teacher else None
    material = Material(examples, credits, given.everyday, teaching_scorer)
    device = resolve_device(settings.device)
    scratch = settings.home / "training"
    if out:
        folder = out.resolve()
        return Trained(train(material, recipe, device, scratch, folder.parent, folder.name).manifest)

    bundle = train(material, recipe, device, scratch, scratch, None)
    registry = registry_of(settings)
    sample = keep_private(registry, bundle.manifest.version, choose_private(examples, given.everyday, recipe.seed))
    registry.publish(bundle)
    shutil.rmtree(bundle.folder)
    return Trained(bundle.manifest, sample)
