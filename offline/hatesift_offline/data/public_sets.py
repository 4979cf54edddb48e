"""The public sets that the starter learns from. Each allows commercial use."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from hatesift_offline.data.examples import Example, bucket
from hatesift_offline.data.labelled import read_fields

_PLACEHOLDER = re.compile(r"<[a-z]+>")
_LINK = "https://example.org"


class PublicSet(NamedTuple):
    name: str
    licence: str
    credit: str
    read: Callable[[Path], Iterator[Example]]


def _davidson(folder: Path) -> Iterator[Example]:
    """It has no official split: a fifth is held out for testing."""
    for row in read_fields(folder / "labeled_data.csv.gz"):
        draw = bucket(row["text"], 25)
        split = "test" if draw < 5 else "dev" if draw < 7 else "train"
        yield Example(row["text"], ("hate", "offensive", "normal")[int(row["class"])], split)


def _dynahate(folder: Path) -> Iterator[Example]:
    for row in read_fields(folder / "dynahate_v0.2.3.csv.gz"):
        yield Example(row["text"], "hate" if row["label"] == "hate" else "not_hate", row["split"])


def _hatexplain(folder: Path) -> Iterator[Example]:
    for row in read_fields(folder / "hatexplain.csv.gz"):
        if row["label"] != "undecided":
            text = _PLACEHOLDER.sub("", row["text"].replace("<user>", "@user"))
            yield Example(text, row["label"].removesuffix("speech"), row["split"].replace("val", "dev"))


def _measuring_hate_speech(folder: Path) -> Iterator[Example]:
    """Keeps the comments on which the vote and the score agree. One without a vote was not voted hate."""
    for row in read_fields(folder / "comments.csv.gz"):
        vote = row["label"] or "0"
        if row["score_above_0"] in ("", vote):
            yield Example(row["text"].replace("URL", _LINK), "hate" if vote == "1" else "not_hate")


def _hatemoji(folder: Path) -> Iterator[Example]:
    for name, split in (("train", "train"), ("validation", "dev"), ("test", "test")):
        for row in read_fields(folder / f"{name}.csv"):
            yield Example(row["text"], "hate" if row["label_gold"] == "1" else "not_hate", split)


def _everyday_tweets(folder: Path) -> Iterator[Example]:
    """Labelled for sentiment only, so neither file is a test of hate detection."""
    for name in ("val_text.txt", "test_text.txt"):
        for row in read_fields(folder / name):
            yield Example(row["text"], "not_hate")


def hatecheck(data: Path) -> Iterator[Example]:
    """As test rows, which keeps any copy of a case in another set out of training."""
    for row in read_fields(data / "hatecheck" / "test_suite_cases.csv"):
        yield Example(row["text"], "hate" if row["label_gold"] == "hateful" else "not_hate", "test")


STARTER_SETS = (
    PublicSet("davidson2017", "MIT", "Davidson, Warmsley, Macy and Weber (2017) and their annotators", _davidson),
    PublicSet("dynahate", "MIT", "Vidgen, Thrush, Waseem and Kiela (2021) and their annotators", _dynahate),
    PublicSet("hatexplain", "MIT", "Mathew et al. (2021) and their annotators", _hatexplain),
    PublicSet(
        "measuring_hate_speech",
        "CC BY 4.0",
        "Kennedy, Bacon, Sahn and von Vacano (2020), Sachdeva et al. (2022) and their annotators",
        _measuring_hate_speech,
    ),
    PublicSet("hatemoji_build", "CC BY 4.0", "Kirk et al. (2021) and their annotators", _hatemoji),
    PublicSet(
        "tweeteval_sentiment",
        "CC BY 3.0",
        "Rosenthal, Farra and Nakov (2017), Barbieri et al. (2020)",
        _everyday_tweets,
    ),
)
