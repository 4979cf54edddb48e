"""A score as independent probabilities, which is how Perspective and Detoxify give theirs."""

from hatesift_models.bundle import Manifest
from hatesift_models.scorer import Score


def probability_names(manifest: Manifest) -> set[str]:
    return {"hate", "toxicity", *manifest.attributes}


def probabilities(score: Score) -> dict[str, float]:
    """For a model with no toxicity of its own, that is the chance of hate or offence. An unscored text has none."""
    if score.scores is None:
        return {}
    hate = score.scores["hate"]
    toxicity = min(round(hate + score.scores["offensive"], 6), 1.0)
    return {"hate": hate, "toxicity": toxicity} | (score.attributes or {})
