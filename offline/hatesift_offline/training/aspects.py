"""Which posts each member learns from, by the methods of Kucukkaya and Toraman."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

from hatesift_models.arrays import Array, Weights
from hatesift_models.errors import HatesiftError
from hatesift_offline.data.examples import Example
from hatesift_offline.data.topics import topics_of
from hatesift_offline.recipe import MemberTuning, Recipe

_VALIDATION_SHARE = 0.2
_GMM_DIMENSIONS = 32
_GMM_SAMPLE = 20_000
_THEME_SAMPLE = 2000
_MOSTLY = 0.6
_OFTEN = 0.25
# A new aspect holds at least this share of the new posts, and this many times its share of the old.
_NEW_SHARE = 0.1
_NEW_LIFT = 4

log = logging.getLogger(__name__)


class Lesson(NamedTuple):
    """A member learns from the posts that `learns` marks, and is validated on the rest."""

    name: str
    learns: Array
    aspect: Array  # the posts that it is named after: those that it learns from, or else the rest


def find_aspects(examples: Sequence[Example], vectors: Array, members: MemberTuning, seed: int) -> dict[str, Array]:
    """Each aspect's name and its posts, as a mask. Topics and random draws may overlap."""
    count = members.count
    size = len(examples)
    draw = np.random.default_rng(seed)
    if count > size:
        raise HatesiftError(f"{count} members cannot be made from {size} posts.")
    match members.method:
        case "single" | "random":
            draws = range(1 if members.method == "single" else count)
            return {f"draw {n + 1}": draw.permutation(size) < _VALIDATION_SHARE * size for n in draws}
        case "topic":
            topics = [topics_of(example) for example in examples]
            return {name: np.array([name in own for own in topics]) for name in sorted(set().union(*topics))}
        case "fold":
            folds = StratifiedKFold(count, shuffle=True, random_state=seed).split(vectors, [e.label for e in examples])
            return {f"fold {n + 1}": np.isin(np.arange(size), held) for n, (_, held) in enumerate(folds)}
        case "influential":
            followers, following = follower_logs(examples).T
            ranks = np.argsort(followers - following, kind="stable").argsort()
            return {f"influence {n + 1}": ranks * count // size == n for n in range(count)}
        case "gmm":
            clusters = _gmm_clusters(vectors, count, seed)
            return {f"cluster {n + 1}{_theme(examples, clusters == n)}": clusters == n for n in range(count)}


def plan_lessons(examples: Sequence[Example], vectors: Array, members: MemberTuning, seed: int) -> list[Lesson]:
    """A Combination member learns from all but one aspect; a plain one from that aspect alone.

    An aspect that leaves its member nothing to tell apart, or nothing to be validated on, gets no member.
    """
    leave_out = members.combination or members.method in ("single", "random", "fold")
    labels = np.array([example.kind for example in examples])
    lessons = []
    for name, inside in find_aspects(examples, vectors, members, seed).items():
        lesson = Lesson(f"all but {name}", ~inside, inside) if leave_out else Lesson(name, inside, inside)
        if len(set(labels[lesson.learns])) < 2 or lesson.learns.all():
            log.warning("No member for %r: it is empty, has one class or is all of the data", lesson.name)
        else:
            lessons.append(lesson)
    if len(lessons) < (1 if members.method == "single" else 2):
        raise HatesiftError(
            f"The {members.method} method finds fewer than two aspects with two classes each. "
            "Set members.combination = true, or choose another method."
        )
    return lessons


def replan_lessons(examples: Sequence[Example], vectors: Array, is_new: Array, recipe: Recipe) -> list[Lesson]:
    """A mixture has one member more than its recipe says, for as long as the new posts form a cluster of their own."""
    members = recipe.members
    if members.method == "gmm" and not is_new.all():
        lessons = plan_lessons(examples, vectors, members.model_copy(update={"count": members.count + 1}), recipe.seed)
        shares = ((lesson.aspect[is_new].mean(), lesson.aspect[~is_new].mean()) for lesson in lessons)
        if any(new >= max(_NEW_SHARE, _NEW_LIFT * old) for new, old in shares):
            return lessons
    return plan_lessons(examples, vectors, members, recipe.seed)


def aspect_centres(lessons: Sequence[Lesson], vectors: Array) -> Weights:
    """The bundle's part `aspects`, by which drift tells which aspect grew."""
    return {"centres": np.stack([vectors[lesson.aspect].mean(0) for lesson in lessons])}


def follower_logs(examples: Sequence[Example]) -> Array:
    """[posts, (followers, following)]. One is added to each count, since either can be zero."""
    counts = [(example.followers, example.following) for example in examples]
    unknown = sum(None in pair for pair in counts)
    if unknown:
        raise HatesiftError(f"Influence needs the columns followers and following, which {unknown:,} posts lack.")
    return np.log1p(np.array(counts, np.float64))


def _theme(examples: Sequence[Example], inside: Array) -> str:
    """A cluster's main label and topics. Its own words could be slurs, or private."""
    posts = [examples[n] for n in np.flatnonzero(inside)[:_THEME_SAMPLE].tolist()]
    labels = Counter("not hate" if post.label in ("normal", "not_hate") else post.label for post in posts)
    topics = Counter(topic for post in posts for topic in topics_of(post))
    themes = [f"mostly {label}" for label, count in labels.items() if count > _MOSTLY * len(posts)]
    themes += [topic for topic, count in topics.most_common(2) if count > _OFTEN * len(posts)]
    return f" ({', '.join(themes)})" if themes else ""


def _gmm_clusters(vectors: Array, count: int, seed: int) -> Array:
    """Each post's most probable component. Full covariances are affordable only after PCA."""
    sample = vectors[np.random.default_rng(seed).permutation(len(vectors))[:_GMM_SAMPLE]].astype(np.float64)
    model = make_pipeline(
        PCA(min(_GMM_DIMENSIONS, *sample.shape), random_state=seed),
        GaussianMixture(count, tol=0.01, reg_covar=0.001, max_iter=150, random_state=seed),
    )
    return np.asarray(model.fit(sample).predict(vectors))
