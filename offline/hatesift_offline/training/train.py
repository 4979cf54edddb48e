"""The recipe from end to end: labelled posts in, a bundle out."""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np
import orjson

from hatesift_models.bundle import BackboneReference, Bundle, DataCredit, Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.labels import HATE
from hatesift_models.network.backbone import Backbone, load_backbone
from hatesift_models.scorer import Scorer
from hatesift_models.stack import Stack
from hatesift_models.text.language import is_foreign
from hatesift_models.text.normalise import normalise
from hatesift_offline.data.carried import Carried, choose_carried
from hatesift_offline.data.examples import Example, divide, fingerprint
from hatesift_offline.data.variation import vary
from hatesift_offline.metrics import hate_metrics
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.aspects import plan_lessons
from hatesift_offline.training.calibration import fit_fusion, fit_thresholds
from hatesift_offline.training.ensemble import fit_ensemble
from hatesift_offline.training.members import shared_layers
from hatesift_offline.training.stacking import FOLDS, fit_base_learners, fit_meta_learner, fit_word_vectors
from hatesift_offline.training.targets import fit_targets
from hatesift_offline.training.trunk import tune_trunk

_FOREIGN_SHARE = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    examples: Iterable[Example]
    credits: list[DataCredit] = field(default_factory=list)
    everyday: Sequence[str] = ()  # ordinary traffic without labels, for thresholds alone
    teacher: Scorer | None = None
    is_open: bool = False  # whether the licences let the bundle carry some of the examples


def train(
    material: Material, recipe: Recipe, device: str, scratch: Path, parent: Path, name: str | None = None
) -> Bundle:
    """Writes the bundle into `parent`. The same call after an interruption resumes from `scratch`."""
    training, development = divide(material.examples)
    _check(training, development, recipe, material)
    backbone = open_backbone(recipe)
    everyday = [text for text in map(normalise, material.everyday) if text]
    teacher = material.teacher and material.teacher.manifest.version
    work = scratch / digest(
        training, development, everyday, recipe.model_dump(), backbone.checksum, teacher, material.is_open
    )
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.info("Training on %d posts, with %d for development, on %s", len(training), len(development), device)

    tuned = tune_trunk(backbone, training, recipe, device, work, material.teacher) if recipe.tunes_trunk else None
    random = Random(recipe.seed)
    sample = random.sample(vary(training, random), min(recipe.sample, len(training)))
    carried = choose_carried(sample, development, recipe.seed) if material.is_open else Carried()
    for_the_gate = {fingerprint(example.text) for example in carried.gate}
    development = [example for example in development if fingerprint(example.text) not in for_the_gate]
    unseen = [example.text for example in development] + everyday
    ensemble = fit_ensemble(backbone, tuned, sample, unseen, recipe, device, work)

    log.info("Fitting word2vec and the stack")
    sample_hate, hate = (np.array([example.is_hate for example in split]) for split in (sample, development))
    dev, ordinary = slice(len(development)), slice(len(development), None)
    words = fit_word_vectors([example.text for example in training], recipe.stack, recipe.seed)
    base = fit_base_learners(words.features(*ensemble.seen), sample_hate, recipe.stack, recipe.seed)
    texts, vectors = ensemble.unseen
    meta, out_of_fold = fit_meta_learner(base, words.features(texts[dev], vectors[dev]), hate, recipe.seed)
    stack = Stack(words, base, meta)
    stacked = np.concatenate([out_of_fold, stack.predict(texts[ordinary], vectors[ordinary])])
    targets, target_weights = fit_targets([*training, *development], words)

    fusion = fit_fusion(ensemble.mean[dev], out_of_fold, hate)
    fused = fusion(ensemble.mean, stacked)[:, HATE]
    opinions = {
        "single": ensemble.single[:, HATE],
        "ensemble": ensemble.mean[:, HATE],
        "stacked": stacked,
        "fusion": fused,
    }
    manifest = Manifest(
        backbone=BackboneReference(name=_backbone_name(recipe), revision=backbone.revision, checksum=backbone.checksum),
        window=recipe.window,
        languages=recipe.languages,
        aspect_method=recipe.members.method,
        aspects=ensemble.aspects,
        shared_layers=shared_layers(recipe, backbone.architecture),
        targets=targets,
        fusion=fusion,
        thresholds=fit_thresholds(fused[dev], hate, fused[ordinary]),
        data=material.credits,
        recipe=recipe.model_dump(),
        metrics={part: hate_metrics(hate, scores[dev] >= 0.5, scores[dev]) for part, scores in opinions.items()},
    )
    parts = ensemble.parts | {"stack": stack.to_arrays(), "targets": {"weights": target_weights}}
    if material.is_open:
        parts["examples"] = carried.to_arrays()
    bundle = Bundle.write(parent, manifest, parts, name)
    shutil.rmtree(work)
    return bundle


def open_backbone(recipe: Recipe) -> Backbone:
    backbone = load_backbone(_backbone_name(recipe))
    shared_layers(recipe, backbone.architecture)
    if recipe.window > (limit := len(backbone.weights["embeddings.positions"])):
        raise HatesiftError(f"The recipe's window is {recipe.window} tokens, but this backbone takes {limit}.")
    return backbone


def digest(*inputs: object) -> str:
    return hashlib.sha256(orjson.dumps(inputs, default=list)).hexdigest()[:16]


def _backbone_name(recipe: Recipe) -> str:
    folder = Path(recipe.backbone).expanduser()
    return str(folder.resolve()) if folder.is_dir() else recipe.backbone


def _check(training: Sequence[Example], development: Sequence[Example], recipe: Recipe, material: Material) -> None:
    """What would otherwise fail, or be ignored, only after the trunk's long tuning."""
    for split, examples, least in (("training", training, 2 * FOLDS), ("development", development, FOLDS)):
        hate = sum(example.is_hate for example in examples)
        if min(hate, len(examples) - hate) < least:
            raise HatesiftError(
                f"Too few examples: the {split} split has {hate} hateful and {len(examples) - hate} other posts, and "
                f"needs {least} of each. A tenth of the rows without a `split` value goes to development."
            )
    if sum(is_foreign(example.text, recipe.languages) for example in training) > _FOREIGN_SHARE * len(training):
        raise HatesiftError(
            f"Much of the data is not in {', '.join(recipe.languages)}, and the bundle would not score such posts. "
            'Name its languages in the recipe, as in languages = ["en", "tr"].'
        )
    if recipe.members.extra_features:
        raise HatesiftError("members.extra_features is for experiments: a served model sees only the text.")
    if material.teacher and not recipe.tunes_trunk:
        raise HatesiftError("A teacher is distilled into the trunk, which this recipe does not tune.")
    if recipe.members.method != "gmm":
        plan_lessons(training, np.empty((len(training), 0)), recipe.members, recipe.seed)
