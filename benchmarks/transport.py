"""Consume, parse, and produce under a hashed key, with no model: our Faust driver beside Quix Streams.

Both read the same topic, commit, and wait for all replicas. Each is timed from its first batch to its last.
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from benchmarks.measuring import measure, producer, scratch, table
from benchmarks.posts import announced_texts, as_post, extended, posts_parser
from hatesift_stream.agents.agent import Agent, Part
from hatesift_stream.agents.faust_app import running
from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.kafka.ledger import Batch, Record
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.settings import Settings
from tests.services import servers

POSTS = 200_000
ROUNDS = 3
PREFIX = "transport."
QUIX = Path(__file__).parents[1] / ".services" / "quix" / "bin" / "python"  # it pins other versions of our libraries


def main() -> None:
    arguments = posts_parser(__doc__).parse_args()
    texts = extended(announced_texts(arguments.posts, arguments.count), arguments.count or POSTS)
    with scratch() as folder, servers.kafka(folder) as cluster:
        fill(cluster.address(), texts)
        compare(cluster.address(), len(texts))


def fill(broker: str, texts: list[str]) -> None:
    asyncio.run(create_topics(Settings.load(broker=broker, topic_prefix=PREFIX)))
    platform = producer(broker)
    for n, text in enumerate(texts):
        post = as_post(n, text)
        platform.produce(f"{PREFIX}posts", orjson.dumps(post), post["id"])
    platform.flush()


def compare(broker: str, posts: int) -> None:
    commands = {
        "Hatesift": [sys.executable, "-m", __name__],
        "Quix Streams": [QUIX, Path(__file__).with_name("quix.py")],
    }
    costs: dict[str, list[float]] = {name: [] for name in commands}
    for turn in range(ROUNDS):
        for n, (name, command) in enumerate(commands.items()):
            usage = measure(*command, broker, PREFIX, f"group-{turn}-{n}", posts)
            costs[name].append(float(usage.printed) * 1e6)
    ours, theirs = map(statistics.median, costs.values())
    table(
        ["", "CPU µs a post", "Hatesift's lead"],
        ("Hatesift", ours, ""),
        ("Quix Streams", theirs, f"{theirs / ours:.1f}×"),
    )


async def copy(settings: Settings, posts: int) -> float:
    """Hatesift's side, which runs in a process of its own. Gives its CPU seconds a post."""
    marks: list[tuple[float, int]] = []  # The CPU time, and the posts that were delivered by then.
    ended = asyncio.Event()

    async def start(batch: Batch) -> list[Part]:
        parsed = [orjson.loads(record.value) for record in batch.records]
        messages = [Message(Topic.LABELED, post["id"].encode(), orjson.dumps(post)) for post in parsed]
        return [Part(batch.records, lambda: asyncio.sleep(0, messages))]

    def on_delivered(records: Sequence[Record]) -> None:
        marks.append((time.process_time(), len(records) + (marks[-1][1] if marks else 0)))
        if marks[-1][1] >= posts:
            ended.set()

    async with (
        Publisher.connect(settings) as publisher,
        running(Agent(start, publisher.publish, on_delivered), settings, 65_536),
    ):
        await ended.wait()
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


if __name__ == "__main__":
    broker, prefix, group, posts = sys.argv[1:]
    print(asyncio.run(copy(Settings.load(broker=broker, topic_prefix=prefix, group=group), int(posts))))
