"""The posts that the benchmarks work on."""

import argparse
import html
import random
from collections.abc import Iterable
from pathlib import Path

import orjson

from hatesift_files.rows import InputFile
from hatesift_models.network.engine import usable_cores
from hatesift_models.text.normalise import normalise
from hatesift_stream.events.posts import Post
from hatesift_stream.sources.reader import Reader

FIRST_ID = 10**18  # Ids are as long as a platform's.


def posts_parser(description: str | None, several: bool = False) -> argparse.ArgumentParser:
    """The options of a part that works on a file of posts, or on several."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("posts", type=Path, nargs="+" if several else None, help="any file that Hatesift reads")
    parser.add_argument("--count", type=int, help="use a random sample of at most this many posts")
    return parser


def announced_texts(path: Path, count: int | None) -> list[str]:
    texts = distinct_texts(path)[:count]
    print(f"\n{path.name}: {describe(texts)}, on {usable_cores()} cores", flush=True)
    return texts


def describe(texts: list[str]) -> str:
    return f"{len(texts):,} distinct posts of {sum(map(len, texts)) / len(texts):.0f} characters on average"


def distinct_texts(path: Path) -> list[str]:
    """In a seeded random order, so that any first part is a random sample.

    They are distinct as the model sees them, so nothing can be looked up. Entities are decoded, since a peer would
    otherwise pay for tokens that Hatesift never sees.
    """
    posts = (item for item in Reader().file(InputFile(path)) if isinstance(item, Post))
    texts = list({normalise(post.text): html.unescape(post.text) for post in posts}.values())
    random.Random(0).shuffle(texts)
    return texts


def extended(texts: list[str], count: int) -> list[str]:
    """Where the real posts run out, one's first half is joined to another's second."""
    draw = random.Random(0)
    more = dict.fromkeys(texts[:count])
    while len(more) < count:
        first, second = (text.split() for text in draw.sample(texts, 2))
        more[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = None
    return list(more)


def as_post(n: int, text: str) -> dict[str, str]:
    return {"id": str(FIRST_ID + n), "text": text, "author": str(n % 9973), "lang": "en"}


def write_posts(path: Path, texts: Iterable[str]) -> Path:
    path.write_bytes(b"".join(orjson.dumps(as_post(n, text)) + b"\n" for n, text in enumerate(texts)))
    return path
