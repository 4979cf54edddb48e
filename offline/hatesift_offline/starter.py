"""Rebuilds the starter from the public sets: `python -m hatesift_offline.starter DATA_FOLDER`."""

import logging
import shutil
import sys
from pathlib import Path

from hatesift_models.bundle import DataCredit
from hatesift_models.network.engine import resolve_device
from hatesift_models.registry import DEFAULT_HOME, STARTER
from hatesift_offline.data.public_sets import PUBLIC_SETS, STARTER_SETS
from hatesift_offline.recipe import Recipe, read_preset
from hatesift_offline.training.train import Material, train

_EVERYDAY_TWEETS = 15_000


def rebuild(data: Path) -> None:
    everyday = [example.text for example in PUBLIC_SETS["tweeteval_emoji"].read(data) if example.split == "dev"]
    material = Material(
        [example for source in (*STARTER_SETS, PUBLIC_SETS["hatecheck"]) for example in source.read(data)],
        [DataCredit(name=source.folder, licence=source.licence, credit=source.credit) for source in STARTER_SETS],
        everyday[-_EVERYDAY_TWEETS:],
        is_open=True,
    )
    recipe = Recipe.of(read_preset("recipes", "starter"))
    bundle = train(material, recipe, resolve_device("auto"), DEFAULT_HOME / "training", DEFAULT_HOME / "registry")
    shutil.copytree(bundle.folder, STARTER, dirs_exist_ok=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hatesift_offline").setLevel(logging.INFO)
    rebuild(Path(sys.argv[1]))
