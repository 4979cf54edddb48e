"""Labelled posts, and their division into training and development data."""

import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hatesift_models.text.normalise import normalise

LIKELY = 0.5  # A rating from here up means yes.
# The classes that a label allows, in the order hate, offensive, normal. Many sets say only "not hate".
ALLOWED = {
    "hate": (True, False, False),
    "offensive": (False, True, False),
    "normal": (False, False, True),
    "not_hate": (False, True, True),
    "toxic": (True, True, False),
    "unknown": (True, True, True),  # The data gives only attributes.
}


class Example(NamedTuple):
    text: str
    label: str
    split: str | None = None  # train, dev or test
    targets: tuple[str, ...] | None = None  # None when the data does not say
    topics: tuple[str, ...] | None = None
    author: str | None = None
    followers: int | None = None
    following: int | None = None
    group: str | None = None  # the identity that the post mentions
    functionality: str | None = None  # the test that it belongs to in a suite such as HateCheck
    id: str | None = None
    attributes: Mapping[str, float] = {}  # those that the data gives, from 0 to 1
    language: str | None = None
    source: str | None = None  # the set that it comes from
    is_open: bool = False  # whether its licence lets a bundle carry it
    weight: float = 1  # how often an epoch shows it, on average

    @property
    def is_hate(self) -> bool:
        return self.label == "hate"

    @property
    def kind(self) -> str:
        """The label with the likely attributes. Posts of one kind give a model nothing to tell apart."""
        return " ".join([self.label, *(name for name, value in self.attributes.items() if value >= LIKELY)])

    @property
    def settles_hate(self) -> bool:
        """Whether the label says if the post is hate."""
        return self.label not in ("toxic", "unknown")


def bucket(text: str, buckets: int) -> int:
    """A stable draw that keeps the copies of a text together."""
    return zlib.crc32(fingerprint(normalise(text)).encode()) % buckets


def divide(examples: Iterable[Example]) -> tuple[list[Example], list[Example]]:
    """Normalised training and development examples. No text is in both, and none is in a test row."""
    splits: dict[str, list[Example]] = {"test": [], "dev": [], "train": []}
    for example in examples:
        split = example.split or ("dev" if bucket(example.text, 10) == 0 else "train")
        splits[split].append(example._replace(text=normalise(example.text), split=split))
    taken = {""}
    for split, rows in splits.items():
        splits[split] = [row for row in rows if fingerprint(row.text) not in taken]
        taken.update(fingerprint(row.text) for row in rows)
    return splits["train"], splits["dev"]


def fingerprint(text: str) -> str:
    """What the copies of a normalised text have in common."""
    return "".join(filter(str.isalnum, text.lower()))
