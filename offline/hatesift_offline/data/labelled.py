"""Users' labelled files as examples."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hatesift_files.names import column_name
from hatesift_files.records import BadRow, Row, read_count
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_models.labels import TARGETS
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_offline.data.attribute_columns import IDENTITY_ATTACK, RATING_COLUMNS, read_ratings
from hatesift_offline.data.examples import ALLOWED, LIKELY, Example

LABEL_COLUMNS = ("label", "label_gold", "class", "category")
_SPELLINGS = {
    "hate": ("hateful", "hatespeech", "hate_speech", "1", "true", "yes"),
    "offensive": ("offensive_language",),
    "normal": ("neither", "non_toxic", "not_toxic", "nontoxic"),
    "not_hate": ("nothate", "non_hateful", "not_hateful", "non_hate", "no_hate", "nohate", "0", "false", "no"),
    "toxic": (),
    "unknown": (),
}
_LABELS = {spelling: label for label, others in _SPELLINGS.items() for spelling in (label, *others)}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}

log = logging.getLogger(__name__)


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
    rows = [row._replace(fields=flattened(row.fields)) for row in whole_rows(file)]
    if not rows:
        raise HatesiftError(f"{file.path} holds no posts.")
    columns = list(dict.fromkeys(column for row in rows for column in row.fields))
    label_column = _label_column(file, columns, options)
    rating_columns = [column for column in columns if column in RATING_COLUMNS and column != label_column]
    _refuse_twins(file, columns, RATING_COLUMNS)
    labels = _labels(file, rows, label_column, options, may_be_empty=bool(rating_columns))

    examples = [
        _example(file, row, label, rating_columns) for row, label in zip(rows, labels, strict=True) if label != "skip"
    ]
    labelled = [example for example in examples if example.label != "unknown" or example.attributes]
    if examples and not labelled:
        raise HatesiftError(f"{file.path} gives no post a label or an attribute.")
    if len(labelled) < len(examples):
        log.warning("%s: rows left out for having no label or attribute: %d", file.path, len(examples) - len(labelled))
    return labelled


def flattened(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON's keys, named as a table's columns are. Attributes may lie in an object of their own, as in events."""
    nested = fields.get("attributes")
    attributes = nested if isinstance(nested, dict) else {}
    rated = {name: value for name, value in attributes.items() if column_name(name) in RATING_COLUMNS}
    renamed = {column_name(name): value for name, value in (rated | fields).items()}
    return renamed | {name: value for name, value in fields.items() if name in renamed}


def _label_column(file: InputFile, columns: Sequence[str], options: LabelOptions) -> str | None:
    """None for a file that has only attributes."""
    wanted = [column_name(options.column)] if options.column else LABEL_COLUMNS
    for name in wanted:
        if name in columns:
            return name
    _refuse_twins(file, columns, wanted)
    if options.column or options.mapping or RATING_COLUMNS.keys().isdisjoint(columns):
        found = ", ".join(map(repr, columns))
        raise HatesiftError(f"{file.path} has no column {wanted[0]}, only {found}. Name it with --label-column.")
    log.info("%s has no column called label, so its attributes alone are read", file.path)
    return None


def _refuse_twins(file: InputFile, columns: Sequence[str], names: Iterable[str]) -> None:
    """A table numbers the columns that share a name. They would be overlooked."""
    for name in names:
        if name not in columns and f"{name}_1" in columns and f"{name}_2" in columns:
            remedy = "Keep one." if name in RATING_COLUMNS else f"Choose one, as in --label-column {name}_1."
            raise HatesiftError(f"{file.path} has several columns called {name}. {remedy}")


def _labels(
    file: InputFile, rows: Sequence[Row], column: str | None, options: LabelOptions, may_be_empty: bool
) -> list[str]:
    if column is None:
        return ["unknown"] * len(rows)
    # 1 is hate only in a plain yes-or-no column. In Davidson's `class`, for one, 0 is.
    yes_or_no = column not in ("class", "category") and not options.mapping
    meanings = {key: label for key, label in _LABELS.items() if yes_or_no or not key.isdigit()}
    if may_be_empty:
        meanings[""] = "unknown"
    meanings |= options.mapping

    values = [_key(row.fields.get(column)) for row in rows]
    unclear = sorted(set(values) - meanings.keys())
    if unclear:
        shown = ", ".join(repr(value[:30]) for value in unclear[:8])
        line = next(row.line for row, value in zip(rows, values, strict=True) if value not in meanings)
        raise HatesiftError(
            f"{file.path} has unknown labels in {column}, first on line {line}: {shown}. "
            f"Map every value with --label-map, as in 0=hate,1=offensive,2=normal (or not_hate, toxic, or skip)."
        )
    return [meanings[value] for value in values]


def _example(file: InputFile, row: Row, label: str, rating_columns: Sequence[str]) -> Example:
    fields = row.fields
    try:
        attributes = read_ratings({column: fields.get(column) for column in rating_columns})
    except HatesiftError as error:
        raise HatesiftError(f"{file.path}, line {row.line}: {error}") from None
    label = _settled(label, attributes.pop(IDENTITY_ATTACK, None))
    split = split_name(fields.get("split"))
    if split is None and _key(fields.get("split")):
        raise HatesiftError(
            f"{file.path}, line {row.line}: the split must be train, dev, test or empty, not {fields['split']!r}."
        )
    known_targets = tuple(target for target in _names(fields.get("targets")) or () if target in TARGETS)
    return Example(
        text=fields["text"],
        label=label,
        split=split,
        targets=known_targets or None,
        topics=_names(fields.get("topics", fields.get("topic"))),
        author=str(fields.get("author") or "") or None,
        followers=read_count(fields.get("followers")),
        following=read_count(fields.get("following")),
        group=str(fields.get("target_ident") or fields.get("group") or "") or None,
        functionality=str(fields.get("functionality") or "") or None,
        id=None if fields.get("id") in (None, "") else str(fields["id"]),
        attributes=attributes,
        language=_language(fields.get("lang") or fields.get("language")),
    )


def _settled(label: str, identity_attack: float | None) -> str:
    """A rating of attacks on identity decides hate where the label leaves it open."""
    if identity_attack is None or label not in ("toxic", "unknown"):
        return label
    if identity_attack >= LIKELY:
        return "hate"
    return "offensive" if label == "toxic" else "not_hate"


def _language(value: object) -> str | None:
    """`pt-BR` and `PT` are both `pt`. `und` is the code for an undetermined one."""
    text = unicodedata.normalize("NFKC", str(value or "")).strip().lower()
    code = re.split("[-_.]", text)[0]
    return None if code in ("", "und") else code


def _names(value: object) -> tuple[str, ...] | None:
    """A JSON list, or a cell such as `race|gender`."""
    if value is None:
        return None
    parts = value if isinstance(value, list) else re.split("[|,;]", str(value))
    return tuple(name for name in map(_key, parts) if name)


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


def read_texts(file: InputFile) -> list[str]:
    return [row.fields["text"] for row in whole_rows(file)]
