"""Public data sets, read from one folder that has a subfolder for each."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from hatesift_models.errors import HatesiftError
from hatesift_models.files.rows import InputFile
from hatesift_offline.data.carried import EVERYDAY
from hatesift_offline.data.examples import Example, bucket
from hatesift_offline.data.labelled import LabelOptions, read_examples, read_fields

_PLACEHOLDER = re.compile(r"<[a-z]+>")
_LINK = "https://example.org"


# How DynaHate's and Hatemoji's codes and HateXplain's names fall under our targets.
_TARGET_CODES = {
    "race": r"^(bla|african|asi|arab|hisp|mex|non\.white|mix|eth|indig|abo|trav|caucasian|ind)",
    "religion": r"^(mus|jew|islam|sikh|hind|christian|buddh|other\.religion)",
    "gender": r"(?<!gay)(?<!gay\.)wom|^trans|^gendermin",
    "sexuality": r"^(gay|bis|lgbt|homosexual|asexual|heterosexual)",
    "disability": r"^dis",
    "origin": r"^(immig|ref|asy|for|nat\.|pol$|russian|europe|other\.national)",
}


class PublicSet(NamedTuple):
    folder: str
    reader: Callable[[Path], Iterator[Example]]
    licence: str | None = None
    credit: str | None = None

    def read(self, data: Path) -> list[Example]:
        return list(self.reader(data / self.folder))


def _targets(cell: str) -> tuple[str, ...] | None:
    codes = re.findall(r"[\w.]+", cell.lower())
    found = (target for target, pattern in _TARGET_CODES.items() if any(re.search(pattern, code) for code in codes))
    return tuple(found) or None


def _davidson(folder: Path) -> Iterator[Example]:
    """It has no official split: a fifth is held out for testing."""
    for row in read_fields(folder / "labeled_data.csv.gz"):
        draw = bucket(row["text"], 25)
        split = "test" if draw < 5 else "dev" if draw < 7 else "train"
        yield Example(row["text"], ("hate", "offensive", "normal")[int(row["class"])], split)


def _dynahate(folder: Path) -> Iterator[Example]:
    for row in read_fields(folder / "dynahate_v0.2.3.csv.gz"):
        label = "hate" if row["label"] == "hate" else "not_hate"
        yield Example(row["text"], label, row["split"], targets=_targets(row["target"]))


def _hatexplain(folder: Path) -> Iterator[Example]:
    for row in read_fields(folder / "hatexplain.csv.gz"):
        if row["label"] != "undecided":
            text = _PLACEHOLDER.sub("", row["text"].replace("<user>", "@user"))
            split = row["split"].replace("val", "dev")
            yield Example(text, row["label"].removesuffix("speech"), split, targets=_targets(row["targets"]))


def _measuring_hate_speech(folder: Path) -> Iterator[Example]:
    """Keeps the comments on which the vote and the score agree. One without a vote was not voted hate."""
    for row in read_fields(folder / "comments.csv.gz"):
        vote = row["label"] or "0"
        if row["score_above_0"] in ("", vote):
            yield Example(row["text"].replace("URL", _LINK), "hate" if vote == "1" else "not_hate")


def _hatemoji(folder: Path) -> Iterator[Example]:
    for name, split in (("train", "train"), ("validation", "dev"), ("test", "test")):
        for row in read_fields(folder / f"{name}.csv"):
            label = "hate" if row["label_gold"] == "1" else "not_hate"
            yield Example(row["text"], label, split, targets=_targets(row["target"]))


def _everyday_tweets(folder: Path) -> Iterator[Example]:
    """Labelled for sentiment only, so neither file is a test of hate detection."""
    for name in ("val_text.txt", "test_text.txt"):
        for row in read_fields(folder / name):
            yield Example(row["text"], "not_hate", group=EVERYDAY)


def _hatecheck(folder: Path) -> Iterator[Example]:
    """English or Italian. As test rows, they keep any copy of a case in another set out of training."""
    name = "hatecheck_cases_final_italian.csv" if folder.name.endswith("_it") else "test_suite_cases.csv"
    return (example._replace(split="test") for example in read_examples(InputFile(folder / name), LabelOptions()))


def _emoji_tweets(folder: Path) -> Iterator[Example]:
    """Ordinary traffic that nobody checked for hate. It may set thresholds, never weights."""
    for name, split in (("train_text.txt.gz", "dev"), ("val_text.txt", "dev"), ("test_text.txt.gz", "test")):
        for row in read_fields(folder / name):
            yield Example(row["text"], "not_hate", split)


def _mapped(name: str, mapping: str, column: str | None = None) -> Callable[[Path], Iterator[Example]]:
    return lambda folder: iter(read_examples(InputFile(folder / name), LabelOptions.parse(column, mapping)))


# Each allows commercial use.
STARTER_SETS = (
    PublicSet("davidson2017", _davidson, "MIT", "Davidson, Warmsley, Macy and Weber (2017) and their annotators"),
    PublicSet("dynahate", _dynahate, "MIT", "Vidgen, Thrush, Waseem and Kiela (2021) and their annotators"),
    PublicSet("hatexplain", _hatexplain, "MIT", "Mathew et al. (2021) and their annotators"),
    PublicSet(
        "measuring_hate_speech",
        _measuring_hate_speech,
        "CC BY 4.0",
        "Kennedy, Bacon, Sahn and von Vacano (2020), Sachdeva et al. (2022) and their annotators",
    ),
    PublicSet("hatemoji_build", _hatemoji, "CC BY 4.0", "Kirk et al. (2021) and their annotators"),
    PublicSet(
        "tweeteval_sentiment",
        _everyday_tweets,
        "CC BY 3.0",
        "Rosenthal, Farra and Nakov (2017), Barbieri et al. (2020)",
    ),
)
_WASEEM = "racism=hate,sexism=hate,none=not_hate"
PUBLIC_SETS = {
    source.folder: source
    for source in (
        *STARTER_SETS,
        PublicSet("hatecheck", _hatecheck),
        PublicSet("hatecheck_it", _hatecheck),
        PublicSet("tweeteval_emoji", _emoji_tweets),
        PublicSet(
            "covid_hate", _mapped("annotations.csv", "non-asian aggression=hate,counterhate=not_hate,neutral=not_hate")
        ),
        PublicSet("waseem2016", _mapped("tweets.csv", _WASEEM)),
        PublicSet("waseem2016_authors", _mapped("tweets.csv.gz", _WASEEM)),
        PublicSet("offenseval_tr", _mapped("offenseval-tr-training-v1.tsv.gz", "off=hate,not=not_hate", "subtask_a")),
    )
}


def read_public(name: str | None, data: Path) -> list[Example]:
    if name not in PUBLIC_SETS:
        raise HatesiftError(f"With a folder as --data, the experiment's data must be one of {', '.join(PUBLIC_SETS)}.")
    return PUBLIC_SETS[name].read(data)
