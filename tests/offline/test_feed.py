import numpy as np
import pytest

from hatesift_models.fusion import log_odds, sigmoid
from hatesift_offline.recipe import EverydayLimits
from hatesift_offline.training.feed import fit_to_feed
from tests.scores import full_manifest, rich_score


def feed(language, highest):
    return [rich_score(hate)._replace(language=language) for hate in np.linspace(0.01, highest, 1000)]


def test_each_language_is_scaled_by_its_own_posts_or_else_by_the_further_languages():
    before = full_manifest()
    after = fit_to_feed(before, feed("en", 0.9) + feed("de", 0.6), EverydayLimits())
    shift = after.fusion.bias - before.fusion.bias
    biases = after.fusion.language_biases

    for highest, bias in ((0.9, 0), (0.6, biases["de"])):
        scaled = sigmoid(log_odds(np.linspace(0.01, highest, 1000)) + shift + bias)
        assert (scaled >= 0.5).mean() == pytest.approx(0.005, abs=0.001)
    assert biases == {"de": biases["de"], "es": biases["de"]}


def test_a_feed_in_one_language_scales_all_alike():
    assert fit_to_feed(full_manifest(), feed("en", 0.9), EverydayLimits()).fusion.language_biases == {}
