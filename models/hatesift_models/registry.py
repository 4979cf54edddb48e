"""Where bundles are found: a folder with one subfolder per version, and the starter in this package."""

from pathlib import Path

import platformdirs

from hatesift_models.bundle import MANIFEST, Bundle
from hatesift_models.errors import HatesiftError

STARTER = Path(__file__).parent / "starter"
DEFAULT_HOME = platformdirs.user_data_path("hatesift")


def find_bundle(model: str | None, registry: Path) -> Bundle:
    """`model` is a bundle's folder or a version. Without one it is the starter."""
    if model is None:
        return Bundle.open(STARTER)
    for folder in (Path(model).expanduser(), registry / model):
        if (folder / MANIFEST).exists():
            return Bundle.open(folder)
    starter = Bundle.open(STARTER)
    if model in ("starter", starter.manifest.version):
        return starter
    raise HatesiftError(f"There is no model {model}: it is neither a folder with a {MANIFEST} nor in {registry}.")
