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

from hatesift_models.arrays import Weights
from hatesift_models.bundle import BackboneReference, Bundle, DataCredit, Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.network.backbone import Backbone, load_backbone
from hatesift_models.network.engine import Device, load_engine
from hatesift_models.scorer import Scorer
from hatesift_models.text.language import is_foreign
from hatesift_models.text.windows import Windower
from hatesift_offline.data.carried import choose_carried
from hatesift_offline.data.examples import LIKELY, Example, divide, fingerprint
from hatesift_offline.data.variation import draw_epoch, vary
from hatesift_offline.questions import score_all
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.answers import learnable_attributes
from hatesift_offline.training.aspects import plan_lessons
from hatesift_offline.training.ensemble import fit_ensemble
from hatesift_offline.training.feed import fit_to_feed
from hatesift_offline.training.judging import fit_judge
from hatesift_offline.training.members import shared_layers
from hatesift_offline.training.screen.fitting import can_have_screen, fit_screen
from hatesift_offline.training.stacking import FOLDS, fit_word_vectors
from hatesift_offline.training.targets import fit_targets
from hatesift_offline.training.trunk import TrunkTuner, with_head

_FOREIGN_SHARE = 0.05
_LANGUAGE_SAMPLE = 5000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    examples: Iterable[Example]
    credits: list[DataCredit] = field(default_factory=list)
    everyday: Sequence[str] = ()  # ordinary traffic without labels, which sets the scale and shapes no weights
    teacher: Scorer | None = None
    start: Weights | None = None  # a trunk from an earlier round, to go on from


def train(
    material: Material, recipe: Recipe, device: Device, scratch: Path, parent: Path, name: str | None = None
) -> Bundle:
    """Writes the bundle into `parent`. The same call after an interruption resumes from `scratch`."""
    training, development = divide(material.examples)
    attributes = learnable_attributes(training)
    _check(training, development, attributes, recipe, material)
    backbone = open_backbone(recipe)
    teacher = material.teacher and material.teacher.manifest.version
    work = scratch / digest(training, development, recipe.model_dump(), backbone.checksum, teacher)
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.info("Training on %d posts, with %d for development, on %s", len(training), len(development), device)

    tuned = None
    if recipe.tunes_trunk:
        windower = Windower(backbone.tokenizer, recipe.window)
        tuner = TrunkTuner(backbone, windower, recipe, attributes, device, material.teacher)
        tuned = tuner.tune(material.start or with_head(backbone, recipe.seed, attributes), training, work / "trunk.pt")
    manifest, parts = fit_on_trunk(backbone, tuned, training, development, recipe, device, work)
    manifest = manifest.model_copy(update={"data": material.credits})

    if material.everyday:
        log.info("Setting the scale on %d everyday posts", len(material.everyday))
        scores = score_all(draft_scorer(manifest, parts, device, work), material.everyday, "Scoring")
        manifest = fit_to_feed(manifest, scores, recipe.everyday)
    if can_have_screen(development, recipe.screen):
        parts["screen"] = fit_screen(draft_scorer(manifest, parts, device, work), training, development, recipe, work)
    bundle = Bundle.write(parent, manifest, parts, name)
    shutil.rmtree(work)
    return bundle


def fit_on_trunk(
    backbone: Backbone,
    tuned: Weights | None,
    training: Sequence[Example],
    development: Sequence[Example],
    recipe: Recipe,
    device: str,
    work: Path,
) -> tuple[Manifest, dict[str, Weights]]:
    """Everything above the trunk: the members, the stack, the fusion and the targets."""
    attributes = learnable_attributes(training)
    random = Random(recipe.seed)
    epoch = draw_epoch(training, recipe.seed + recipe.trunk.epochs)
    sample = random.sample(epoch, min(recipe.sample, len(epoch)))
    carried = choose_carried(sample, development, recipe.seed)
    sample = vary(sample, random)
    for_the_gate = {fingerprint(example.text) for example in carried.gate}
    development = [example for example in development if fingerprint(example.text) not in for_the_gate]
    ensemble = fit_ensemble(backbone, tuned, sample, development, attributes, recipe, device, work)

    log.info("Fitting word2vec and the stack")
    words = fit_word_vectors([example.text for example in training], recipe.stack, recipe.seed)
    judge = fit_judge(ensemble, words, sample, development, recipe)
    vectors = np.vstack([ensemble.seen.vectors, ensemble.unseen.vectors])
    targets, target_weights = fit_targets([*sample, *development], vectors, words)

    manifest = Manifest(
        backbone=BackboneReference(name=_backbone_name(recipe), revision=backbone.revision, checksum=backbone.checksum),
        window=recipe.window,
        attributes=dict.fromkeys(attributes, LIKELY),
        languages=recipe.languages,
        aspect_method=recipe.members.method,
        aspects=ensemble.aspects,
        shared_layers=shared_layers(recipe, backbone.architecture),
        targets=targets,
        fusion=judge.fusion,
        thresholds=judge.thresholds,
        data=[],
        recipe=recipe.model_dump(),
        metrics=judge.metrics,
    )
    parts = ensemble.parts | {"stack": judge.stack.to_arrays(), "targets": target_weights}
    if carried.replay:
        parts["examples"] = carried.to_arrays()
    return manifest, parts


def draft_scorer(manifest: Manifest, parts: dict[str, Weights], device: Device, work: Path) -> Scorer:
    draft = Bundle.write(work, manifest, parts)
    return Scorer(draft, load_engine(draft, device, None, work))


def open_backbone(recipe: Recipe) -> Backbone:
    backbone = load_backbone(_backbone_name(recipe))
    shared_layers(recipe, backbone.architecture)
    limit = len(backbone.weights["embeddings.positions"])
    if recipe.window > limit:
        raise HatesiftError(f"The recipe's window is {recipe.window} tokens, but this backbone takes {limit}.")
    return backbone


def digest(*inputs: object) -> str:
    return hashlib.sha256(orjson.dumps(inputs, default=list)).hexdigest()[:16]


def _backbone_name(recipe: Recipe) -> str:
    folder = Path(recipe.backbone).expanduser()
    return str(folder.resolve()) if folder.is_dir() else recipe.backbone


def _check(
    training: Sequence[Example],
    development: Sequence[Example],
    attributes: Sequence[str],
    recipe: Recipe,
    material: Material,
) -> None:
    """What would otherwise fail, or be ignored, only after the trunk's long tuning."""
    teaches_something_else = attributes or {"offensive", "normal"} <= {example.label for example in training}
    if any(example.is_hate for example in (*training, *development)) or not teaches_something_else:
        _check_hate("training", training, 2 * FOLDS)
        _check_hate("development", development, FOLDS)
    if not development:
        raise HatesiftError("Too few examples: none is left for development.")
    sample = Random(0).sample(training, min(len(training), _LANGUAGE_SAMPLE))
    if sum(is_foreign(example.text, recipe.languages) for example in sample) > _FOREIGN_SHARE * len(sample):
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


def _check_hate(split: str, examples: Sequence[Example], least: int) -> None:
    hateful = sum(example.is_hate for example in examples)
    other = sum(example.settles_hate for example in examples) - hateful
    if min(hateful, other) < least:
        raise HatesiftError(
            f"Too few examples: the {split} split has {hateful} hateful and {other} other posts, and "
            f"needs {least} of each. A tenth of the rows without a `split` value goes to development."
        )
