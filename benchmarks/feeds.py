"""The CPU cost of reading records, beside that of scoring their posts.

Each file is JSON Lines, in any shape that Hatesift reads. With no file, the demo's texts are put into each shape.
The model is the starter, on one thread, with no cache.
"""

import argparse
import html
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import median_seconds, table
from hatesift_files.rows import InputFile
from hatesift_models.registry import STARTER
from hatesift_stream.demo.live import FEED
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader
from tests import payloads

RECORDS = 20_000
SCORED = 500


def read(reader: Reader, records: list[bytes]) -> None:
    for offset, record in enumerate(records):
        reader.record(record, "posts", 0, offset)


def demo_in_each_shape() -> Iterator[tuple[str, list[bytes]]]:
    posts = [item for item in Reader().file(InputFile(FEED)) if isinstance(item, Post)]
    plain = {"author": "77", "lang": "en", "created_at": "2027-01-31T09:00:00Z"}
    shapes = {
        "Plain": lambda n, text: {"id": str(n), "text": text} | plain,
        "X v1.1": payloads.tweet_v1,
        "X v2": payloads.tweet_v2,
        "Jetstream": lambda n, text: payloads.jetstream_v1(n, payloads.commit(n, text)),
        "Mastodon": lambda n, text: payloads.frame(payloads.status(n, f"<p>{html.escape(text)}</p>")),
    }
    for name, shape in shapes.items():
        yield name, [json.dumps(shape(n, post.text)).encode() for n, post in enumerate(posts)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    files = parser.parse_args().files
    settings = Settings.load(model=str(STARTER), device="cpu", threads=1)
    reader = Reader.of(settings)
    scorer = load_scorer(settings)
    scorer.score(["The first call warms the engine up."])

    given = [(path.name, path.read_bytes().split(b"\n", RECORDS)[:RECORDS]) for path in files]
    rows = []
    for name, records in given or demo_in_each_shape():
        items = (reader.record(record, "", 0, 0) for record in records)
        texts = [item.text for item in items if isinstance(item, Post)]
        if not texts:
            parser.error(f"{name} holds no post")
        # Records that are no posts are charged to those that are. Equal texts are scored once, so they count once.
        repeats = RECORDS // len(records)
        distinct = list(dict.fromkeys(texts))[:SCORED]
        reading = median_seconds(partial(read, reader, records * repeats), runs=7) / (len(texts) * repeats)
        scoring = median_seconds(partial(scorer.score, distinct), runs=3) / len(distinct)
        rows.append((name, reading * 1e6, f"{scoring * 1e6:,.0f}", f"{reading / scoring:.2%}"))
    table(["Records", "Reading, µs a post", "Scoring, µs a post", "Share"], *rows)
