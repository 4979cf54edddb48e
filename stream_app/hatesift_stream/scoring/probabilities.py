"""A score as independent probabilities, which is how Perspective and Detoxify give theirs."""

from hatesift_models.bundle import Manifest
from hatesift_models.scorer import Score

_NOTABLE = 0.3


def probability_names(manifest: Manifest) -> set[str]:
    return {"hate", "toxicity", *manifest.attributes}


def probabilities(score: Score) -> dict[str, float]:
    """For a model with no toxicity of its own, that is the chance of hate or offence. An unscored text has none."""
    if score.scores is None:
        return {}
    hate = score.scores["hate"]
    toxicity = min(round(hate + score.scores["offensive"], 6), 1.0)
    return {"hate": hate, "toxicity": toxicity} | (score.attributes or {})


def is_rough(score: Score) -> bool:
    """Whether the screen gave a probability that a program's own threshold may turn on.

    The screen knows that such a post is offensive, but not whether its toxicity is 0.9 or 0.99.
    """
    return score.stage == "screen" and max(probabilities(score).values()) >= _NOTABLE
