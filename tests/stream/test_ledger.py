from itertools import accumulate
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from hatesift_stream.kafka.ledger import Batch, Ledger


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 5)), min_size=1), st.randoms())
def test_the_commit_stops_at_the_first_unfinished_batch(fetches, random):
    ledger = Ledger()
    offsets = accumulate(gap for _, gap in fetches)  # compaction and transactions leave gaps
    batches = [
        ledger.add(Batch(("posts", partition), [SimpleNamespace(offset=offset)]))
        for (partition, _), offset in zip(fetches, offsets, strict=True)
    ]
    for finishing in random.sample(batches, len(batches)):
        finishing.done = True
        for partition, offset in ledger.finished().items():
            own = [batch for batch in batches if batch.partition == partition]
            done_in_a_row = next((n for n, batch in enumerate(own) if not batch.done), len(own))
            assert [batch.end <= offset for batch in own] == [n < done_in_a_row for n in range(len(own))]


def test_a_batch_from_before_a_rebalance_commits_nothing():
    ledger = Ledger()
    batch = ledger.add(Batch(("posts", 0), [SimpleNamespace(offset=5)]))
    ledger.clear()
    batch.done = True
    assert ledger.finished() == {}
