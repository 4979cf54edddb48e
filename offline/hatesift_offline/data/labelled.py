"""Users' labelled files as examples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hatesift_models.errors import HatesiftError
from hatesift_models.files.records import BadRow, Row, read_count
from hatesift_models.files.rows import InputFile
from hatesift_models.files.tables import column_name
from hatesift_models.labels import TARGETS
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_offline.data.examples import ALLOWED, Example

LABEL_COLUMNS = ("label", "label_gold", "class", "category")
_SPELLINGS = {
    "hate": ("hateful", "hatespeech", "hate_speech", "1", "true", "yes"),
    "offensive": ("offensive_language",),
    "normal": ("neither",),
    "not_hate": ("nothate", "non_hateful", "not_hateful", "non_hate", "no_hate", "nohate", "0", "false", "no"),
}
_LABELS = {spelling: label for label, others in _SPELLINGS.items() for spelling in (label, *others)}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("dev", "development", "val", "valid", "validation"), "dev"
)


@dataclass(frozen=True)
class LabelOptions:
    column: str | None = None
    mapping: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, column: str | None, mapping: str | None) -> "LabelOptions":
        """`mapping` is written as `0=hate,1=offensive,2=normal,undecided=skip`."""
        pairs = [pair.rpartition("=") for pair in mapping.split(",")] if mapping else []
        if not all(equals and _key(label) in (*ALLOWED, "skip") for _, equals, label in pairs):
            raise HatesiftError(f"--label-map takes pairs such as 0=hate,1=normal. Use {', '.join(ALLOWED)} or skip.")
        return cls(column, {_key(value): _key(label) for value, _, label in pairs})


def read_examples(file: InputFile, options: LabelOptions) -> list[Example]:
    """All of the file or an error: a figure or a model from a silently shortened file would mislead."""
    rows = list(whole_rows(file))
    if not rows:
        raise HatesiftError(f"{file.path} holds no posts.")
    wanted = (options.column, column_name(options.column)) if options.column else LABEL_COLUMNS
    column = next((name for name in wanted if name in rows[0].fields), None)
    if column is None:
        found = ", ".join(map(repr, rows[0].fields))
        raise HatesiftError(f"{file.path} has no column {wanted[0]}, only {found}. Name it with --label-column.")

    # 1 is hate only in a plain yes-or-no column. In Davidson's `class`, for one, 0 is.
    yes_or_no = column_name(column) not in ("class", "category") and not options.mapping
    labels = {key: label for key, label in _LABELS.items() if yes_or_no or not key.isdigit()} | options.mapping
    values = [_key(row.fields.get(column)) for row in rows]
    if unknown := sorted(set(values) - labels.keys()):
        shown = ", ".join(repr(value[:30]) for value in unknown[:8])
        raise HatesiftError(
            f"{file.path} has unknown labels in {column}: {shown}. "
            f"Map every value with --label-map, as in 0=hate,1=offensive,2=normal (or not_hate, or skip)."
        )
    return [
        _example(row, labels[value], file) for row, value in zip(rows, values, strict=True) if labels[value] != "skip"
    ]


def _example(row: Row, label: str, file: InputFile) -> Example:
    fields = row.fields
    split = split_name(fields.get("split"))
    if split is None and _key(fields.get("split")):
        raise HatesiftError(
            f"{file.path}, line {row.line}: the split must be train, dev, test or empty, not {fields['split']!r}."
        )
    targets = _names(fields.get("targets"))
    return Example(
        fields["text"],
        label,
        split,
        (targets and tuple(target for target in targets if target in TARGETS)) or None,
        _names(fields.get("topics", fields.get("topic"))),
        str(fields.get("author") or "") or None,
        read_count(fields.get("followers")),
        read_count(fields.get("following")),
        str(fields.get("target_ident") or fields.get("group") or "") or None,
        str(fields.get("functionality") or "") or None,
        None if fields.get("id") in (None, "") else str(fields["id"]),
    )


def _names(value: object) -> tuple[str, ...] | None:
    """A JSON list, or a cell such as `race|gender`."""
    if value is None:
        return None
    parts = value if isinstance(value, list) else re.split("[|,;]", str(value))
    return tuple(name for part in parts if (name := _key(part)))


def split_name(value: object) -> str | None:
    return _SPLITS.get(_key(value))


def read_fields(path: Path) -> Iterator[dict[str, Any]]:
    return (row.fields for row in whole_rows(InputFile(path)))


def whole_rows(file: InputFile) -> Iterator[Row]:
    for row in file:
        if isinstance(row, BadRow):
            raise HatesiftError(f"{file.path}, line {row.line}: {row.reason}.")
        text = row.fields.get("text")
        if not isinstance(text, str):
            raise HatesiftError(f"{file.path}, line {row.line}: there is no text. Name its field with --text-column.")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise HatesiftError(f"{file.path}, line {row.line}: the text is over {MAX_TEXT_CHARACTERS:,} characters.")
        yield row


def _key(value: object) -> str:
    """`Non-hateful` and `non_hateful` are one label, and so are 1 and 1.0; -1 is another."""
    text = "" if value is None else str(value).strip().removesuffix(".0")
    return text if text.lstrip("-").isdigit() else column_name(text)
