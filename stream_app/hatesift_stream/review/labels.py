"""Labels from people: imported files and the verdicts that stand. The model's own are never among them."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, Engine, select

from hatesift_stream.db.database import chunks, upsert, writing
from hatesift_stream.db.schema import labels, moderators, posts, verdicts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.review.erasure import Name, Trail, admit
from hatesift_stream.review.verdicts import ABUSES

Identity = tuple[str | None, str]  # a post's id and text


class Label(NamedTuple):
    id: str | None
    text: str
    label: str
    attributes: Mapping[str, float] = {}


class LabelledPost(NamedTuple):
    id: str | None
    text: str
    label: str
    author: str | None = None
    moderator: str | None = None  # None for an import
    attributes: Mapping[str, float] = {}

    def after(self, earlier: "LabelledPost | None") -> "LabelledPost":
        """Ratings add up, until a label overrules the one before it. A verdict also overrules ratings alone."""
        if earlier is None:
            return self
        attributes = {**earlier.attributes, **self.attributes}
        if self.label == "unknown":
            return earlier._replace(attributes=attributes)
        agrees = self.label == earlier.label or (earlier.label == "unknown" and self.moderator is None)
        return self._replace(attributes=attributes) if agrees else self


class Imported(NamedTuple):
    new: int
    known: int
    erased: int


def training_labels(engine: Engine) -> list[Label]:
    """One for each distinct text: the latest. Oldest first."""
    latest: dict[str, LabelledPost] = {}
    for post in labelled_posts(engine):
        latest[post.text] = post.after(latest.pop(post.text, None))
    return [Label(post.id, post.text, post.label, post.attributes) for post in latest.values()]


def labelled_posts(engine: Engine) -> list[LabelledPost]:
    """Each post's latest label, oldest first."""
    with engine.connect() as connection:
        return list(_latest(connection).values())


def count_labels_since(engine: Engine, since: float, most: int) -> int:
    """Of the imported labels and the judged texts that a refresh could learn from. It stops counting at `most`."""
    imported = select(labels.c.event).where(labels.c.at > since)
    judged = (
        select(posts.c.text_key)
        .join_from(verdicts, posts, posts.c.event == verdicts.c.event)
        .join(moderators, moderators.c.id == verdicts.c.moderator)
        .where(verdicts.c.at > since, verdicts.c.standing, verdicts.c.counted, ~verdicts.c.unread, moderators.c.trains)
    )
    with engine.connect() as connection:
        counts = [len(set(connection.scalars(query.limit(most)))) for query in (imported, judged)]
    return min(sum(counts), most)


def import_labels(engine: Engine, rows: Iterable[LabelledPost]) -> Imported:
    """All or none. A post that is imported again with another label takes the new one."""
    rows = list(rows)
    with engine.connect() as connection:
        stored = _latest(connection)
    changed = {stable_hash("label", row.id, row.text): row for row in _changes(rows, stored)}
    trails = [
        Trail(
            event,
            [Name.of("post", None, row.id)] if row.id else [],
            author=Name.of("author", None, row.author) if row.author else None,
        )
        for event, row in changed.items()
    ]
    with writing(engine) as connection:
        admitted = admit(connection, trails)
        now = time.time()
        new = upsert(connection, labels)
        statement = new.on_conflict_do_update(
            index_elements=["event"],
            set_={column: new.excluded[column] for column in ("label", "attributes", "at", "line")},
        )
        values = (
            {
                "event": event,
                "post": [row.id, row.text, row.author],
                "label": row.label,
                "attributes": row.attributes,
                "at": now,
                "line": line,
            }
            for line, (event, row) in enumerate(changed.items())
            if event in admitted
        )
        for chunk in chunks(values):
            connection.execute(statement, chunk)
    return Imported(len(admitted), len(rows) - len(changed), len(changed) - len(admitted))


def disagreement(engine: Engine, model: str, last: int) -> tuple[int, int]:
    """Of the latest verdicts on a model's confident alerts and samples: how many differ from it on hate, of how many.

    The other kinds are in the queue because the model is unsure, so they say little about drift.
    """
    query = (
        select(verdicts.c.label, verdicts.c.model_says_hate)
        .join(moderators, moderators.c.id == verdicts.c.moderator)
        .where(verdicts.c.model == stable_hash(model), verdicts.c.standing, verdicts.c.counted, moderators.c.trains)
        .where(verdicts.c.kind.in_(("confident", "sample")), verdicts.c.model_says_hate.is_not(None))
        .order_by(verdicts.c.id.desc())
        .limit(last)
    )
    with engine.connect() as connection:
        rows = connection.execute(query).all()
    return sum((row.label == "hate") != row.model_says_hate for row in rows), len(rows)


def _changes(rows: Iterable[LabelledPost], stored: Mapping[Identity, LabelledPost]) -> Iterator[LabelledPost]:
    """The rows to write, for those posts of which the import says something new."""
    merged: dict[Identity, LabelledPost] = {}
    for row in rows:
        identity = (row.id, row.text)
        merged[identity] = row._replace(moderator=None).after(merged.get(identity, stored.get(identity)))
    for identity, post in merged.items():
        before = stored.get(identity)
        if before is None or (before.label, before.attributes) != (post.label, post.attributes):
            # A verdict's label is not copied, so that it can still be undone.
            yield post._replace(label="unknown") if post.moderator else post


def _latest(connection: Connection) -> dict[Identity, LabelledPost]:
    timed = []
    for row in connection.execute(select(labels).order_by(labels.c.at, labels.c.line)):
        post_id, text, author = row.post
        timed.append((row.at, LabelledPost(post_id, text, row.label, author, attributes=row.attributes)))

    judged = (
        select(verdicts.c.at, verdicts.c.label, verdicts.c.abuse, posts.c.alert, moderators.c.name)
        .join(posts, posts.c.event == verdicts.c.event)
        .join(moderators, moderators.c.id == verdicts.c.moderator)
        .where(verdicts.c.standing, ~verdicts.c.unread, moderators.c.trains)
        .order_by(verdicts.c.id)
    )
    for row in connection.execute(judged):
        # An abuse that was not named is unknown and not absent, since naming one is optional.
        attributes = {ABUSES[name]: 1.0 for name in row.abuse}
        post = LabelledPost(row.alert.get("id"), row.alert["text"], row.label, row.alert.get("author"), row.name)
        timed.append((row.at, post._replace(attributes=attributes)))

    latest: dict[Identity, LabelledPost] = {}
    for _, post in sorted(timed, key=lambda pair: pair[0]):
        latest[post.id, post.text] = post.after(latest.pop((post.id, post.text), None))
    return latest
