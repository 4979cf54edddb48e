"""A stored post as the pages show it: one version, and where it stands."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, select

from hatesift_stream.db.schema import posts, verdicts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert


class StoredPost(NamedTuple):
    id: int
    event: str
    post_key: str | None
    author_key: str | None
    text_key: str
    item: int | None
    alert: Alert
    state: str  # the label that stands, or else waiting, superseded or left out


STORED_POSTS = select(posts, verdicts.c.label).outerjoin(
    verdicts, (verdicts.c.event == posts.c.event) & verdicts.c.standing
)


def read_posts(connection: Connection, query: Select[Any]) -> list[StoredPost]:
    """`query` is `STORED_POSTS`, narrowed down."""
    return [
        StoredPost(
            id=row.id,
            event=row.event,
            post_key=row.post_key,
            author_key=row.author_key,
            text_key=row.text_key,
            item=row.item,
            alert=read_as(Alert, row.alert),
            state=_state(row),
        )
        for row in connection.execute(query)
    ]


def _state(row: Any) -> str:
    """A post that waits for a second review hides its label, so that the review stays blind."""
    if row.item is not None:
        return "waiting"
    return row.label or ("superseded" if row.superseded else "left out")
