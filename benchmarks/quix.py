"""Quix Streams' side of `transport.py`. Prints its CPU seconds a post."""

import sys
import time

from quixstreams import Application

broker, prefix, group, posts = sys.argv[1:]
app = Application(
    broker,
    consumer_group=group,
    auto_offset_reset="earliest",
    loglevel="ERROR",
    producer_extra_config={"linger.ms": 100, "partitioner": "murmur2"},  # a long linger makes its batches cheap
)
first = []


def key(post: dict[str, str]) -> str:
    if not first:
        first.append(time.process_time())
    return post["id"]


app.dataframe(app.topic(f"{prefix}posts")).to_topic(app.topic(f"{prefix}labeled", key_serializer="str"), key=key)
app.run(count=int(posts), collect=False)
print((time.process_time() - first[0]) / int(posts))
