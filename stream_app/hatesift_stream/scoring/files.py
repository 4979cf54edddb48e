"""`hatesift score`: items to labeled events, with no broker."""

from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO

import orjson

from hatesift_models.files.spreadsheet import TableWriter
from hatesift_models.labels import LABELS
from hatesift_models.progress import note, progress
from hatesift_models.scorer import Scorer
from hatesift_stream.events.outputs import Event, labeled_event, now
from hatesift_stream.events.posts import DeadLetter, Item, Post

Write = Callable[[list[tuple[Post, Event]]], None]
_DETAILS = ("reason", "author", "created_at", "lang", "source", "model", "event_id")


def json_lines(out: BinaryIO) -> Write:
    def write(batch: list[tuple[Post, Event]]) -> None:
        out.write(b"".join([orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for _, event in batch]))
        out.flush()

    return write


def table(out: BinaryIO, passed: Sequence[str]) -> Write:
    """For people, so it has the text too."""
    writer = TableWriter(out, ["id", "text", "label", *LABELS, "targets", *_DETAILS, *passed])

    def row(post: Post, event: Event) -> list[object]:
        scores = [(event["scores"] or {}).get(label) for label in LABELS]
        details = [*map(event.get, _DETAILS), *map((post.extra or {}).get, passed)]
        return [post.id, post.text, event["label"], *scores, " ".join(event["targets"]), *details]

    return lambda batch: writer.write(row(post, event) for post, event in batch)


def write_scores(items: Iterable[Item | None], scorer: Scorer, write: Write, quietly: bool) -> int:
    """Every post, in order. Returns the number of records that could not be read."""
    unreadable = others = 0

    def posts() -> Iterable[Post]:
        nonlocal unreadable, others
        for item in items:
            if isinstance(item, Post):
                yield item
            elif isinstance(item, DeadLetter):
                unreadable += 1
                note(f"{item.place['file']}, line {item.place['line']}: {item.reason}")
            else:
                others += 1

    with progress(None, "Scoring", unit="post", disable=quietly) as bar:
        for batch in scorer.stream(posts(), lambda post: post.text):
            scored_at = now()
            write([(post, labeled_event(post, score, scored_at)) for post, score in batch])
            bar.update(len(batch))
    if others:
        note(f"Deletions and other events skipped: {others:,}")
    return unreadable
