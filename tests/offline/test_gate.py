import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from hatesift_models.fusion import Fusion, sigmoid
from hatesift_offline.data.carried import EVERYDAY
from hatesift_offline.data.examples import Example
from hatesift_offline.refresh.gate import check_new_labels, check_old_skills, explain
from hatesift_offline.training.calibration import match_flags

OLD = [
    *[Example("", "hate")] * 800,
    *[Example("", "offensive")] * 400,
    *[Example("", "normal")] * 400,
    *[Example("", "not_hate", group="zorbs")] * 150,
    *[Example("", "not_hate", group=EVERYDAY)] * 1000,
]
RIGHT = [example.label.replace("not_hate", "normal") for example in OLD]


def failures(checks):
    return [check.name for check in checks if not check.passed]


def model(draw, hate, skill, bias=0):
    return sigmoid(skill * (2 * hate - 1) + bias + draw.normal(size=len(hate)))


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0.1, 0.4, 0.5, 0.9])), max_size=30))
def test_the_figures_are_scikit_learns(rows):
    hate, scores = map(np.array, zip(*rows, (True, 0.6), (False, 0.3), strict=True))
    f1, auc, chance = check_new_labels(hate, scores, scores, 0.5)
    assert f1.candidate == pytest.approx(f1_score(hate, scores >= 0.5, average="macro"), abs=1e-4)
    assert (auc.candidate, chance.current) == pytest.approx((roc_auc_score(hate, scores), 0.5), abs=1e-4)
    assert not f1.passed, "a model is not better than itself"


def test_a_better_candidate_passes_and_an_equal_one_seldom_does():
    draw = np.random.default_rng(0)
    hate = draw.random(300) < 0.3

    def passes(skill):
        return not failures(check_new_labels(hate, model(draw, hate, 0.4), model(draw, hate, skill), 0.5))

    assert all(passes(1.2) for _ in range(10))
    assert sum(passes(0.4) for _ in range(40)) <= 4


def test_flagging_the_right_share_at_random_is_no_gain():
    draw = np.random.default_rng(0)
    hate = draw.random(1000) < 0.5
    checks = check_new_labels(hate, model(draw, hate, 0, bias=-3), model(draw, hate, 0), 0.5)
    assert failures(checks) == ["AUC on new labels, against chance"]


@pytest.mark.parametrize(
    ("start", "count", "served", "failed"),
    [
        (0, 15, "normal", []),
        (0, 40, "normal", ["accuracy on old examples", "hate found in old examples"]),
        (800, 40, "normal", ["offensive told from normal"]),
        (1600, 6, "hate", []),
        (1600, 12, "hate", ["false alarms on zorbs"]),
        (1750, 3, "hate", []),
        (1750, 6, "hate", ["false alarms on everyday posts"]),
    ],
)
def test_each_old_skill_may_suffer_by_chance_but_no_more(start, count, served, failed):
    worse = [*RIGHT[:start], *[served] * count, *RIGHT[start + count :]]
    assert failures(check_old_skills(OLD, RIGHT, worse)) == failed
    assert failures(check_old_skills(OLD, worse, RIGHT)) == []


def test_the_reason_names_the_check_that_failed():
    checks = check_old_skills(OLD, RIGHT, [*RIGHT[:1600], *["hate"] * 15, *RIGHT[1615:]])
    assert "false alarms on zorbs went from 0.000 to 0.100, and may worsen by 0.077" in explain(checks)


def test_a_shifted_scale_is_moved_back_on_old_posts():
    earlier = sigmoid(odds := np.random.default_rng(0).normal(-1, 2, 2000))
    loud = sigmoid(odds + 1.5)
    ensemble = np.column_stack([loud, 1 - loud, 0 * loud])
    matched = match_flags(Fusion(ensemble=0.5, stacked=0.5, bias=0), ensemble, loud, earlier, 0.5)
    assert matched.bias == pytest.approx(-1.5, abs=0.01)
