"""Memory over many distinct posts through `hatesift run`, with the cache on. A tiny model makes it quick."""

import argparse
import sys
import time

from benchmarks.measuring import megabytes, scratch, started, table
from benchmarks.posts import write_posts

READINGS = 5
LAST_READING = 0.99  # The share of the posts at which it is taken, since the process ends with the last one.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--count", type=int, default=1_000_000)
    arguments = parser.parse_args()
    texts = (f"{'well ' * (n % 7)}the garden {n:x}" for n in range(arguments.count))
    step = arguments.count * LAST_READING / READINGS
    seen = 0
    rows = []
    with scratch() as folder:
        posts = write_posts(folder / "in.jsonl", texts)
        labeled = folder / "labeled.jsonl"
        labeled.touch()
        with labeled.open("rb") as output, started("run", posts, "--out", folder, model=arguments.model) as process:
            while process.poll() is None:
                seen += output.read().count(b"\n")
                if seen >= step * (len(rows) + 1):
                    rows.append((f"{seen:,}", megabytes(process.memory_info().rss)))
                time.sleep(0.2)
            seen += output.read().count(b"\n")
    if seen != arguments.count:
        sys.exit("hatesift run did not label every post once")
    table(["Posts", "Memory"], *rows)
