"""One fit of members and stack on some of the labels. Cross-validation and the candidate run the same."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hatesift_models.bundle import Bundle
from hatesift_models.labels import LABELS
from hatesift_models.network.backbone import Backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Array, Weights, from_deltas, to_deltas
from hatesift_models.stack import Stack
from hatesift_offline.data.carried import EVERYDAY, Carried
from hatesift_offline.data.examples import Example
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.answers import Answers
from hatesift_offline.training.aspects import replan_lessons
from hatesift_offline.training.ensemble import member_deltas, trunk_deltas
from hatesift_offline.training.features import Encoded
from hatesift_offline.training.members import Member
from hatesift_offline.training.stacking import adapt_meta_learner
from hatesift_offline.training.trunk import TrunkTuner

_TUNING = {
    "members": {"epochs": 1, "batch_size": 32, "learning_rate": 5e-4, "weighted_loss": False, "dropout": 0},
    "trunk": {"epochs": 2, "batch_size": 32, "learning_rate": 5e-5, "weighted_loss": False, "dropout": 0},
}
_SHOWINGS, _PASSES = 5000, (2, 15)  # a member sees about this many labels, in so many passes over them
# A feed's labels look like everyday posts but are far more often hate, so the old everyday posts must weigh more.
_EVERYDAY_REPEATS = 5


class Model(NamedTuple):
    """Weights are deltas on the backbone. `posts` went through this trunk."""

    trunk: Weights
    members: list[Weights]
    stack: Stack
    posts: Encoded
    vectors: Array

    def stack_inputs(self, posts: Array) -> tuple[list[str], Array]:
        return [self.posts.texts[n] for n in posts.tolist()], self.vectors[posts]


class Learner:
    """Posts go by their index: the labels come first, then the replay share, then the calibration share.

    Every fit starts from the origin: the members and meta-learner as they were before any refresh. A series of
    refreshes thus cannot creep away from the old skills, and a label that was withdrawn leaves no trace in them.
    """

    def __init__(self, parent: Bundle, labels: Sequence[Example], device: str, work: Path) -> None:
        carried = Carried.of(parent)
        self._examples = [*labels, *carried.replay, *carried.calibration]
        edges = np.cumsum([len(labels), len(carried.replay)])
        self.labels, self.replay, self.calibration = np.split(np.arange(len(self._examples)), edges)
        repeats = [_EVERYDAY_REPEATS if example.group == EVERYDAY else 1 for example in carried.replay]
        self._rehearsal = self.replay.repeat(np.array(repeats, int))
        self.hate = np.array([example.is_hate for example in self._examples])
        self._backbone, self._device, self._work = Backbone.of(parent), device, work
        self._attributes = list(parent.manifest.attributes)
        self._answers = Answers(self._examples, self._attributes)
        self._windower = parent.manifest.reading.windower(self._backbone.tokenizer, parent.manifest.window)

        # Labels come without follower counts.
        method = "gmm" if parent.manifest.aspect_method == "influential" else parent.manifest.aspect_method
        self.recipe = Recipe.of(parent.manifest.recipe, _TUNING, {"members": {"method": method}})
        trunk, members, stack = parent.arrays("trunk"), member_deltas(parent), Stack.from_arrays(parent.arrays("stack"))
        posts = self._encode(trunk, work)
        self.current = Model(trunk, members, stack, posts, self._vectors(trunk, members, posts))
        self.origin = _origin(parent, self.current)
        taught = slice(edges[1])
        is_label = np.arange(edges[1]) < len(labels)
        self.lessons = replan_lessons(self._examples[taught], posts.vectors[taught], is_label, self.recipe)

    def fit(self, labels: Array, full: bool) -> Model:
        work, draw = Path(tempfile.mkdtemp(dir=self._work)), np.random.default_rng(self.recipe.seed)
        model = self.origin
        if full and self.recipe.shared_layers != 0:
            trunk = self._tune_trunk(np.append(labels, draw.permutation(self.replay)[: len(labels)]), work)
            model = model._replace(trunk=trunk, posts=self._encode(trunk, work))

        shown = np.tile(labels, np.clip(round(_SHOWINGS / len(self.labels)), *_PASSES))
        replayed = len(shown) * len(self._rehearsal) // max(len(self.replay), 1)
        members = []
        for n, lesson in enumerate(self.lessons):
            course = np.append(shown, np.resize(draw.permutation(self._rehearsal), replayed))
            member = self._member(model.trunk, model.members[n % len(model.members)])
            if len(course := course[lesson.learns[course]]):
                checkpoint = work / f"member{n + 1}.pt"
                member.fit(model.posts, self._answers, course, course[:0], self.recipe.seed + n, checkpoint)
            members.append(to_deltas(member.own_weights(), self._backbone.weights))

        model = model._replace(members=members, vectors=self._vectors(model.trunk, members, model.posts))
        taught = np.array([n for n in (*labels, *self._rehearsal) if self._examples[n].settles_hate])
        features = model.stack.words.features(*model.stack_inputs(taught))
        return model._replace(stack=adapt_meta_learner(model.stack, features, self.hate[taught]))

    def opinions(self, model: Model, posts: Array) -> tuple[Array, Array]:
        """The members' mean and the stack's probability."""
        members = (self._member(model.trunk, own) for own in model.members)
        mean = np.mean([member.predict(model.posts, posts) for member in members], 0)
        return mean[:, : len(LABELS)], model.stack.predict(*model.stack_inputs(posts))

    def _vectors(self, trunk: Weights, members: list[Weights], posts: Encoded) -> Array:
        return np.asarray(np.mean([self._member(trunk, own).vectors(posts) for own in members], 0))

    def _tune_trunk(self, posts: Array, work: Path) -> Weights:
        start = from_deltas(self.origin.trunk | self.origin.members[0], self._backbone.weights, 1)
        examples = [self._examples[n] for n in posts.tolist()]
        tuner = TrunkTuner(
            self._backbone, self._windower, self.recipe, self._attributes, self._device, moves_members=False
        )
        tuned = tuner.tune(start, examples, work / "trunk.pt")
        return trunk_deltas(tuned, self._backbone, self.recipe)

    def _encode(self, trunk: Weights, work: Path) -> Encoded:
        backbone = self._backbone
        network = PackedNetwork(backbone.architecture, from_deltas(trunk, backbone.weights, 1), self._device)
        texts = [example.text for example in self._examples]
        return Encoded(network, self._windower, texts, work / "posts.npy")

    def _member(self, trunk: Weights, own: Weights) -> Member:
        weights = from_deltas(trunk | own, self._backbone.weights, 1)
        return Member(self._backbone.architecture, weights, self.recipe, self._device)


def origin_arrays(origin: Model) -> Weights:
    """The bundle's part `origin`."""
    members = {name: np.stack([member[name] for member in origin.members]) for name in origin.members[0]}
    return members | {"meta": origin.stack.meta}


def _origin(parent: Bundle, current: Model) -> Model:
    if not parent.has("origin"):
        return current
    arrays = parent.arrays("origin")
    stack = replace(current.stack, meta=arrays.pop("meta"))
    members = [dict(zip(arrays, own, strict=True)) for own in zip(*arrays.values(), strict=True)]
    return current._replace(members=members, stack=stack)
