"""`hatesift score`: items to labeled events, with no broker."""

import gzip
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import orjson

from hatesift_files.extras import require_extra
from hatesift_files.writers import TABLES, Columns, parquet
from hatesift_models.errors import HatesiftError
from hatesift_models.labels import LABELS
from hatesift_models.progress import note, progress
from hatesift_models.scorer import Scorer
from hatesift_stream.events.outputs import labeled_event
from hatesift_stream.events.posts import DeadLetter, Input, Post
from hatesift_stream.events.shapes import Labeled, written_fields
from hatesift_stream.events.times import now

Write = Callable[[list[tuple[Post, Labeled]]], None]
_DETAILS = ("reason", "author", "created_at", "lang", "source", "model", "event_id", "community", "stage")
_NOT_WRITTEN = ".xls .xlsm .xlsb .ods .feather .arrow .avro .orc .db .sqlite .zip .bz2 .xz .zst".split()


def check_name(path: Path) -> None:
    """A file must not get the name of one format and the content of another."""
    ending = _ending(path)
    is_packed_twice = _is_gzip(path) and ending in TABLES and ending not in (".csv", ".tsv")
    if ending in _NOT_WRITTEN or is_packed_twice:
        raise HatesiftError(f"Cannot write {path.name}. End the name in .jsonl, .csv, .tsv, .xlsx or .parquet.")
    if TABLES.get(ending) is parquet:
        require_extra("parquet", "Parquet")


@contextmanager
def writing(path: Path | None, attributes: Sequence[str], passed: Sequence[str]) -> Iterator[Write]:
    """In the format that the name says, and else as JSON Lines. With no name, to stdout."""
    if path is None:
        yield partial(_write_lines, sys.stdout.buffer)
        return
    with cast(BinaryIO, gzip.open(path, "wb")) if _is_gzip(path) else path.open("wb") as stream:
        open_table = TABLES.get(_ending(path))
        if open_table is None:
            yield partial(_write_lines, stream)
            return
        with open_table(stream, _columns(attributes, passed)) as write_rows:
            yield lambda batch: write_rows([_row(post, event, attributes, passed) for post, event in batch])


class PostsOnly:
    """The posts among a file's records. Each record that cannot be read is named on stderr, and counted."""

    def __init__(self, items: Iterable[Input | None]) -> None:
        self._items = items
        self.unreadable = 0
        self.others = 0

    def __iter__(self) -> Iterator[Post]:
        for item in self._items:
            if isinstance(item, Post):
                yield item
            elif isinstance(item, DeadLetter):
                self.unreadable += 1
                note(f"{item.place['file']}, line {item.place['line']}: {item.reason}")
            else:
                self.others += 1


def write_scores(items: Iterable[Input | None], scorer: Scorer, write: Write, quietly: bool) -> int:
    """Every post, in order. Returns the number of records that could not be read."""
    posts = PostsOnly(items)
    with progress(None, "Scoring", unit="post", disable=quietly) as bar:
        for batch in scorer.stream(posts, lambda post: post.text):
            scored_at = now()
            write([(post, labeled_event(post, score, scored_at)) for post, score in batch])
            bar.update(len(batch))
    if posts.others:
        note(f"Deletions and other events skipped: {posts.others:,}")
    return posts.unreadable


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _write_lines(out: BinaryIO, batch: list[tuple[Post, Labeled]]) -> None:
    out.write(b"".join([orjson.dumps(event, written_fields, option=orjson.OPT_APPEND_NEWLINE) for _, event in batch]))
    out.flush()


def _columns(attributes: Sequence[str], passed: Sequence[str]) -> Columns:
    """A table is for people, so it has the text too."""
    columns: dict[str, type[str] | type[float]] = {"id": str, "text": str, "label": str}
    columns |= dict.fromkeys((*LABELS, *attributes), float)
    columns |= dict.fromkeys(("targets", *_DETAILS), str)
    for path in passed:
        title = path
        while title in columns:  # such as the `label` or `toxicity` of a labelled file
            title = f"extra.{title}"
        columns[title] = str
    return columns


def _row(post: Post, event: Labeled, attributes: Sequence[str], passed: Sequence[str]) -> list[object]:
    every_score = event.every_score
    scores = [every_score.get(name) for name in (*LABELS, *attributes)]
    details = [getattr(event, name) or None for name in _DETAILS]
    extra = [(post.extra or {}).get(path) for path in passed]
    return [post.id, post.text, event.label, *scores, " ".join(event.targets), *details, *extra]
