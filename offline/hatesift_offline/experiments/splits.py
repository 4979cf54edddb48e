"""Stratified folds that keep the copies of a text, or an author's posts, on one side."""

from collections import Counter
from collections.abc import Sequence

from sklearn.model_selection import StratifiedGroupKFold

from hatesift_models.arrays import Array
from hatesift_models.errors import HatesiftError
from hatesift_models.text.normalise import normalise
from hatesift_offline.data.examples import Example, fingerprint
from hatesift_offline.experiments.plan import Experiment


def folds(examples: Sequence[Example], plan: Experiment, count: int) -> list[tuple[Array, Array]]:
    """Training and test indices."""
    labels = [example.label for example in examples]
    groups = [example.author if plan.by_author else fingerprint(normalise(example.text)) for example in examples]
    if None in groups:
        raise HatesiftError("A split by author needs an author column with a value in every row.")
    sizes = Counter(labels)
    if len(sizes) < 2 or min(*sizes.values(), len(set(groups))) < count:
        raise HatesiftError(f"{count} folds need two classes with {count} posts each, but the data has {dict(sizes)}.")
    return list(StratifiedGroupKFold(count, shuffle=True, random_state=plan.seed).split(labels, labels, groups))
