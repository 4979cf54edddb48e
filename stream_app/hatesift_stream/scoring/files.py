"""`hatesift score`: items to labeled events, with no broker."""

from collections.abc import Iterable
from typing import BinaryIO

import orjson

from hatesift_models.progress import note, progress
from hatesift_models.scorer import Scorer
from hatesift_stream.events.outputs import labeled_event, now
from hatesift_stream.events.posts import DeadLetter, Item, Post


def write_scores(items: Iterable[Item], scorer: Scorer, out: BinaryIO) -> int:
    """One line per post, in order. Returns the number of records that could not be read."""
    unreadable = deletions = 0

    def posts() -> Iterable[Post]:
        nonlocal unreadable, deletions
        for item in items:
            if isinstance(item, Post):
                yield item
            elif isinstance(item, DeadLetter):
                unreadable += 1
                note(f"{item.place['file']}, line {item.place['line']}: {item.reason}")
            else:
                deletions += 1

    with progress(None, "Scoring", unit="post", disable=out.isatty()) as bar:
        for batch in scorer.stream(posts(), lambda post: post.text):
            scored_at = now()
            events = (labeled_event(post, score, scorer.manifest.version, scored_at) for post, score in batch)
            out.write(b"".join(orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for event in events))
            out.flush()
            bar.update(len(batch))
    if deletions:
        note(f"Deletions skipped: {deletions:,}")
    return unreadable
