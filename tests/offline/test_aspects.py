import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.errors import HatesiftError
from hatesift_offline.data.examples import Example
from hatesift_offline.data.topics import topics_of
from hatesift_offline.recipe import MemberTuning
from hatesift_offline.training.aspects import plan_lessons

# Post n has n followers and follows nobody, and lies in one of three distant clumps.
EXAMPLES = [Example("", "hate" if n % 2 else "normal", followers=n, following=0) for n in range(60)]
VECTORS = np.random.default_rng(0).normal(size=(60, 2)) + 100 * (np.arange(60)[:, None] // 20)


def lessons(examples=EXAMPLES, **settings):
    planned = plan_lessons(examples, VECTORS, MemberTuning(**settings), seed=0)
    return {lesson.name: set(np.flatnonzero(lesson.learns)) for lesson in planned}


@given(st.sampled_from(["fold", "influential"]), st.integers(2, 7))
def test_each_post_is_left_out_by_exactly_one_combination_member(method, count):
    members = lessons(method=method, count=count).values()
    assert len(members) == count
    assert all(sum(post in member for member in members) == count - 1 for post in range(60))
    assert max(map(len, members)) - min(map(len, members)) <= 1


@pytest.mark.parametrize("method", ["gmm", "influential"])
def test_plain_members_learn_from_one_cluster_or_one_band_of_influence(method):
    members = lessons(method=method, count=3, combination=False).values()
    assert sorted(map(sorted, members)) == [list(range(start, start + 20)) for start in (0, 20, 40)]


def test_random_members_draw_different_four_fifths_and_a_single_model_one():
    members = list(lessons(method="random").values())
    assert [len(member) for member in members] == [48] * 5
    assert len(set(map(frozenset, members))) == 5
    assert [len(member) for member in lessons(method="single").values()] == [48]


def test_topics_may_overlap_and_one_with_a_single_class_gets_no_member():
    topics = [("a", "b") if n < 10 else ("b",) if n < 30 else ("c",) if n % 2 else () for n in range(60)]
    examples = [example._replace(topics=own) for example, own in zip(EXAMPLES, topics, strict=True)]
    assert lessons(examples, method="topic", combination=False) == {"a": set(range(10)), "b": set(range(30))}


def test_clusters_that_each_hold_one_class_are_refused():
    examples = [example._replace(label="hate" if n < 20 else "normal") for n, example in enumerate(EXAMPLES)]
    with pytest.raises(HatesiftError, match="fewer than two aspects"):
        lessons(examples, count=3, combination=False)


def test_named_topics_come_before_keywords():
    assert topics_of(Example("Women and refugees", "normal")) == ("gender", "origin")
    assert topics_of(Example("Women and refugees", "normal", topics=("sport",))) == ("sport",)
