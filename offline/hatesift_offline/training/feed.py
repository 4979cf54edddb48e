"""Sets a trained model's scale on everyday posts, where hate is far rarer than in any labelled set."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.bundle import Manifest
from hatesift_models.fusion import log_odds, sigmoid
from hatesift_models.labels import ABUSE
from hatesift_models.scorer import Score
from hatesift_offline.recipe import EverydayLimits

_LEAST_POSTS = 500  # for a language to get a bias of its own
_MOST_OFFENSIVE_SHIFT = 1.5


def fit_to_feed(manifest: Manifest, everyday: Sequence[Score], limits: EverydayLimits) -> Manifest:
    """`everyday` are the manifest's own scores. They only ever fall, and thresholds only rise.

    The first language that has enough posts sets the thresholds. The model knows it best and raises the most false
    alarms in it, so a language with too few posts takes its bias from all the others together, if there are any.
    """
    by_language = defaultdict(list)
    for score in everyday:
        if score.scores:
            by_language[score.language].append(score)
    if not by_language:
        return manifest
    measured = [language for language in manifest.languages if len(by_language[language]) >= _LEAST_POSTS]
    main = by_language[measured[0]] if measured else [score for score in everyday if score.scores]

    shift = _shift(_margins(main), limits.hate)
    others = [score for language in measured[1:] for score in by_language[language]]
    language_biases = {}
    for language in manifest.languages:
        posts = by_language[language] if language in measured else others
        if posts and posts is not main:
            language_biases[language] = round(_shift(_margins(posts), limits.hate_in_other_languages) - shift, 3)
    fusion = manifest.fusion.model_copy(
        update={
            "bias": manifest.fusion.bias + shift,
            "language_biases": language_biases,
            "offensive_bias": _offensive_shift(main, limits.not_normal),
        }
    )

    hate = sigmoid(_margins(main) + shift)
    earlier = manifest.thresholds
    shifted_review = float(sigmoid(log_odds(np.array(earlier.review)) + shift))
    review = min(_raised(shifted_review, hate, limits.review), earlier.review)
    unflagged_spreads = np.array([score.spread for score in main]) * (hate < review)
    thresholds = earlier.model_copy(
        update={
            "review": review,
            "alert": _raised(earlier.alert, hate, limits.alert),
            "disagreement": _raised(earlier.disagreement, unflagged_spreads, limits.disagreement),
        }
    )
    attributes = dict(manifest.attributes)
    if "threat" in attributes:
        attributes["threat"] = _raised(attributes["threat"], _attribute(main, "threat"), limits.threat)
    return manifest.model_copy(update={"fusion": fusion, "thresholds": thresholds, "attributes": attributes})


def _margins(scores: Sequence[Score]) -> Array:
    return log_odds(np.array([score.scores["hate"] for score in scores if score.scores]))


def _attribute(scores: Sequence[Score], name: str) -> Array:
    return np.array([(score.attributes or {}).get(name, 0) for score in scores])


def _shift(margins: Array, share: float) -> float:
    """What to add to these log-odds so that at most that share of them is positive."""
    return min(-float(np.quantile(margins, 1 - share)), 0)


def _raised(threshold: float, values: Array, share: float) -> float:
    return round(max(threshold, float(np.quantile(values, 1 - share))), 3)


def _offensive_shift(scores: Sequence[Score], share: float) -> float:
    """An insult or a threat is offensive whatever the bias, so it is plain swearing that gives way."""
    odds = [(score.scores["offensive"], score.scores["normal"]) for score in scores if score.scores]
    offensive, normal = log_odds(np.array(odds)).T
    is_abuse = np.max([_attribute(scores, name) for name in ABUSE], 0) >= 0.5
    margins = np.where(is_abuse, _MOST_OFFENSIVE_SHIFT, (offensive - normal) / 2)
    return round(max(_shift(margins, share), -_MOST_OFFENSIVE_SHIFT), 3)
