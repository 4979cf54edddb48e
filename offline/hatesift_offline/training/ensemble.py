"""All members of a bundle, and what the stack and the fusion need from them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array, Weights
from hatesift_models.bundle import Bundle
from hatesift_models.network.backbone import Backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Architecture, from_deltas, is_shared, to_deltas
from hatesift_models.text.windows import Windower
from hatesift_offline.data.examples import Example
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.answers import Answers
from hatesift_offline.training.aspects import aspect_centres, plan_lessons
from hatesift_offline.training.features import Encoded
from hatesift_offline.training.members import Member, shared_layers
from hatesift_offline.training.trunk import with_head

log = logging.getLogger(__name__)


class Sentences(NamedTuple):
    texts: list[str]
    vectors: Array


class Ensemble(NamedTuple):
    aspects: list[str]
    parts: dict[str, Weights]  # the bundle's files
    seen: Sentences
    unseen: Sentences
    members: Array  # probabilities for the unseen posts, [posts, members, outputs]
    single: Array  # [posts, outputs] from the trunk's own head, or without one from the first member


def fit_ensemble(
    backbone: Backbone,
    tuned: Weights | None,
    examples: Sequence[Example],
    development: Sequence[Example],
    attributes: Sequence[str],
    recipe: Recipe,
    device: str,
    work: Path,
) -> Ensemble:
    architecture = backbone.architecture
    network = PackedNetwork(architecture, tuned or backbone.weights, device)
    windower = Windower(backbone.tokenizer, recipe.window)
    seen = Encoded(network, windower, [example.text for example in examples], work / "training.npy")
    unseen = Encoded(network, windower, [example.text for example in development], work / "development.npy")
    trunk = trunk_deltas(tuned or {}, backbone, recipe)

    lessons = plan_lessons(examples, seen.vectors, recipe.members, recipe.seed)
    answers = Answers(examples, attributes, recipe.members.weighted_loss)
    own = []
    predictions = []
    seen_vectors = np.zeros_like(seen.vectors)
    unseen_vectors = np.zeros_like(unseen.vectors)
    for n, (name, learns, _) in enumerate(lessons):
        log.info("Member %d of %d learns from %r", n + 1, len(lessons), name)
        seed = recipe.seed + n
        start = _start(with_head(backbone, seed, attributes), tuned, recipe, architecture)
        member = Member(architecture, start, recipe, device)
        member.fit(seen, answers, np.flatnonzero(learns), np.flatnonzero(~learns), seed, work / f"member{n + 1}.pt")
        own.append(to_deltas(member.own_weights(), backbone.weights))
        as_served = Member(architecture, from_deltas(trunk | own[-1], backbone.weights, 1), recipe, device)
        predictions.append(as_served.predict(unseen))
        seen_vectors += as_served.vectors(seen) / len(lessons)
        unseen_vectors += as_served.vectors(unseen) / len(lessons)

    side_by_side = shared_layers(recipe, architecture) == architecture.trunk_layers
    return Ensemble(
        [lesson.name for lesson in lessons],
        {"trunk": trunk, "aspects": aspect_centres(lessons, seen_vectors)} | member_parts(own, side_by_side),
        Sentences(seen.texts, seen_vectors),
        Sentences(unseen.texts, unseen_vectors),
        np.stack(predictions, 1),
        Member(architecture, tuned, recipe, device).predict(unseen) if tuned else predictions[0],
    )


def _start(fresh: Weights, tuned: Weights | None, recipe: Recipe, architecture: Architecture) -> Weights:
    """A member's own layers start as the trunk's tuning left them, or else afresh, with a head of their own."""
    if tuned is None:
        return fresh
    if recipe.members.start == "trunk":
        return tuned
    shared = shared_layers(recipe, architecture)
    return fresh | {name: weight for name, weight in tuned.items() if is_shared(name, shared)}


def trunk_deltas(tuned: Weights, backbone: Backbone, recipe: Recipe) -> Weights:
    shared = shared_layers(recipe, backbone.architecture)
    return to_deltas({name: weight for name, weight in tuned.items() if is_shared(name, shared)}, backbone.weights)


def member_deltas(bundle: Bundle) -> list[Weights]:
    """The reverse of `member_parts`."""
    count = len(bundle.manifest.aspects)
    if not bundle.has("members"):
        return [bundle.arrays(f"member{n}") for n in range(count)]
    side_by_side = bundle.arrays("members")
    return [{name: rows[n : n + 1] for name, rows in side_by_side.items()} for n in range(count)]


def member_parts(members: list[Weights], side_by_side: bool) -> dict[str, Weights]:
    if not side_by_side:
        return {f"member{n}": deltas for n, deltas in enumerate(members)}
    return {"members": {name: np.concatenate([deltas[name] for deltas in members]) for name in members[0]}}
