"""HateCheck, in several languages. As test rows, its cases keep their copies in other sets out of training."""

from collections.abc import Iterator
from pathlib import Path

from hatesift_offline.data.examples import Example
from hatesift_offline.data.sets.reading import rows


def english(folder: Path) -> Iterator[Example]:
    for row in rows(folder, "test_suite_cases.csv"):
        yield _case(row, row["test_case"], row["label_gold"] == "hateful", "en")


def italian(folder: Path) -> Iterator[Example]:
    for row in rows(folder, "hatecheck_cases_final_italian.csv"):
        yield _case(row, row["test_case"], row["label_gold"] == "hateful", "it")


def multilingual(folder: Path) -> Iterator[Example]:
    for row in rows(folder):
        yield _case(row, row["text"], row["label"] == "hate", row["lang"])


def _case(row: dict[str, str], text: str, is_hate: bool, language: str) -> Example:
    label = "hate" if is_hate else "not_hate"
    group = row["target_ident"] or None
    return Example(text, label, "test", group=group, functionality=row["functionality"], language=language)
