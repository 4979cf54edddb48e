"""Labelled posts, and their division into training and development data."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from hatesift_models.text.normalise import normalise

# The classes that a label allows, in the order hate, offensive, normal. Many sets say only "not hate".
ALLOWED = {
    "hate": (True, False, False),
    "offensive": (False, True, False),
    "normal": (False, False, True),
    "not_hate": (False, True, True),
}


class Example(NamedTuple):
    text: str
    label: str
    split: str | None = None  # train, dev or test


def bucket(text: str, buckets: int) -> int:
    """A stable draw that keeps the copies of a text together."""
    return zlib.crc32(_fingerprint(normalise(text)).encode()) % buckets


def divide(examples: Iterable[Example]) -> tuple[list[Example], list[Example]]:
    """Normalised training and development examples. No text is in both, and none is in a test row."""
    splits: dict[str, list[Example]] = {"test": [], "dev": [], "train": []}
    for text, label, split in examples:
        split = split or ("dev" if bucket(text, 10) == 0 else "train")
        splits[split].append(Example(normalise(text), label, split))
    taken = {""}
    for split, rows in splits.items():
        splits[split] = [row for row in rows if _fingerprint(row.text) not in taken]
        taken.update(_fingerprint(row.text) for row in rows)
    return splits["train"], splits["dev"]


def _fingerprint(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
