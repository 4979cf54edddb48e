import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from hatesift_models.fusion import Fusion, sigmoid
from hatesift_offline.data.carried import EVERYDAY
from hatesift_offline.data.examples import Example
from hatesift_offline.refresh.gate import (
    Gate,
    check_false_alarms,
    check_feed,
    check_new_labels,
    check_old_skills,
    explain,
)
from hatesift_offline.refresh.trial import Sheet, Trial
from hatesift_offline.training.calibration import match_flags

OLD = [
    *[Example("", "hate")] * 800,
    *[Example("", "offensive")] * 400,
    *[Example("", "normal")] * 400,
    *[Example("", "not_hate", group="zorbs")] * 150,
    *[Example("", "not_hate", group=EVERYDAY)] * 1000,
]
RIGHT = [example.label.replace("not_hate", "normal") for example in OLD]
HATE_ALONE = {"hate": 0.5}


def trial(examples, **pairs):
    """Each question has the current model's chances and the candidate's."""
    calm = np.zeros(len(examples), bool)
    return Trial(examples, *(Sheet({name: np.array(pair[n]) for name, pair in pairs.items()}, calm) for n in (0, 1)))


def labelled(hate):
    return [Example("", "hate" if is_hate else "not_hate") for is_hate in hate]


def on_new_labels(hate, current, candidate):
    return check_new_labels(trial(labelled(hate), hate=(current, candidate)), ["hate"], HATE_ALONE)


def on_old_examples(*served):
    sheets = (Sheet({"hate": 1.0 * (labels == "hate")}, labels == "offensive") for labels in map(np.array, served))
    both = Trial(OLD, *sheets)
    return check_old_skills(both, HATE_ALONE) + check_false_alarms(both, HATE_ALONE)


def feed(current, candidate):
    """From log-odds."""
    return trial([Example("", "unknown")] * len(current), hate=(sigmoid(current), sigmoid(candidate)))


def everyday_odds(draw, count=4000):
    """About 0.3% are above zero, and ever fewer the higher they go."""
    return draw.exponential(1.25, count) - 7.3


def failures(checks):
    return [check.name for check in checks if not check.passed]


def model(draw, hate, skill, bias=0):
    return sigmoid(skill * (2 * hate - 1) + bias + draw.normal(size=len(hate)))


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0.1, 0.4, 0.5, 0.9])), max_size=30))
def test_the_figures_are_scikit_learns(rows):
    hate, scores = map(np.array, zip(*rows, (True, 0.6), (False, 0.3), strict=True))
    f1, auc, chance = on_new_labels(hate, scores, scores)
    assert f1.candidate == pytest.approx(f1_score(hate, scores >= 0.5, average="macro"), abs=1e-4)
    assert (auc.candidate, chance.current) == pytest.approx((roc_auc_score(hate, scores), 0.5), abs=1e-4)
    assert not f1.passed, "a model is not better than itself"


def test_a_better_candidate_passes_and_an_equal_one_seldom_does():
    draw = np.random.default_rng(0)
    hate = draw.random(300) < 0.3

    def passes(skill):
        return not failures(on_new_labels(hate, model(draw, hate, 0.4), model(draw, hate, skill)))

    assert all(passes(1.2) for _ in range(10))
    assert sum(passes(0.4) for _ in range(40)) <= 4


def test_flagging_the_right_share_at_random_is_no_gain():
    draw = np.random.default_rng(0)
    hate = draw.random(1000) < 0.5
    checks = on_new_labels(hate, model(draw, hate, 0, bias=-3), model(draw, hate, 0))
    assert failures(checks) == ["AUC on new labels, against chance"]


@pytest.mark.parametrize(
    ("start", "count", "served", "failed"),
    [
        (0, 15, "normal", []),
        (0, 40, "normal", ["accuracy on old examples", "hate found in old examples"]),
        (800, 40, "normal", ["offensive told from normal"]),
        (1600, 6, "hate", []),
        (1600, 12, "hate", ["false alarms on zorbs"]),
        (1750, 1, "hate", []),
        (1750, 3, "hate", ["false alarms on everyday posts"]),
    ],
)
def test_each_old_skill_may_suffer_by_chance_but_no_more(start, count, served, failed):
    worse = [*RIGHT[:start], *[served] * count, *RIGHT[start + count :]]
    assert failures(on_old_examples(RIGHT, worse)) == failed
    assert failures(on_old_examples(worse, RIGHT)) == []


