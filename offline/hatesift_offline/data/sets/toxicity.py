"""English sets that label toxicity and its kinds."""

from collections.abc import Iterator
from pathlib import Path

from hatesift_offline.data.examples import Example
from hatesift_offline.data.sets.reading import HARMLESS, LIKELY, hold_out, lines, rows, split_of

_JIGSAW_COLUMNS = {"severe_toxicity": "severe_toxic", "insult": "insult", "profanity": "obscene", "threat": "threat"}
_CIVIL_COLUMNS = {name: name for name in HARMLESS} | {"profanity": "obscene"}
_CIVIL_TEST_PERCENT = 20


def jigsaw_toxic(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        if row["toxic"] == "0":
            yield Example(row["text"], "normal", split_of(row), attributes=HARMLESS)
            continue
        kinds = {name: float(row[column]) for name, column in _JIGSAW_COLUMNS.items() if row[column]}
        label = {"1": "hate", "0": "not_hate", "": "toxic"}[row["identity_hate"]]
        yield Example(row["text"], label, split_of(row), attributes={"toxicity": 1.0, **kinds})


def civil_comments(folder: Path) -> Iterator[Example]:
    """Attributes are the shares of raters who saw them. The second file holds toxic comments alone."""
    for row in rows(folder, "scored_sample.csv.gz"):
        attributes = {name: float(row[column]) for name, column in _CIVIL_COLUMNS.items()}
        yield _civil_comment(row["text"], float(row["identity_attack"]), attributes)
    for row in rows(folder, "toxic_spans_positives.csv.gz"):
        kinds = ("insult", "obscene", "threat", "identity_attack")
        share = {kind: int(row[f"votes_{kind}"]) / int(row["n_annotators"]) for kind in kinds}
        attributes = {"toxicity": 0.75, "insult": share["insult"], "profanity": share["obscene"]}
        yield _civil_comment(row["text"], share["identity_attack"], attributes | {"threat": share["threat"]})


def convabuse(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        raters = int(row["n_annotators"])
        abusive = sum(int(row[f"is_abuse.-{degree}"]) for degree in (1, 2, 3))
        names_identity = any(row[kind] != "0" for kind in ("ableist", "homophobic", "racist", "sexist", "transphobic"))
        attributes = {"toxicity": abusive / raters, "sexual_explicit": int(row["sex_harassment"]) / raters}
        yield Example(row["text"], "unknown" if names_identity else "not_hate", split_of(row), attributes=attributes)


def tweeteval_offensive(folder: Path) -> Iterator[Example]:
    """Its offensive class takes in swearing, insults and hate."""
    for name, split in (("train", "train"), ("val", "dev"), ("test", "test")):
        for text, label in zip(lines(folder / f"{name}_text.txt"), lines(folder / f"{name}_labels.txt"), strict=True):
            attributes = {"toxicity": LIKELY if label == "1" else 0.0}
            yield Example(text, "toxic" if label == "1" else "normal", split, attributes=attributes)


def _civil_comment(text: str, identity_attack: float, attributes: dict[str, float]) -> Example:
    label = "hate" if identity_attack >= 0.6 else "unknown" if identity_attack > 0.2 else "not_hate"
    return Example(text, label, hold_out(text, _CIVIL_TEST_PERCENT), attributes=attributes)
