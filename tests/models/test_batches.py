import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.batches import batches


@given(st.lists(st.integers(1, 20)), st.integers(1, 30))
def test_batches_keep_every_item_in_order_and_end_at_the_budget(costs, budget):
    result = list(batches(costs, int, budget))
    assert [cost for batch in result for cost in batch] == costs
    assert all(sum(batch[:-1]) < budget for batch in result)


def test_a_pause_in_the_source_holds_nothing_back():
    resume = threading.Event()

    def source():
        yield 1
        resume.wait()
        yield 2

    result = batches(source(), int, 100)
    assert next(result) == [1]
    resume.set()
    assert list(result) == [[2]]


def test_an_error_comes_after_the_items_before_it():
    result = batches(map(int, ["1", "x"]), int, 100)
    assert next(result) == [1]
    with pytest.raises(ValueError, match="invalid literal"):
        next(result)
