"""Processor time that the file reader takes per post, in each format, and to refuse a gzip bomb."""

import csv
import gzip
import json
import random
import tempfile
import time
import timeit
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import openpyxl
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from hatesift_files.records import decode_object
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError

POSTS = 20_000
WORDS = "the street garden opened today, and our neighbours brought seedlings, benches and café lemonade".split()


def write_posts(folder: Path) -> None:
    choose = random.Random(0).choices
    posts = [
        {"id": str(10**18 + number), "text": " ".join(choose(WORDS, k=18)), "author": str(number % 997), "lang": "en"}
        for number in range(POSTS)
    ]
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


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=5))


def read_all(path: Path) -> None:
    deque(InputFile(path), 0)


def read_bomb(path: Path) -> None:
    with suppress(HatesiftError):
        read_all(path)
        raise SystemExit(f"{path.name} was not refused")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_posts(folder := Path(name))
        lines = (folder / "posts.jsonl").read_bytes().splitlines()
        jobs = {path.name: partial(read_all, path) for path in sorted(folder.iterdir())}
        for decode in (orjson.loads, decode_object):
            jobs[decode.__name__] = lambda decode=decode: deque(map(decode, lines), 0)
        for job, work in jobs.items():
            print(f"{job:16}{seconds(work) / POSTS * 1e6:6.2f} µs a post")
        for job, filler in (("endless line", b"a"), ("blank lines", b"\n")):
            (bomb := folder / "bomb.jsonl.gz").write_bytes(gzip.compress(filler * 2**20) * 4096)
            print(f"{job:16}{seconds(partial(read_bomb, bomb)):6.2f} s to refuse 4 GiB")


if __name__ == "__main__":
    main()
