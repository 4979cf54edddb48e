"""No writer outruns the readers of the embedded broker, which keeps about 5 MiB of a topic."""

import asyncio
import json
from collections import defaultdict
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.posts import Post
from hatesift_stream.events.routing import Message, Topic, message
from hatesift_stream.runtime.ingest import in_pieces, size
from hatesift_stream.runtime.private_topics import PrivateTopics
from hatesift_stream.runtime.roles import Role
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import alongside
from tests.desk.making import deletion


def large(numbers):
    return [message(Topic.LABELED, str(n), {"id": str(n), "text": "a" * 400_000}) for n in numbers]


class Loud(Role):
    """One small event causes 12 MB of others."""

    name = "loud"
    topics = (Topic.DELETIONS,)

    def take(self, topic, events):
        return large(range(30))


async def ids_that_come_out(*publications):
    seen = defaultdict(list)

    def tap(topic, values):
        seen[topic] += [int(json.loads(value)["id"]) for value in values]

    async with (
        PrivateTopics.open(Settings.load(), tap) as topics,
        alongside(*topics.readers([Loud(topics.settings, None, topics.publish)])),
    ):
        await asyncio.gather(*map(topics.publish, publications))
    return seen[Topic.LABELED]


async def test_one_publication_of_12_mb_arrives_whole_and_in_order():
    assert await ids_that_come_out(large(range(30))) == list(range(30))


async def test_so_do_many_at_once():
    assert await ids_that_come_out(*(large([n]) for n in range(30))) == list(range(30))


async def test_and_what_a_role_adds_is_out_before_the_publisher_goes_on():
    assert await ids_that_come_out([message(Topic.DELETIONS, "1", deletion("1"))]) == list(range(30))


def callers_at_once(publish, count):
    topics = PrivateTopics(Settings.load(), publish, tap=None)
    callers = [asyncio.create_task(topics.enqueue([Post(id=str(n), text="Hello")])) for n in range(count)]
    return topics, callers


async def test_callers_share_a_round_trip_and_each_waits_for_its_own_post_alone():
    loads = asyncio.Queue()
    topics, callers = callers_at_once(loads.put, 50)
    assert [json.loads(each.value)["id"] for each in await loads.get()] == list(map(str, range(50)))

    topics._on_delivered([SimpleNamespace(offset=7)])
    done, _ = await asyncio.wait(callers, return_when=asyncio.FIRST_COMPLETED)
    assert done == {callers[7]}
    topics._on_delivered([SimpleNamespace(offset=n) for n in range(50)])
    await asyncio.gather(*callers)


async def test_every_caller_hears_of_a_failure_of_the_shared_round_trip():
    async def refuse(_messages):
        raise HatesiftError("The broker is away.")

    _, callers = callers_at_once(refuse, 5)
    assert [type(error) for error in await asyncio.gather(*callers, return_exceptions=True)] == [HatesiftError] * 5


@given(st.lists(st.integers(0, 30)))
def test_pieces_keep_the_order_and_the_limit(sizes):
    messages = [Message(Topic.LABELED, b"", b"a" * each) for each in sizes]
    pieces = list(in_pieces(messages, 20))
    assert [each for piece in pieces for each in piece] == messages
    assert all(len(piece) == 1 or (piece and sum(map(size, piece)) <= 20) for piece in pieces)
