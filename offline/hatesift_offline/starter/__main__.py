"""Rebuilds the starter: `python -m hatesift_offline.starter DATA_FOLDER`. Run it again to resume."""

import logging
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from hatesift_models.arrays import Weights
from hatesift_models.bundle import DataCredit
from hatesift_models.labels import ATTRIBUTES
from hatesift_models.network.engine import resolve_device
from hatesift_models.registry import DEFAULT_HOME, STARTER
from hatesift_models.text.windows import Windower
from hatesift_offline.data.examples import Example, divide
from hatesift_offline.data.sets.catalogue import PUBLIC_SETS
from hatesift_offline.recipe import Recipe, read_preset
from hatesift_offline.starter.mix import INGREDIENTS, everyday_posts, own_examples, public_examples
from hatesift_offline.starter.rounds import ROUNDS
from hatesift_offline.training.train import Material, open_backbone, train
from hatesift_offline.training.trunk import TrunkTuner, with_head

_WORK = DEFAULT_HOME / "training" / "starter"
_OWN_CREDIT = DataCredit(name="Hatesift's examples", licence="Apache-2.0", credit="written and labelled by a model")


def rebuild(data: Path) -> None:
    _WORK.mkdir(mode=0o700, parents=True, exist_ok=True)
    device = resolve_device("auto")
    recipe = Recipe.of(read_preset("recipes", "starter"))
    examples = [*public_examples(data), *own_examples()]
    start = _earlier_rounds(examples, recipe, device)
    material = Material(ROUNDS[-1].examples(examples), credits(), everyday_posts(data), start=start)
    bundle = train(material, ROUNDS[-1].recipe(recipe), device, _WORK, _WORK)
    shutil.rmtree(STARTER)
    shutil.copytree(bundle.folder, STARTER)


def credits() -> list[DataCredit]:
    public = (
        DataCredit(name=name, licence=PUBLIC_SETS[name].licence, credit=PUBLIC_SETS[name].authors)
        for name in INGREDIENTS
    )
    return [*public, _OWN_CREDIT]


def _earlier_rounds(examples: Sequence[Example], recipe: Recipe, device: str) -> Weights:
    """All but the last, which `train` runs."""
    backbone = open_backbone(recipe)
    windower = Windower(backbone.tokenizer, recipe.window)
    training, _ = divide(examples)
    weights = with_head(backbone, recipe.seed, ATTRIBUTES)
    for number, each in enumerate(ROUNDS[:-1], 1):
        tuner = TrunkTuner(backbone, windower, each.recipe(recipe), ATTRIBUTES, device)
        weights = tuner.tune(weights, each.examples(training), _WORK / f"round{number}.pt")
    return weights


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hatesift_offline").setLevel(logging.INFO)
    rebuild(Path(sys.argv[1]))
