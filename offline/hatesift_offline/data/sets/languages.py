"""Sets in other languages. Most come as one table with `text`, `lang`, `label` and `split`."""

from collections.abc import Iterator
from pathlib import Path

from hatesift_offline.data.examples import Example
from hatesift_offline.data.sets.reading import HARMLESS, hold_out, lines, rows, split_of, unmask

_TEST_PERCENT = 15
_JIGSAW_TEST_PERCENT = 30


def table(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        if row["label"]:
            yield _example(row, split_of(row) or hold_out(row["text"], _TEST_PERCENT))


def jigsaw_multi(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        yield _example(row, hold_out(row["text"], _JIGSAW_TEST_PERCENT))


def kmhas(folder: Path) -> Iterator[Example]:
    """Its training split is not needed: the development split takes that place."""
    for row in rows(folder):
        yield _example(row, "test" if row["split"] == "test" else None)


def told_br(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        if row["label"]:
            example = _example(row, split_of(row))
            votes = {"insult": int(row["insult"]) / 3, "profanity": int(row["obscene"]) / 3}
            yield example._replace(attributes={**example.attributes, **votes})


def offenseval_tr(folder: Path) -> Iterator[Example]:
    def example(text: str, label: str, split: str | None) -> Example:
        return _example({"text": text, "label": "toxic" if label == "OFF" else "normal", "lang": "tr"}, split)

    for row in rows(folder, "offenseval-tr-training-v1.tsv.gz", "\t"):
        yield example(row["tweet"], row["subtask_a"], None)
    labels = dict(line.split(",") for line in lines(folder / "offenseval-tr-labela-v1.tsv"))
    for row in rows(folder, "offenseval-tr-testset-v1.tsv", "\t"):
        yield example(row["tweet"], labels[row["id"]], "test")


def _example(row: dict[str, str], split: str | None) -> Example:
    attributes = HARMLESS if row["label"] == "normal" else {}
    return Example(unmask(row["text"]), row["label"], split, attributes=attributes, language=row["lang"])
