"""`hatesift worker` with all its roles, on Apache Kafka, Redis and SQLite: its cost, its memory and its latency."""

import asyncio
import random
import time

import numpy as np
import orjson
from confluent_kafka import Consumer, TopicPartition

from benchmarks.measuring import cpu_seconds, label_all, megabytes, producer, scratch, started, table
from benchmarks.posts import FIRST_ID, announced_texts, as_post, posts_parser
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.settings import Settings
from tests.services import servers

LATENCY_SECONDS = 30
REST_SECONDS = 3  # The other roles finish the backlog before latency is measured.


class Poster:
    """It writes posts for the worker, and reads their events."""

    def __init__(self, broker: str, partitions: int) -> None:
        self._sent = 0
        self._producer = producer(broker, linger_ms=0)
        self._consumer = Consumer(
            {"bootstrap.servers": broker, "log_level": 0, "group.id": "benchmark", "fetch.wait.max.ms": 100}
        )
        self._consumer.assign([TopicPartition("hatesift.labeled", n, 0) for n in range(partitions)])

    def send_all(self, texts: list[str]) -> None:
        for text in texts:
            self._send(text)
        self._producer.flush()

    def take(self, count: int) -> None:
        while count:
            count -= len(self._consumer.consume(min(count, 100), 0.5))

    def waits(self, texts: list[str], rate: float) -> list[float]:
        """The seconds from when each post is due until its event is read. Arrivals are random, as a feed's are."""
        draw = random.Random(0)
        first_id = FIRST_ID + self._sent
        due = time.perf_counter() + REST_SECONDS
        times = []
        waits = []
        while len(waits) < len(texts):
            while len(times) < len(texts) and due <= time.perf_counter():
                self._send(texts[len(times)])
                times.append(due)
                due += draw.expovariate(rate)
            event = self._consumer.poll(0.002)
            if event is not None:
                waits.append(time.perf_counter() - times[int(event.key()) - first_id])
        return waits

    def _send(self, text: str) -> None:
        post = as_post(self._sent, text)
        self._producer.produce("hatesift.posts", orjson.dumps(post), post["id"])
        self._sent += 1


def main() -> None:
    arguments = posts_parser(__doc__).parse_args()
    texts = announced_texts(arguments.posts, arguments.count)
    score = label_all("score", texts)
    tenth = len(texts) // 10
    with scratch() as folder, servers.kafka(folder) as cluster, servers.redis(folder) as (redis, _):
        broker = cluster.address()
        settings = Settings.load(broker=broker)
        asyncio.run(create_topics(settings))
        poster = Poster(broker, settings.partitions)
        poster.send_all(texts)
        places = {"broker": broker, "redis": redis, "home": folder / "worker", "registry": settings.registry_url}
        with started("worker", cache_size=0, metrics_port=0, **places) as process:
            poster.take(tenth)
            start = time.perf_counter()
            early_memory = megabytes(process.memory_info().rss)
            poster.take(len(texts) - tenth)
            capacity = (len(texts) - tenth) / (time.perf_counter() - start)
            late_memory = megabytes(process.memory_info().rss)
            share = score.cpu_seconds / cpu_seconds(process)
            waits = poster.waits(texts[: int(capacity / 2 * LATENCY_SECONDS)], capacity / 2)
    median, slow = np.percentile(waits, [50, 99]) * 1000
    table(
        ["`hatesift worker`", ""],
        ("Posts a second", capacity),
        ("Against `score`, per CPU-second", f"{share:.0%}"),
        (f"Memory after {tenth:,} posts; after {len(texts):,}", f"{early_memory}; {late_memory}"),
        ("Produced to readable at half that rate: median; p99", f"{median:.0f} ms; {slow:.0f} ms"),
    )
