"""The recipe from end to end: labelled posts in, a bundle out."""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random

import numpy as np
import orjson

from hatesift_models.bundle import BackboneReference, Bundle, DataCredit, Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.labels import HATE
from hatesift_models.network.backbone import load_backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import to_deltas
from hatesift_models.stack import Stack
from hatesift_models.text.windows import Windower
from hatesift_offline.data.examples import Example, divide
from hatesift_offline.data.variation import vary
from hatesift_offline.metrics import hate_metrics
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.calibration import fit_fusion, fit_thresholds
from hatesift_offline.training.features import TrunkOutputs
from hatesift_offline.training.members import predict_members, tune_members
from hatesift_offline.training.stacking import FOLDS, fit_base_learners, fit_meta_learner, fit_word_vectors
from hatesift_offline.training.trunk import tune_trunk

log = logging.getLogger(__name__)


def train(
    examples: Iterable[Example],
    sources: list[DataCredit],
    recipe: Recipe,
    *,
    device: str,
    scratch: Path,
    parent: Path,
    name: str | None = None,
) -> Bundle:
    """Writes the bundle into `parent`. The same call after an interruption resumes from `scratch`."""
    training, development = divide(examples)
    _check_size(training, "training", 2 * FOLDS)
    _check_size(development, "development", FOLDS)
    is_folder = Path(recipe.backbone).is_dir()
    backbone_name = str(Path(recipe.backbone).resolve()) if is_folder else recipe.backbone
    backbone = load_backbone(backbone_name)
    if recipe.window > (limit := len(backbone.weights["embeddings.positions"])):
        raise HatesiftError(f"The recipe's window is {recipe.window} tokens, but this backbone takes {limit}.")
    work = scratch / _fingerprint(training, development, recipe.model_dump(), backbone.checksum)
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.info("Training on %d posts, with %d for development, on %s", len(training), len(development), device)

    tuned = tune_trunk(backbone, training, recipe, device, work)
    trunk = {name: weight for name, weight in tuned.items() if not name.startswith("members.")}
    network = PackedNetwork(backbone.architecture, trunk, device)
    windower = Windower(backbone.tokenizer, recipe.window)
    varied = vary(training, Random(recipe.seed))
    seen = TrunkOutputs(network, windower, [example.text for example in varied], work / "training.npy")
    unseen = TrunkOutputs(network, windower, [example.text for example in development], work / "development.npy")

    members = tune_members(backbone, tuned, seen, [example.label for example in varied], recipe, device, work)
    ensemble = predict_members(backbone, members, unseen, recipe.members.count, device).mean(1)

    log.info("Fitting word2vec and the stack")
    seen_hate, hate = (np.array([example.label == "hate" for example in split]) for split in (varied, development))
    words = fit_word_vectors([example.text for example in training], recipe.stack, recipe.seed)
    base = fit_base_learners(words.features(seen.texts, seen.vectors), seen_hate, recipe.stack, recipe.seed)
    meta, stacked = fit_meta_learner(base, words.features(unseen.texts, unseen.vectors), hate, recipe.seed)

    fusion = fit_fusion(ensemble, stacked, hate)
    opinions = {"ensemble": ensemble[:, HATE], "stacked": stacked, "fusion": fusion(ensemble, stacked)[:, HATE]}
    thresholds = fit_thresholds(opinions["fusion"], hate)
    manifest = Manifest(
        backbone=BackboneReference(name=backbone_name, revision=backbone.revision, checksum=backbone.checksum),
        window=recipe.window,
        languages=recipe.languages,
        aspect_method="gmm-combination",
        aspects=[f"all but cluster {n + 1}" for n in range(recipe.members.count)],
        fusion=fusion,
        thresholds=thresholds,
        data=sources,
        recipe=recipe.model_dump(),
        metrics={part: hate_metrics(hate, scores >= thresholds.hate, scores) for part, scores in opinions.items()},
    )
    parts = {
        "trunk": to_deltas(trunk, backbone.weights),
        "members": members,
        "stack": Stack(words, base, meta).to_arrays(),
    }
    bundle = Bundle.write(parent, manifest, parts, name)
    shutil.rmtree(work)
    return bundle


def _check_size(examples: Sequence[Example], split: str, least: int) -> None:
    hate = sum(example.label == "hate" for example in examples)
    if min(hate, len(examples) - hate) < least:
        raise HatesiftError(
            f"Too few examples: the {split} split has {hate} hateful and {len(examples) - hate} other posts, and "
            f"needs {least} of each. A tenth of the rows without a `split` value goes to development."
        )


def _fingerprint(*inputs: object) -> str:
    return hashlib.sha256(orjson.dumps(inputs, default=list)).hexdigest()[:16]
