"""The trunk is tuned in rounds. Each starts where the last one ended, with a rise and fall of its own in the rate."""

from collections.abc import Sequence
from typing import NamedTuple

from hatesift_offline.data.examples import Example
from hatesift_offline.recipe import Recipe
from hatesift_offline.starter.mix import WRITTEN

_MENDS = "mend"  # starts the topic of examples that were written against kinds of error on development data
# The sets on which the development data shows the most left to learn.
_HARD_SETS = ("dynahate", "hatemoji_build", "edos", "guest_misogyny", "gahd", "jigsaw_multi")


class Round(NamedTuple):
    """The first four multiply the examples' weights."""

    hard_sets: float
    other_sets: float
    written: float
    mends: float
    learning_rate: float

    def examples(self, every: Sequence[Example]) -> list[Example]:
        weighted = (example._replace(weight=example.weight * self._factor(example)) for example in every)
        return [example for example in weighted if example.weight or example.split != "train"]

    def recipe(self, base: Recipe) -> Recipe:
        trunk = {"epochs": 1, "learning_rate": self.learning_rate}
        return Recipe.of(base.model_dump(), {"seed": ROUNDS.index(self), "trunk": trunk})

    def _factor(self, example: Example) -> float:
        if example.source != WRITTEN:
            return self.hard_sets if example.source in _HARD_SETS else self.other_sets
        return self.mends if (example.functionality or "").startswith(_MENDS) else self.written


ROUNDS = (
    Round(hard_sets=0.9, other_sets=0.9, written=0.85, mends=1, learning_rate=1.5e-4),
    Round(hard_sets=1, other_sets=0.3, written=0.45, mends=0.5, learning_rate=1.4e-4),
    Round(hard_sets=0.8, other_sets=0.25, written=0.35, mends=1.1, learning_rate=1.1e-4),
)