def test_the_reason_names_the_check_that_failed():
    checks = on_old_examples(RIGHT, [*RIGHT[:1600], *["hate"] * 15, *RIGHT[1615:]])
    assert "false alarms on zorbs went from 0.000 to 0.100, and may worsen by 0.077" in explain(checks)


@pytest.mark.parametrize(
    ("hate_skill", "threat_skill", "failed"),
    [
        (1, 2.5, []),
        (2.5, 1, []),
        (1, 1, ["macro F1 on new labels"]),
        (0.3, 2.5, ["macro F1 on new labels", "AUC on new labels"]),
        (2.5, 0.3, ["macro F1 of threat on new labels", "AUC of threat on new labels"]),
    ],
)
def test_one_question_must_gain_and_none_may_lose(hate_skill, threat_skill, failed):
    hate, threat = np.random.default_rng(0).random((2, 400)) < 0.3
    examples = [
        post._replace(attributes={"threat": rating}) for post, rating in zip(labelled(hate), threat, strict=True)
    ]

    def pair(truth, skill):
        return [model(np.random.default_rng(1), truth, each) for each in (1, skill)]

    both = trial(examples, hate=pair(hate, hate_skill), threat=pair(threat, threat_skill))
    assert failures(check_new_labels(both, ["hate", "threat"], {"hate": 0.5, "threat": 0.5})) == failed


@pytest.mark.parametrize(
    ("candidate", "failed"),
    [
        ([0.9] * 100 + [0.6] * 100, []),
        ([0.6] * 20 + [0.9] * 80 + [0] * 100, ["insult found in old examples"]),
        ([0.9] * 120 + [0] * 80, ["insult wrongly found in old examples"]),
    ],
)
def test_an_attribute_is_an_old_skill_at_its_own_threshold(candidate, failed):
    current = [1.0] * 100 + [0.0] * 100
    examples = [Example("", "unknown", attributes={"insult": rating}) for rating in current]
    both = trial(examples, hate=np.zeros((2, 200)), insult=(current, candidate))
    assert failures(check_old_skills(both, {"hate": 0.5, "insult": 0.7})) == failed


@pytest.mark.parametrize(
    ("shift", "strays", "least", "most"),
    [(0, 0, 0, 3), (0.87, 0, 38, 40), (0, 12, 36, 40)],
    ids=["as many alarms", "twice as many from a higher scale", "twice as many on a few posts"],
)
def test_a_doubling_of_alarms_is_seen_through_the_noise_of_retraining(shift, strays, least, most):
    draw = np.random.default_rng(0)

    def is_refused():
        odds = everyday_odds(draw)
        current, candidate = odds + draw.normal(0, 0.3, (2, len(odds)))
        candidate[:strays] = 3
        return bool(failures(check_feed(feed(current, candidate + shift), HATE_ALONE)))

    assert least <= sum(is_refused() for _ in range(40)) <= most


def test_false_alarms_of_threat_may_not_double_either():
    current = [0.99] * 4 + [0] * 996
    both = trial([Example("", "unknown")] * 1000, hate=np.zeros((2, 1000)), threat=(current, [0.99] * 4 + current[:-4]))
    assert failures(check_feed(both, {"hate": 0.5, "threat": 0.6})) == ["false alarms of threat on recent posts"]


@pytest.mark.parametrize(("old_hate", "mended"), [(0.99, True), (0.55, False)])
def test_a_lower_bias_mends_false_alarms_unless_it_costs_old_skills(old_hate, mended):
    draw = np.random.default_rng(0)
    hate = draw.random(400) < 0.3
    new = trial(labelled(hate), hate=(model(draw, hate, 0.4), model(draw, hate, 3)))
    old = trial(labelled([True] * 200), hate=np.full((2, 200), old_hate))
    odds = everyday_odds(draw)
    gate = Gate(HATE_ALONE, ["hate"], new, old, feed(odds, odds + 1.5))
    assert failures(gate.checks()) == ["false alarms on recent posts"]
    assert gate.fails_only_on_the_feed()
    assert gate.correction() == (pytest.approx(1, abs=0.2) if mended else 0)
    assert bool(failures(gate.checks(gate.correction()))) != mended


def test_a_shifted_scale_is_moved_back_on_old_posts():
    earlier = sigmoid(odds := np.random.default_rng(0).normal(-1, 2, 2000))
    loud = sigmoid(odds + 1.5)
    ensemble = np.column_stack([loud, 1 - loud, 0 * loud])
    matched = match_flags(Fusion(ensemble=0.5, stacked=0.5, bias=0), ensemble, loud, earlier, 0.5)
    assert matched.bias == pytest.approx(-1.5, abs=0.01)
