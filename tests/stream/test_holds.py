from hypothesis import given
from hypothesis import strategies as st

from hatesift_stream.agents.holds import Holds
from hatesift_stream.events.posts import Deletion, Post

IDS = st.sampled_from("1234")
AUTHORS = st.sampled_from(["ann", "bob"])
ITEMS = st.one_of(
    st.tuples(IDS, AUTHORS | st.none()).map(lambda drawn: Post(drawn[0], "", drawn[1])),
    st.tuples(IDS, IDS).map(lambda drawn: Post(drawn[0], "", replaces=drawn[1:])),
    IDS.map(Deletion),
    AUTHORS.map(lambda author: Deletion(None, author)),
)


def order_matters(one, other):
    if one.id is None or other.id is None:
        return one.author == other.author
    return not {one.id, *getattr(one, "replaces", ())}.isdisjoint({other.id, *getattr(other, "replaces", ())})


@given(st.lists(ITEMS, max_size=10))
def test_a_record_waits_for_those_whose_order_matters_and_for_no_others(items):
    holds = Holds()
    held, waits_for = {}, {}
    for item in items:
        direct = holds.before(item)
        every = direct.union(*(waits_for[earlier] for earlier in direct))
        related = {delivered for delivered, earlier in held.items() if order_matters(earlier, item)}
        assert direct <= related <= every
        delivered = holds.hold(item)
        held[delivered], waits_for[delivered] = item, every
    for delivered, item in held.items():
        holds.release(item, delivered)
    assert not any(map(holds.before, items))
