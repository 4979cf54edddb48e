"""The examples with which a refresh keeps and checks a bundle's old skills.

A bundle carries only openly licensed posts. For one that `hatesift train` made from a user's own, they lie beside it in
the registry instead, where only their owner can read them and no export or download takes them along.
"""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import TypeVar

import safetensors.numpy

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.registry import Registry
from hatesift_models.text.normalise import normalise
from hatesift_offline.data.carried import EVERYDAY, Carried, named_identity
from hatesift_offline.data.examples import Example, divide, fingerprint

# The most posts of each kind in a private sample.
_REPLAY = 3000
_DEVELOPMENT = 4500
_EVERYDAY_POSTS = 2000

T = TypeVar("T")
log = logging.getLogger(__name__)


def choose_private(examples: Sequence[Example], everyday: Sequence[str], seed: int) -> Carried:
    """Replay comes from the training split. A third of the development split calibrates, and the rest is the gate's."""
    random = Random(seed)

    def draw(rows: Sequence[T], most: int) -> list[T]:
        return random.sample(rows, min(most, len(rows)))

    training, development = divide(examples)
    distinct = list({fingerprint(example.text): example for example in development}.values())
    unseen = [_grouped(example) for example in draw(distinct, _DEVELOPMENT)]
    ordinary = [Example(normalise(text), "unknown", group=EVERYDAY) for text in draw(everyday, _EVERYDAY_POSTS)]
    third = len(unseen) // 3
    return Carried(draw(training, _REPLAY), unseen[:third], [*unseen[third:], *ordinary])


def keep_private(registry: Registry, version: str, sample: Carried) -> Path | None:
    """Gives the file. A remote registry gets none, since nothing there can be kept to its owner."""
    file = _file(registry, version)
    if file is None:
        return None
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=file.parent) as scratch:
        draft = Path(scratch, "sample")
        draft.touch(0o600)
        draft.write_bytes(safetensors.numpy.save(sample.to_arrays()))
        draft.replace(file)
    return file


def old_examples(registry: Registry, bundle: Bundle) -> Carried:
    """Its own, or else the private sample of the trained bundle that it descends from, or else none."""
    if bundle.has("examples"):
        return Carried.of(bundle)
    parents = {report.candidate: report.parent for report in registry.reports()}
    version = bundle.manifest.version
    while version in parents:
        version = parents.pop(version)
    file = _file(registry, version)
    if file is None or not file.exists():
        return Carried()
    try:
        return Carried.from_arrays(safetensors.numpy.load(file.read_bytes()))
    except PermissionError:
        log.warning("%s belongs to another user, so this refresh goes without it.", file)
        return Carried()
    except safetensors.SafetensorError as error:
        raise HatesiftError(f"{file} is damaged. Delete it to refresh without it.") from error


def _file(registry: Registry, version: str) -> Path | None:
    return registry.folder and registry.folder / "samples" / f"{version}.safetensors"


def _grouped(example: Example) -> Example:
    return example._replace(group=example.group or named_identity(example.text))
