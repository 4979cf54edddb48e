"""Rebuilds the starter from the public sets: `python -m hatesift_offline.starter DATA_FOLDER`."""

import logging
import shutil
import sys
from pathlib import Path

from hatesift_models.bundle import DataCredit
from hatesift_models.network.engine import resolve_device
from hatesift_models.registry import DEFAULT_HOME, STARTER
from hatesift_offline.data.public_sets import STARTER_SETS, hatecheck
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.train import train


def rebuild(data: Path) -> None:
    examples = [example for source in STARTER_SETS for example in source.read(data / source.name)]
    bundle = train(
        [*examples, *hatecheck(data)],
        [DataCredit(name=source.name, licence=source.licence, credit=source.credit) for source in STARTER_SETS],
        Recipe(),
        device=resolve_device("auto"),
        scratch=DEFAULT_HOME / "training",
        parent=DEFAULT_HOME / "registry",
    )
    shutil.copytree(bundle.folder, STARTER, dirs_exist_ok=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hatesift_offline").setLevel(logging.INFO)
    rebuild(Path(sys.argv[1]))
