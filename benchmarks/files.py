"""Processor time that the file reader takes per post, in each format, and to refuse a gzip bomb."""

import argparse
import csv
import gzip
import json
import random
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path

import openpyxl
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measuring import median_seconds, scratch, table
from benchmarks.posts import as_post
from hatesift_files.records import decode_object
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError

RUNS = 5
WORDS = "the street garden opened today, and our neighbours brought seedlings, benches and café lemonade".split()


def write_each_format(folder: Path, count: int) -> None:
    draw = random.Random(0)
    posts = [as_post(n, " ".join(draw.choices(WORDS, k=18))) for n in range(count)]
    rows = [list(posts[0]), *(list(post.values()) for post in posts)]
    (folder / "posts.jsonl").write_bytes(b"\n".join(map(orjson.dumps, posts)))
    (folder / "posts.json").write_text(json.dumps(posts))
    with (folder / "posts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    pq.write_table(pa.Table.from_pylist(posts), folder / "posts.parquet")
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "posts.xlsx")


def read_all(path: Path) -> None:
    deque(InputFile(path), 0)


def read_bomb(path: Path) -> None:
    with suppress(HatesiftError):
        read_all(path)
        raise SystemExit(f"{path.name} was not refused")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    count = parser.parse_args().count
    with scratch() as folder:
        write_each_format(folder, count)
        lines = (folder / "posts.jsonl").read_bytes().splitlines()
        jobs = {path.name: partial(read_all, path) for path in sorted(folder.iterdir())}
        for decode in (orjson.loads, decode_object):
            jobs[decode.__name__] = lambda decode=decode: deque(map(decode, lines), 0)
        table(["", "CPU µs a post"], *((job, median_seconds(work, RUNS) / count * 1e6) for job, work in jobs.items()))

        rows = []
        bomb = folder / "bomb.jsonl.gz"
        for kind, filler in (("An endless line", b"a"), ("Blank lines", b"\n")):
            bomb.write_bytes(gzip.compress(filler * 2**20) * 4096)
            rows.append((kind, f"{median_seconds(partial(read_bomb, bomb), RUNS):.2f}"))
        table(["4 GiB, packed", "CPU seconds to refuse it"], *rows)
