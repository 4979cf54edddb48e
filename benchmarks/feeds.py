"""The CPU cost of reading records, beside that of scoring their posts: python benchmarks/feeds.py [FILE...]

Each file is JSON Lines, in any shape that Hatesift reads. With no file, the demo's texts are put into each shape.
The model is the starter, on one thread, with no cache.
"""

import argparse
import html
import json
import runpy
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from hatesift_files.rows import InputFile
from hatesift_models.registry import STARTER
from hatesift_stream.demo.live import FEED
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader

RECORDS, SCORED = 20_000, 500


def cpu_seconds(work: Callable[[], object], runs: int) -> float:
    """The median of several runs."""
    spent = []
    for _ in range(runs):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return sorted(spent)[runs // 2]


def read(reader: Reader, records: list[bytes]) -> None:
    for offset, record in enumerate(records):
        reader.record(record, "posts", 0, offset)


def demo_in_each_shape() -> Iterator[tuple[str, list[bytes]]]:
    make = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "payloads.py"))
    posts = [item for item in Reader().file(InputFile(FEED)) if isinstance(item, Post)]
    plain = {"author": "77", "lang": "en", "created_at": "2027-01-31T09:00:00Z"}
    shapes = {
        "Plain": lambda n, text: {"id": str(n), "text": text} | plain,
        "X v1.1": make["tweet_v1"],
        "X v2": make["tweet_v2"],
        "Jetstream": lambda n, text: make["jetstream_v1"](n, make["commit"](n, text)),
        "Mastodon": lambda n, text: make["frame"](make["status"](n, f"<p>{html.escape(text)}</p>")),
    }
    for name, shape in shapes.items():
        yield name, [json.dumps(shape(n, post.text)).encode() for n, post in enumerate(posts)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    files, settings = parser.parse_args().files, Settings.load(model=str(STARTER), device="cpu", threads=1)
    reader, scorer = Reader.of(settings), load_scorer(settings)
    scorer.score(["The first call warms the engine up."])

    given = [(path.name, path.read_bytes().split(b"\n", RECORDS)[:RECORDS]) for path in files]
    print("| Records | Reading, µs a post | Scoring, µs a post | Share |\n|---|---:|---:|---:|")
    for name, records in given or demo_in_each_shape():
        texts = [item.text for record in records if isinstance(item := reader.record(record, "", 0, 0), Post)]
        if not texts:
            parser.error(f"{name} holds no post")
        # Records that are no posts are charged to those that are. Equal texts are scored once, so they count once.
        repeats, distinct = RECORDS // len(records), list(dict.fromkeys(texts))[:SCORED]
        reading = cpu_seconds(partial(read, reader, records * repeats), 7) / (len(texts) * repeats)
        scoring = cpu_seconds(partial(scorer.score, distinct), 3) / len(distinct)
        print(f"| {name} | {reading * 1e6:,.1f} | {scoring * 1e6:,.0f} | {reading / scoring:.2%} |")


if __name__ == "__main__":
    main()
