"""The CPU that a large policy adds to a post, beyond normalising its text.

The policy has 100 rules and 10,000 listed words and phrases. Its other conditions never spare it the reading of a post.
With no file, the posts are the demo's.
"""

import argparse
import random
import string
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from benchmarks.measuring import median_seconds, table
from hatesift_files.rows import InputFile
from hatesift_models.bundle import Bundle
from hatesift_models.labels import ATTRIBUTES, LABELS
from hatesift_models.registry import STARTER
from hatesift_models.scorer import Score
from hatesift_models.text.normalise import normalise
from hatesift_stream.demo.live import FEED
from hatesift_stream.events.posts import Post
from hatesift_stream.policy.matching import Matcher
from hatesift_stream.policy.rules import Rule, Rules
from hatesift_stream.policy.words import readings
from hatesift_stream.sources.reader import Reader

POSTS = 2000


def large_policy(with_words: bool) -> Matcher:
    draw = random.Random(0)

    def word() -> str:
        return "".join(draw.choices(string.ascii_lowercase, k=draw.randint(5, 9)))

    rules = []
    for number in range(25):
        words = [word() for _ in range(300)] + [f"{word()} {word()}" for _ in range(100)]
        listing = {"words": words} if with_words else {"languages": ["xx"]}
        rules += [
            Rule(name=f"staff {number}", authors=[word() for _ in range(20)], then="pass"),
            Rule(name=f"words {number}", then="alert", **listing),
            Rule(name=f"strict {number}", communities=[word()], at_least={"toxicity": draw.random()}, then="review"),
            Rule(name=f"lenient {number}", communities=[word()], below={"hate": draw.random()}, then="pass"),
        ]
    return Matcher(Rules(rule=rules))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", default=FEED)
    found = [item for item in Reader().file(InputFile(parser.parse_args().file)) if isinstance(item, Post)]
    posts = random.Random(0).choices(found, k=POSTS)
    score = Score(
        "normal",
        Bundle.open(STARTER).manifest,
        scores=dict.fromkeys(LABELS, 0.1),
        attributes=dict.fromkeys(ATTRIBUTES, 0.1),
    )

    def microseconds(work: Callable[[Post], object]) -> float:
        return median_seconds(lambda: list(map(work, posts)), runs=15) / POSTS * 1e6

    with_words = large_policy(with_words=True)
    without_words = large_policy(with_words=False)
    normalising = microseconds(lambda post: normalise(post.text))
    reading = microseconds(lambda post: readings(post.text))
    # A difference of two large times would drown in their noise, so the texts are normalised beforehand.
    with patch("hatesift_stream.policy.matching.readings", {post.text: readings(post.text) for post in posts}.get):
        matching = microseconds(lambda post: with_words.first(post, score))
    print(f"A post has {sum(len(post.text) for post in posts) / POSTS:.0f} characters on average.")
    table(
        ["Step", "µs a post"],
        ("100 rules without words", microseconds(lambda post: without_words.first(post, score))),
        ("With words: normalising", normalising),
        ("With words: finding ambiguous disguises, and normalising those posts again", reading - normalising),
        ("With words: 100 rules and 10,000 words", matching),
    )
