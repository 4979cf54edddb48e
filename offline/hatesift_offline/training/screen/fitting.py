"""A screen for a finished model: first from the data's own labels, and then from what the model says."""

import logging
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from sklearn.linear_model import Ridge

from hatesift_models.arrays import Array, Weights
from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.forecast import ALERTING, EVEN, LEVELS, Forecast, score_names
from hatesift_models.fusion import log_odds, sigmoid
from hatesift_models.network.backbone import load_tuned
from hatesift_models.scorer import Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.data.variation import draw_epoch, vary
from hatesift_offline.questions import abusive, answer_of
from hatesift_offline.recipe import Recipe, ScreenTuning, Tuning
from hatesift_offline.training.screen.network import ScreenNetwork, fresh_weights
from hatesift_offline.training.screen.teacher import Taught, teach
from hatesift_offline.training.screen.tolerances import Losses

_SHARPNESS = 3  # A score near a level teaches that it might as well have fallen on the other side.
_SIDE_SCORE = 0.2  # the importance of an attribute that no default decision turns on
# Later stages have fewer posts, and go at these shares of the first one's rate so as not to forget it.
_IMITATION_RATE = 0.5
_REFIT_RATE = 0.2
_IMITATION_PASSES = 2  # for each epoch, since the full model's answers cost more to get than to learn
_NOT_LEARNT = ("vector.weight", "vector.bias", "tolerances")

log = logging.getLogger(__name__)


def can_have_screen(development: Sequence[Example], tuning: ScreenTuning) -> bool:
    """It takes enough abusive posts to show that so small a share of them is lost."""
    return tuning.epochs > 0 and len(abusive(development)) * tuning.lost_share >= 1


def fit_screen(
    scorer: Scorer, training: Sequence[Example], development: Sequence[Example], recipe: Recipe, work: Path
) -> Weights:
    """The bundle's part `screen`."""
    manifest = scorer.manifest
    tuning = recipe.screen
    words = _word_embeddings(scorer.bundle)
    network = ScreenNetwork(words, fresh_weights(words.shape[1], tuning.width, len(score_names(manifest)), recipe.seed))
    random = Random(recipe.seed)

    # Labels cost nothing, so the screen sees far more of the data than the trunk had time for.
    log.info("The screen learns from the labels")
    labelled = vary(draw_epoch([each._replace(weight=each.weight**0.5) for each in training], recipe.seed), random)
    windows = [windows[0].ids for windows in scorer.windows([example.text for example in labelled])]
    targets = _label_targets(labelled, manifest)
    network.fit(windows, targets, _importance(manifest), tuning, recipe.seed, work / "screen-labels.pt")

    log.info("The screen learns from the full model")
    epoch = draw_epoch(training, recipe.seed)
    sample = vary(random.sample(epoch, min(tuning.sample, len(epoch))), random)
    taught = teach(scorer, [example.text for example in sample])
    longer = tuning.model_copy(update={"epochs": _IMITATION_PASSES * tuning.epochs})
    _imitate(network, taught, manifest, _slower(longer, _IMITATION_RATE), work / "screen.pt")

    tolerances = _losses(network, scorer, development, tuning).tolerances()
    return network.weights() | _fit_vectors(words, taught) | {"tolerances": tolerances}


def refit_screen(
    first: Weights, scorer: Scorer, texts: Sequence[str], checks: Sequence[Example], tuning: ScreenTuning, work: Path
) -> Weights:
    """A trained screen, once it has learnt what a refreshed model says about the `texts`.

    No tolerance rises, and each falls as far as it must for the abuse among the `checks` to get through.
    """
    manifest = scorer.manifest
    learnt = {name: weight for name, weight in first.items() if name not in _NOT_LEARNT}
    network = ScreenNetwork(_word_embeddings(scorer.bundle), learnt)
    _imitate(network, teach(scorer, texts), manifest, _slower(tuning, _REFIT_RATE), work / "screen.pt")
    tolerances = first["tolerances"]
    if abusive(checks):
        losses = _losses(network, scorer, checks, tuning)
        tolerances = np.minimum(tolerances, [losses.tolerance(language) for language in manifest.languages])
    return first | network.weights() | {"tolerances": tolerances}


def _slower(tuning: ScreenTuning, factor: float) -> ScreenTuning:
    return tuning.model_copy(update={"learning_rate": tuning.learning_rate * factor})


def _imitate(network: ScreenNetwork, taught: Taught, manifest: Manifest, tuning: Tuning, checkpoint: Path) -> None:
    targets = sigmoid(_SHARPNESS * (log_odds(taught.scores)[..., None] - log_odds(LEVELS)))
    network.fit(taught.ids, targets, _importance(manifest), tuning, 0, checkpoint)


def _losses(network: ScreenNetwork, scorer: Scorer, examples: Sequence[Example], tuning: ScreenTuning) -> Losses:
    abuse = teach(scorer, [example.text for example in abusive(examples)])
    return Losses(Forecast.of(network.predict(abuse.ids), scorer.manifest), abuse, tuning.lost_share)


def _label_targets(examples: Sequence[Example], manifest: Manifest) -> Array:
    """A label tells only on which side of the middle level a score belongs."""
    questions = ["hate", "toxicity", *manifest.attributes]
    answers = [[each.attributes.get(name, answer_of(each, name)) for name in questions] for each in examples]
    targets = np.full((len(examples), len(questions), len(LEVELS)), np.nan, np.float16)
    targets[..., LEVELS.tolist().index(EVEN)] = np.array(answers, float)
    return targets


def _importance(manifest: Manifest) -> list[float]:
    deciding = (*ALERTING, "offensive", "toxicity")
    return [1.0 if name in deciding else _SIDE_SCORE for name in score_names(manifest)]


def _fit_vectors(words: Array, taught: Taught) -> Weights:
    """A linear estimate of the trunk's sentence vector, from the mean of a window's word embeddings."""
    means = np.stack([words[ids].mean(0) for ids in taught.ids])
    line = Ridge(alpha=means.var() * means.shape[1]).fit(means, taught.vectors)
    return {"vector.weight": line.coef_.astype(np.float16), "vector.bias": line.intercept_.astype(np.float16)}


def _word_embeddings(bundle: Bundle) -> Array:
    return load_tuned(bundle).branches[0]["embeddings.words"]
