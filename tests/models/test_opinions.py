from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.fusion import Fusion
from hatesift_models.labels import ATTRIBUTES
from hatesift_models.opinions import Opinions, probabilities

MANIFEST = SimpleNamespace(
    fusion=Fusion(ensemble=1, stacked=0, bias=0, language_biases={"de": -1}), attributes=dict.fromkeys(ATTRIBUTES, 0.5)
)


def random_opinions(seed, windows):
    draw = np.random.default_rng(seed)
    members = probabilities(draw.normal(0, 4, (windows, 1, 3 + len(ATTRIBUTES))))
    return Opinions.of(members, draw.random(windows), ["en"] * windows, MANIFEST)


@given(st.integers(0, 1000))
def test_attributes_agree_with_the_scores_of_every_pooled_post(seed):
    posts = np.arange(12) // 3
    windows = random_opinions(seed, len(posts))
    worst = windows.scores[:, 0].reshape(4, 3).argmax(1) + np.arange(0, 12, 3)
    pooled = windows.pooled(posts, worst)
    attributes = dict(zip(ATTRIBUTES, pooled.attributes.T, strict=True))
    hate, offensive, normal = pooled.scores.T

    assert pooled.scores.sum(1) == pytest.approx(1)
    assert (pooled.scores >= 0).all()
    assert (pooled.attributes.max(1) <= attributes["toxicity"] + 0.1 + 1e-9).all()
    assert (hate <= attributes["toxicity"]).all()
    is_abuse = np.maximum(attributes["threat"], attributes["insult"]) >= 0.5
    assert ((hate >= 0.5) | (offensive >= normal))[is_abuse].all()


def test_a_window_with_more_hate_hides_no_abuse_in_another():
    scores = np.array([[0.01, 0.98, 0.01], [0.2, 0.03, 0.77]])
    windows = Opinions(scores, scores, scores[:, 0], scores[:, :1], np.array([[0.99], [0.23]]))
    pooled = windows.pooled(np.array([0, 0]), np.array([1]))
    assert pooled.scores[0] == pytest.approx([0.2, 0.79, 0.01])
    assert pooled.attributes[0] == pytest.approx([0.99])


def test_a_language_has_its_own_bias():
    even = np.array([[0.5, 0.25, 0.25]] * 2)
    assert MANIFEST.fusion(even, even[:, 0], ["en", "de"])[:, 0] == pytest.approx([0.5, 1 / (1 + np.e)])
