"""`hatesift worker` with all its roles, on Apache Kafka, Redis and SQLite: its cost, its memory and its latency."""

import asyncio
import random
import time
from pathlib import Path

import numpy as np
import orjson
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.measuring import Usage, as_post, cpu_seconds, started, table
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.settings import Settings
from tests.services import servers

LATENCY_SECONDS = 30


def worker(texts: list[str], folder: Path, score: Usage, broker: str) -> None:
    settings = Settings.load(broker=broker)
    asyncio.run(create_topics(settings))
    producer = Producer(
        {"bootstrap.servers": broker, "log_level": 0, "linger.ms": 0, "queue.buffering.max.messages": 0}
    )
    consumer = Consumer(
        {"bootstrap.servers": broker, "log_level": 0, "group.id": "benchmark", "fetch.wait.max.ms": 100}
    )
    consumer.assign([TopicPartition("hatesift.labeled", n, 0) for n in range(settings.partitions)])

    def send(n: int, text: str) -> None:
        post = as_post(n, text)
        producer.produce("hatesift.posts", orjson.dumps(post), post["id"])

    def take(count: int) -> None:
        while count:
            count -= len(consumer.consume(min(count, 100), 0.5))

    for n, text in enumerate(texts):
        send(n, text)
    producer.flush()
    own = {"broker": broker, "home": folder / "worker", "registry": settings.registry_url, "metrics_port": 0}
    with servers.redis(folder) as (redis, _), started("worker", cache_size=0, redis=redis, **own) as process:
        take(tenth := len(texts) // 10)
        start, early = time.perf_counter(), process.memory_info().rss
        take(len(texts) - tenth)
        capacity = (len(texts) - tenth) / (time.perf_counter() - start)
        share, late = score.cpu_seconds / cpu_seconds(process), process.memory_info().rss

        # Arrivals are random, as a feed's are.
        draw, due, sent, waits = random.Random(0), time.perf_counter() + 3, [], []
        total = min(int(capacity / 2 * LATENCY_SECONDS), len(texts))
        while len(waits) < total:
            while len(sent) < total and due <= time.perf_counter():
                send(len(texts) + len(sent), texts[len(sent)])
                sent.append(due)
                due += draw.expovariate(capacity / 2)
            if message := consumer.poll(0.002):
                waits.append(time.perf_counter() - sent[int(message.key()) % 10**18 - len(texts)])
    table(
        ["`hatesift worker`", ""],
        ("Posts a second", capacity),
        ("Against `score`, per CPU-second", f"{share:.0%}"),
        (f"Memory after {tenth:,} posts; after {len(texts):,}", f"{early / 1e6:,.0f} MB; {late / 1e6:,.0f} MB"),
        (
            "Produced to readable at half that rate: median; p99",
            "{:.0f} ms; {:.0f} ms".format(*np.percentile(waits, [50, 99]) * 1000),
        ),
    )
