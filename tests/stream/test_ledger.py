from collections import Counter
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from hatesift_stream.kafka.ledger import Batch, Ledger


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(1, 5), min_size=1), max_size=8), st.data())
def test_a_commit_never_passes_unfinished_work_and_reaches_the_end(fetches, data):
    ledger, ends, batches = Ledger(), Counter(), []
    for sizes in fetches:
        # Every other offset is missing, as on a compacted or transactional topic.
        fetched = {
            name: [SimpleNamespace(offset=ends[name] + 2 * n + 1) for n in range(size)] for name, size in sizes.items()
        }
        ends.update({name: 2 * size for name, size in sizes.items()})
        batches.append(ledger.add(Batch(fetched)))
    for batch in data.draw(st.permutations(batches)):
        finished = ledger.finished()
        assert all(
            finished[name] <= span.start for each in batches if not each.done for name, span in each.spans.items()
        )
        batch.done = True
    assert ledger.finished() == ends


def test_a_batch_from_before_a_rebalance_commits_nothing():
    ledger = Ledger()
    batch = ledger.add(Batch({"a": [SimpleNamespace(offset=7)]}))
    ledger.clear()
    batch.done = True
    assert ledger.finished() == {}
