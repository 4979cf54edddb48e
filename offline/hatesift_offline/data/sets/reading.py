"""What the readers of all public sets share."""

import csv
import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hatesift_models.errors import HatesiftError
from hatesift_models.labels import ATTRIBUTES
from hatesift_offline.data.examples import bucket

HARMLESS = dict.fromkeys(ATTRIBUTES, 0.0)
LIKELY = 0.85  # an attribute that follows from a label, though nobody was asked about it

_LINK = "https://example.org"
_MASKED_LINK = re.compile(r"\[URL\]|\bURL\b|@url\b")
_MASKED_NAME = re.compile(r"\[USER\]|\[NAME\]|\[user\]|<user>")
_OTHER_MASK = re.compile(r"\[linebreak\]|\[subreddit\]|<[a-z]+>")
_SPLITS = {"train": "train", "dev": "dev", "val": "dev", "valid": "dev", "test": "test"}


def rows(folder: Path, name: str | None = None, delimiter: str = ",") -> Iterator[dict[str, str]]:
    """By default from `FOLDER/FOLDER.csv.gz`. Tab-separated sets use no quoting."""
    with _open(folder / (name or f"{folder.name}.csv.gz")) as file:
        yield from csv.DictReader(
            file, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if delimiter == "," else csv.QUOTE_NONE
        )


def lines(path: Path) -> list[str]:
    with _open(path) as file:
        return [line.strip() for line in file.read().removesuffix("\n").split("\n")]


def unmask(text: str) -> str:
    """Each set hides names and links in a way of its own, by which a model could tell the sets apart."""
    return _OTHER_MASK.sub(" ", _MASKED_NAME.sub("@user", _MASKED_LINK.sub(_LINK, text)))


def split_of(row: dict[str, str]) -> str | None:
    return _SPLITS.get(row["split"])


def hold_out(text: str, percent: int) -> str | None:
    """For a set with no official split: `test` for that share of its texts."""
    # The lowest digit of the same draw sets development data aside, so the test takes the higher ones.
    return "test" if bucket(text, 1000) // 10 < percent else None


def _open(path: Path) -> IO[str]:
    try:
        return (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="")
    except OSError as error:
        raise HatesiftError(f"Cannot read {path}: {error.strerror}.") from error
