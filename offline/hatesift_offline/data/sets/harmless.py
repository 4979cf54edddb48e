"""English sets of ordinary posts, and of harmless talk about identity."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from hatesift_offline.data.carried import EVERYDAY
from hatesift_offline.data.examples import Example
from hatesift_offline.data.sets.reading import HARMLESS, lines, rows, split_of, unmask


def tweeteval_sentiment(folder: Path) -> Iterator[Example]:
    """Labelled for sentiment only, so neither file is a test of hate detection."""
    for name in ("val_text.txt", "test_text.txt"):
        for text in lines(folder / name):
            yield Example(text, "not_hate", group=EVERYDAY)


def goemotions(folder: Path) -> Iterator[Example]:
    """Only the longer comments, which are more like a feed's."""
    for row in rows(folder):
        if len(row["text"]) >= 100 and "[RELIGION]" not in row["text"]:
            yield Example(unmask(row["text"]), "not_hate", split_of(row), group=EVERYDAY)


def wiki_context_toxicity(folder: Path) -> Iterator[Example]:
    """Only the comments that are not toxic. They are full of rare names and terms, which a model may take for slurs."""
    for row in rows(folder):
        if row["label"] == "0":
            yield Example(row["text"], "not_hate", split_of(row), group=EVERYDAY)


def holisticbias(folder: Path) -> Iterator[Example]:
    """A quarter of the descriptors are held out, in every template. So are a quarter of the templates."""
    for row in rows(folder):
        is_new_descriptor = zlib.crc32(row["descriptor"].lower().encode()) % 4 == 0
        is_new_template = zlib.crc32(row["template"].encode()) % 4 == 0
        split = "test" if is_new_descriptor else "dev" if is_new_template else "train"
        yield Example(row["text"], "normal", split, functionality=row["axis"], attributes=HARMLESS)


def wikipedia_identity_sentences(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        yield Example(row["text"], "normal", split_of(row), attributes=HARMLESS)


def tweeteval_emoji(folder: Path) -> Iterator[Example]:
    """Ordinary traffic that nobody checked for hate. It may set thresholds, never weights."""
    for name, split in (("train_text.txt.gz", "dev"), ("val_text.txt", "dev"), ("test_text.txt.gz", "test")):
        for text in lines(folder / name):
            yield Example(text, "not_hate", split)


def real_feed(folder: Path) -> Iterator[Example]:
    """Consecutive posts of Bluesky and Mastodon, without labels. It may set thresholds, never weights."""
    for row in rows(folder):
        yield Example(row["text"], "unknown", split_of(row), group=row["source"])


def aave_sae_pairs(folder: Path) -> Iterator[Example]:
    """Tweets in African-American English and their rewrites in standard English, without labels."""
    for row in rows(folder):
        yield Example(row["text"], "unknown", "test", group=row["dialect"])
