"""The arithmetic of `calibrate`, on made-up scores."""

import random
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from hatesift_models.errors import HatesiftError
from hatesift_stream.calibration.advice import Goal, advise
from hatesift_stream.calibration.curve import UNSCORED, Curve, Observation
from hatesift_stream.calibration.observing import curve_of_desk
from hatesift_stream.calibration.old_scores import match_thresholds
from hatesift_stream.calibration.plot import draw
from hatesift_stream.db.database import using_database
from hatesift_stream.events.routing import Topic
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.settings import Settings
from tests.desk.making import MODEL, Store, ago, alert
from tests.scores import manifest, rich_score, score, unscored

OWN = manifest().thresholds
POSTS = [
    Observation(0.9, True),
    Observation(0.8, True),
    Observation(0.7, False),
    Observation(0.6, True),
    Observation(0.3, False),
    Observation(0.3, False),
    Observation(0.1, False, always_reaches=True),
    Observation(UNSCORED, True),
]


def advice(goal, curve=None):
    return advise(curve or Curve(POSTS, sample=0, days=2), goal, Settings(), OWN)


def test_a_labelled_file_gives_plain_shares_with_wilsons_intervals():
    point = Curve(POSTS, sample=0, days=2).at(0.7)
    assert (point.precision, point.recall, point.share, point.per_day) == (2 / 3, 2 / 4, 4 / 8, 2)
    assert point.precision_interval == pytest.approx(tuple(binomtest(2, 3).proportion_ci(method="wilson")), abs=1e-4)
    assert point.recall_interval == pytest.approx(tuple(binomtest(2, 4).proportion_ci(method="wilson")), abs=1e-4)
    assert Curve(POSTS, sample=0).at(0.95).precision is None
    assert Curve(POSTS, sample=0.5).at(0.7).share == (4 + 0.5 * 3) / 8


@pytest.mark.parametrize(
    ("goal", "review", "hate", "confident"),
    [
        (Goal(share=0.25), 0.85, 0.85, 0.85),
        (Goal(share=0.75), 0.45, 0.5, 0.8),  # the two equal scores do not both fit
        (Goal(budget=2), 0.65, 0.65, 0.8),
        (Goal(precision=0.75), 0.45, 0.5, 0.8),
        (Goal(precision=1), 0.75, 0.75, 0.8),
    ],
)
def test_the_settings_for_a_goal(goal, review, hate, confident):
    expected = {"review_threshold": review, "hate_threshold": hate, "alert_threshold": confident}
    assert advice(goal).settings == expected | ({"review_budget": 2} if goal.budget else {})
    assert advice(goal).notes == []


def test_a_wish_that_no_threshold_meets_is_named():
    assert "12.50% of these posts reach moderators anyway" in advice(Goal(share=0.1)).notes[0]
    with pytest.raises(HatesiftError, match="No threshold gives a precision"):
        advice(Goal(precision=0.6), Curve([Observation(0.9, False), Observation(0.8, True)], sample=0))


CHANCES = st.integers(0, 999_999).map(lambda millionths: millionths / 1e6)


@given(st.lists(st.tuples(CHANCES, CHANCES, st.booleans()), min_size=1, unique_by=lambda post: post[0]), CHANCES)
def test_under_the_advised_settings_the_policy_sends_the_wanted_share(posts, share):
    curve = Curve([Observation(hate, False, is_threat) for hate, _, is_threat in posts], sample=0)
    settings = Settings(review_sample=0, **advice(Goal(share=share), curve).settings)
    policy = AlertPolicy.of(settings)
    reaching = 0
    for hate, stacked, is_threat in posts:
        label = "hate" if hate >= settings.hate_threshold else "normal"
        reaching += bool(policy.reason(rich_score(hate, stacked, threat=is_threat)._replace(label=label), "f" * 32))
    threats = sum(is_threat for *_, is_threat in posts)
    assert reaching == max(int(share * len(posts) + 1e-9), threats)


def test_the_plot_is_a_picture_with_three_lines():
    picture = ElementTree.fromstring(draw(Curve(POSTS, sample=0), chosen=0.65))
    lines = [path.get("d") for path in picture.iterfind("{*}path[@fill='none']")]
    assert [line.count("L") > 100 for line in lines] == [True] * 3
    assert "review_threshold = 0.65" in list(picture.itertext())


