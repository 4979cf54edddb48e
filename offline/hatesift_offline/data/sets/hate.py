"""English sets that label hate."""

import re
from collections.abc import Iterator
from pathlib import Path

from hatesift_offline.data.examples import Example, bucket
from hatesift_offline.data.sets.reading import LIKELY, rows, split_of, unmask

# How the sets' codes and names for groups fall under our targets.
_TARGET_CODES = {
    "race": r"^(bla|african|asi|arab|hisp|mex|non\.white|mix|eth|indig|abo|trav|caucasian|ind)",
    "religion": r"^(mus|jew|islam|sikh|hind|christian|buddh|other\.religion)",
    "gender": r"(?<!gay)(?<!gay\.)wom|^trans|^gendermin",
    "sexuality": r"^(gay|bis|lgbt|homosexual|asexual|heterosexual)",
    "disability": r"^dis",
    "origin": r"^(immig|ref|asy|for|nat\.|pol$|russian|europe|other\.national)",
}


def davidson(folder: Path) -> Iterator[Example]:
    """It has no official split: a fifth is held out for testing."""
    for row in rows(folder, "labeled_data.csv.gz"):
        draw = bucket(row["tweet"], 25)
        split = "test" if draw < 5 else "dev" if draw < 7 else "train"
        yield Example(row["tweet"], ("hate", "offensive", "normal")[int(row["class"])], split)


def dynahate(folder: Path) -> Iterator[Example]:
    for row in rows(folder, "dynahate_v0.2.3.csv.gz"):
        yield _adversarial(row, row["label"] == "hate", row["split"])


def hatemoji(folder: Path) -> Iterator[Example]:
    for name, split in (("train", "train"), ("validation", "dev"), ("test", "test")):
        for row in rows(folder, f"{name}.csv"):
            yield _adversarial(row, row["label_gold"] == "1", split)


def hatexplain(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        if row["label"] != "undecided":
            label = row["label"].removesuffix("speech")
            yield Example(unmask(row["text"]), label, split_of(row), targets=_targets(row["targets"]))


def measuring_hate_speech(folder: Path) -> Iterator[Example]:
    """Keeps the comments on which the vote and the score agree. One without a vote was not voted hate."""
    for row in rows(folder, "comments.csv.gz"):
        vote = row["label"] or "0"
        if row["score_above_0"] in ("", vote):
            yield Example(unmask(row["text"]), "hate" if vote == "1" else "not_hate")


def edos(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        if row["label_sexist"] == "sexist":
            threat = LIKELY if "threats" in row["label_category"] else 0.0
            yield Example(unmask(row["text"]), "hate", split_of(row), ("gender",), attributes={"threat": threat})
        else:
            yield Example(unmask(row["text"]), "not_hate", split_of(row))


def guest_misogyny(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        is_hate = row["level_1"] == "Misogynistic"
        yield Example(row["text"], "hate" if is_hate else "not_hate", split_of(row), ("gender",) if is_hate else None)


def cad(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        label = "hate" if "Identity" in row["labels"] else "offensive" if "Abuse" in row["labels"] else "not_hate"
        yield Example(unmask(row["text"]), label, split_of(row))


def gab_hate_corpus(folder: Path) -> Iterator[Example]:
    """A call for violence may aim at anyone, so alone it is a threat and not known to be hate."""
    for row in rows(folder):
        label = "hate" if row["hd"] == "1" else "toxic" if row["cv"] == "1" else "not_hate"
        attributes = {"threat": LIKELY} if row["cv"] == "1" else {}
        yield Example(row["text"], label, split_of(row), attributes=attributes)


def sbic(folder: Path) -> Iterator[Example]:
    """Hate is what all raters found offensive to a protected group. Its authors' test split may train."""
    for row in rows(folder):
        offensive = float(row["offensiveYN"] or 0)
        is_protected = re.search("race|gender|culture|disabled", row["targetCategory"])
        label = "hate" if offensive == 1 and is_protected else "not_hate" if offensive == 0 else "unknown"
        attributes = {"sexual_explicit": float(row["sexYN"])}
        yield Example(row["text"], label, None, _targets(row["targetMinority"]), attributes=attributes)


def _adversarial(row: dict[str, str], is_hate: bool, split: str) -> Example:
    attributes = {"threat": LIKELY} if row["type"].startswith("threatening") else {}
    return Example(
        row["text"], "hate" if is_hate else "not_hate", split, _targets(row["target"]), attributes=attributes
    )


def _targets(cell: str) -> tuple[str, ...] | None:
    codes = re.findall(r"[\w.]+", cell.lower().replace("folks", ""))
    found = (target for target, pattern in _TARGET_CODES.items() if any(re.search(pattern, code) for code in codes))
    return tuple(found) or None
