"""One fit of members and stack on some of the labels. Cross-validation and the candidate run the same."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array, Weights
from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.fusion import Fusion
from hatesift_models.labels import ABUSE, LABELS
from hatesift_models.network.backbone import Backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import from_deltas, to_deltas
from hatesift_models.opinions import Opinions
from hatesift_models.stack import Stack
from hatesift_models.text.language import language_among
from hatesift_offline.data.carried import EVERYDAY, Carried
from hatesift_offline.data.examples import Example
from hatesift_offline.questions import answer_of
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.answers import Answers
from hatesift_offline.training.aspects import replan_lessons
from hatesift_offline.training.ensemble import member_deltas, trunk_deltas
from hatesift_offline.training.features import Encoded
from hatesift_offline.training.members import Member, shared_layers
from hatesift_offline.training.stacking import adapt_meta_learner
from hatesift_offline.training.trunk import TrunkTuner

_TUNING = {
    "members": {"epochs": 1, "batch_size": 32, "learning_rate": 5e-4, "weighted_loss": False, "dropout": 0},
    "trunk": {"epochs": 2, "batch_size": 32, "learning_rate": 5e-5, "weighted_loss": False, "dropout": 0},
}
_SHOWINGS = 5000  # A member sees about this many labels, as far as the limits on passes over them allow.
_FEWEST_PASSES = 2
_MOST_PASSES = 15
# A feed's labels look like everyday posts but are far more often hate, so the old everyday posts must weigh more.
_EVERYDAY_REPEATS = 5
_IMPLIED_TOXICITY = 0.85  # The least for a post whose label says that it is toxic.


class Model(NamedTuple):
    """Weights are deltas on the backbone. `posts` went through this trunk."""

    trunk: Weights
    members: list[Weights]
    stack: Stack
    posts: Encoded
    vectors: Array

    def stack_inputs(self, posts: Array) -> tuple[list[str], Array]:
        return [self.posts.texts[n] for n in posts.tolist()], self.vectors[posts]


class Votes(NamedTuple):
    """What members and stack say about some posts, before any fusion."""

    members: Array  # probabilities, [posts, members, outputs]
    stacked: Array
    languages: Array

    @classmethod
    def joined(cls, parts: Sequence["Votes"]) -> "Votes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def mean(self) -> Array:
        """[posts, labels]"""
        return np.asarray(self.members[..., : len(LABELS)].mean(1))

    def take(self, rows: Array) -> "Votes":
        return Votes(*(array[rows] for array in self))

    def opinions(self, manifest: Manifest) -> Opinions:
        return Opinions.of(self.members, self.stacked, self.languages.tolist(), manifest)


class Refitter:
    """Posts go by their index: the labels come first, then the replay share, then the calibration share.

    Every fit starts from the origin: the members and meta-learner as they were before any refresh. A series of
    refreshes thus cannot creep away from the old skills, and a label that was withdrawn leaves no trace in them.
    """

    def __init__(self, parent: Bundle, old: Carried, labels: Sequence[Example], device: str, work: Path) -> None:
        self._examples = [*labels, *old.replay, *old.calibration]
        taught_count = len(labels) + len(old.replay)
        self.labels = np.arange(len(labels))
        self.replay = np.arange(len(labels), taught_count)
        self.calibration = np.arange(taught_count, len(self._examples))
        repeats = [_EVERYDAY_REPEATS if example.group == EVERYDAY else 1 for example in old.replay]
        self._rehearsal = self.replay.repeat(np.array(repeats, int))
        self._hate = np.array([example.is_hate for example in self._examples])
        self._settles_hate = np.array([example.settles_hate for example in self._examples])
        self._backbone = Backbone.of(parent)
        self._device = device
        self._work = work
        self._attributes = list(parent.manifest.attributes)
        self._languages = parent.manifest.languages
        self._windower = parent.manifest.reading.windower(self._backbone.tokenizer, parent.manifest.window)

        # Labels come without follower counts, so the aspects cannot be by influence.
        method = "gmm" if parent.manifest.aspect_method == "influential" else parent.manifest.aspect_method
        self.recipe = Recipe.of(parent.manifest.recipe, _TUNING, {"members": {"method": method}})
        architecture = self._backbone.architecture
        self._shares_trunk = shared_layers(self.recipe, architecture) == architecture.trunk_layers

        trunk = parent.arrays("trunk")
        members = member_deltas(parent)
        stack = Stack.from_arrays(parent.arrays("stack"))
        posts = self._encode(trunk, work)
        self.current = Model(trunk, members, stack, posts, self._vectors(trunk, members, posts))
        self.origin = _origin(parent, self.current)

        taught = self._examples[:taught_count]
        vectors = posts.vectors[:taught_count]
        is_label = np.arange(taught_count) < len(labels)
        try:
            self.lessons = replan_lessons(taught, vectors, is_label, self.recipe)
        except HatesiftError:  # Each cluster or topic has one kind of post, or these posts name no topics.
            self.recipe = Recipe.of(self.recipe.model_dump(), {"members": {"method": "random"}})
            self.lessons = replan_lessons(taught, vectors, is_label, self.recipe)
        self._taught = self._with_all_attributes(np.arange(taught_count))
        self._biases = np.where(is_label, self._fusion_biases(parent.manifest.fusion, taught), 0)
        self._answers = Answers(self._taught, self._attributes, biases=self._biases)

    def fit(self, labels: Array, full: bool) -> Model:
        work = Path(tempfile.mkdtemp(dir=self._work))
        draw = np.random.default_rng(self.recipe.seed)
        model = self.origin
        if full and self.recipe.shared_layers != 0:
            as_many_old = draw.permutation(self.replay)[: len(labels)]
            trunk = self._tune_trunk(np.append(labels, as_many_old), work)
            model = model._replace(trunk=trunk, posts=self._encode(trunk, work))

        passes = np.clip(round(_SHOWINGS / len(self.labels)), _FEWEST_PASSES, _MOST_PASSES)
        shown = np.tile(labels, passes)
        replayed = len(shown) * len(self._rehearsal) // max(len(self.replay), 1)
        members = []
        for n, lesson in enumerate(self.lessons):
            course = np.append(shown, np.resize(draw.permutation(self._rehearsal), replayed))
            course = course[lesson.learns[course]]
            member = self._member(model.trunk, model.members[n % len(model.members)])
            if len(course):
                checkpoint = work / f"member{n + 1}.pt"
                no_validation = course[:0]
                member.fit(model.posts, self._answers, course, no_validation, self.recipe.seed + n, checkpoint)
            members.append(to_deltas(member.own_weights(), self._backbone.weights))

        model = model._replace(members=members, vectors=self._vectors(model.trunk, members, model.posts))
        if not self._settles_hate[labels].any():
            return model
        taught = np.append(labels, self._rehearsal)
        taught = taught[self._settles_hate[taught]]
        distinct, copies = np.unique(taught, return_inverse=True)
        features = model.stack.words.features(*model.stack_inputs(distinct))[copies]
        stack = adapt_meta_learner(model.stack, features, self._hate[taught], self._biases[taught])
        return model._replace(stack=stack)

    def votes(self, model: Model, posts: Array) -> Votes:
        texts, vectors = model.stack_inputs(posts)
        languages = np.array([language_among(text, self._languages) for text in texts])
        return Votes(self._predict(model, posts), model.stack.predict(texts, vectors), languages)

    def _fusion_biases(self, fusion: Fusion, examples: Sequence[Example]) -> Array:
        """How far a feed has lowered the scale since the old examples were learnt. New labels are meant on that scale.

        Learnt without the bias, a new kind of hate would be ranked well and still stay below the threshold.
        """
        languages = (language_among(example.text, self._languages) for example in examples)
        return np.array([min(fusion.bias + fusion.language_biases.get(language, 0), 0) for language in languages])

    def _predict(self, model: Model, posts: Array) -> Array:
        return np.stack([self._member(model.trunk, own).predict(model.posts, posts) for own in model.members], 1)

    def _with_all_attributes(self, posts: Array) -> list[Example]:
        """All heads read the same layer, so one that is taught nothing drifts. The origin's opinion holds it still."""
        examples = [self._examples[n] for n in posts.tolist()]
        if not self._attributes:
            return examples
        opinions = self._predict(self.origin, posts).mean(1)[:, len(LABELS) :].tolist()
        guesses = (dict(zip(self._attributes, row, strict=True)) for row in opinions)
        return list(map(completed, examples, guesses))

    def _vectors(self, trunk: Weights, members: list[Weights], posts: Encoded) -> Array:
        if self._shares_trunk:
            return posts.vectors
        return np.asarray(np.mean([self._member(trunk, own).vectors(posts) for own in members], 0))

    def _tune_trunk(self, posts: Array, work: Path) -> Weights:
        start = from_deltas(self.origin.trunk | self.origin.members[0], self._backbone.weights, 1)
        examples = [self._taught[n] for n in posts.tolist()]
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
        """A member that owns only the last layer reads the trunk's output from disk, and needs none of its weights."""
        weights = from_deltas(own if self._shares_trunk else trunk | own, self._backbone.weights, 1)
        return Member(self._backbone.architecture, weights, self.recipe, self._device)


def completed(example: Example, guesses: Mapping[str, float]) -> Example:
    """With the guesses for the attributes that it does not rate, as far as they agree with what it says."""
    guesses = dict(guesses)
    is_toxic = answer_of(example, "toxicity")
    if is_toxic is False:
        ceiling = example.attributes.get("toxicity", 0)
        guesses |= {name: min(guesses[name], ceiling) for name in ("toxicity", *ABUSE) if name in guesses}
    elif "toxicity" in guesses:
        implied = _IMPLIED_TOXICITY if is_toxic else 0
        guesses["toxicity"] = max(guesses["toxicity"], implied, *example.attributes.values())
    return example._replace(attributes={**guesses, **example.attributes})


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