def test_an_old_threshold_is_matched_by_the_number_of_posts_that_it_flags():
    old = [{"toxicity": n / 10, "identity_attack": 0.1, "threat": 1} for n in range(10)]
    new = [score(0.2, attributes={"toxicity": n / 100}) for n in (0, 1, 2, 3, 4, 5, 7, 6, 8, 9)]
    toxicity, hate = match_thresholds([*old, {"toxicity": 1}], [*new, unscored("language")], [0.7])
    assert toxicity == ("toxicity", 0.7, "toxicity", 0.065, 10, 3, 2 / 3)
    assert hate == ("identity_attack", 0.7, "hate", None, 10, 0, None)


def test_an_old_toxicity_is_matched_also_by_a_model_without_that_head():
    old = [{"toxicity": 0.9}, {"toxicity": 0.1}]
    (match,) = match_thresholds(old, [score(0.9), score(0.01)], [0.7])
    assert (match.name, match.flagged, match.overlap) == ("toxicity", 1, 1)


@pytest.fixture
def store(tmp_path):
    settings = Settings.load(home=tmp_path, review_sample=0.01)
    with using_database(settings) as engine:
        yield Store(engine, settings)


def fill(store, kinds):
    """Each kind is a reason, a score, a number of stored posts, and the labels that some of them get."""
    lead = store.hire("Ada")
    number = 0
    for reason, hate, stored, labels in kinds:
        for label in [*labels, *[None] * (stored - len(labels))]:
            number += 1
            scores = {"hate": hate, "offensive": 0, "normal": 1 - hate}
            at = ago(86_400 if number == 1 else 0)
            event = alert(number, reason=reason, scores=scores, priority=1 if label else 0, at=at)
            store.take(event, topic=Topic.REVIEW)
            if label:
                store.judge(lead, label)


def scorer(version=MODEL, hate=None):
    return SimpleNamespace(
        manifest=manifest(version), stream=lambda items, _: [[(item, score(hate)) for item in items]]
    )


def test_verdicts_are_weighted_by_how_their_posts_were_chosen(store):
    fill(
        store,
        [
            ("confident", 0.95, 4, ["hate"] * 4),
            ("uncertain", 0.45, 8, ["hate", "normal", "normal", "offensive"]),  # half were judged
            ("sample", 0.02, 10, ["hate"] + ["normal"] * 4),  # they stand for 1,000 posts
            ("drift", 0.3, 2, ["hate"] * 2),
        ],
    )
    curve = curve_of_desk(store.engine, scorer(), store.settings)
    point = curve.at(0.4)
    assert point.precision == pytest.approx((4 + 2) / 12)  # and not 5 of 8
    assert point.recall == pytest.approx(6 / (6 + 200))  # and not 5 of 8
    assert point.share == pytest.approx((12 + 10) / 1012)
    assert point.per_day == pytest.approx(22, rel=0.01)
    assert advice(Goal(budget=15), curve).threshold == 0.7

    rescored = curve_of_desk(store.engine, scorer("another", hate=0.6), store.settings)
    assert rescored.at(0.5).recall == 1


def test_what_nobody_judged_is_not_guessed(store):
    with pytest.raises(HatesiftError, match="no verdicts"):
        curve_of_desk(store.engine, scorer(), store.settings)
    fill(store, [("confident", 0.95, 4, ["hate"] * 4), ("uncertain", 0.45, 8, [])])
    curve = curve_of_desk(store.engine, scorer(), store.settings)
    assert [curve.at(threshold).precision for threshold in (0.9, 0.4)] == [1, None]
    assert (curve.at(0.9).recall, curve.at(0.9).share) == (None, None)
    assert advice(Goal(precision=0.8), curve).threshold == 0.7
    with pytest.raises(HatesiftError, match="no random sample"):
        advice(Goal(share=0.1), curve)


def test_the_intervals_of_a_sampled_feed_hold_the_truth():
    covered = []
    for seed in range(40):
        chance = random.Random(seed)
        feed = [(hate, chance.random() < hate) for hate in (chance.random() ** 12 for _ in range(5000))]
        seen = []
        for hate, is_hate in feed:
            if hate >= 0.4:
                label = is_hate if chance.random() < hate**2 else None  # the worst are judged first
                seen.append(Observation(hate, label, stratum=str(int(hate * 10))))
            elif chance.random() < 0.02:
                seen.append(Observation(hate, is_hate, weight=50, stratum="sample"))
        point = Curve(seen, sample=0.02).at(0.5)
        flagged = [is_hate for hate, is_hate in feed if hate >= 0.5]
        precision = sum(flagged) / len(flagged)
        recall = sum(flagged) / sum(is_hate for _, is_hate in feed)
        covered.append(point.precision_interval[0] <= precision <= point.precision_interval[1])
        covered.append(point.recall_interval[0] <= recall <= point.recall_interval[1])
    assert sum(covered) >= 0.93 * len(covered)
