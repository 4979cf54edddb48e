"""An item as it is opened: its most urgent posts, what is left beside them, and what has changed since."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Engine, func, select

from hatesift_stream.db.schema import moderators, posts
from hatesift_stream.events.shapes import Alert
from hatesift_stream.review.context import Context, context_of, has_unseen_edit, stored_under
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.moderators import Moderator
from hatesift_stream.review.reviewing import require_open
from hatesift_stream.review.stored import STORED_POSTS, StoredPost, read_posts

ROWS = 10
MOST_IN_BULK = 10_000  # in one step, so that other writers are not kept waiting
_SAMPLES = 5


class Extent(NamedTuple):
    """The posts that a bulk step was said to cover: so many, of those that had arrived when its page was made."""

    size: int
    last_post: int


class HandOver(NamedTuple):
    moderator: str
    note: str | None  # None once something that it may quote is erased


class OpenItem(NamedTuple):
    id: int
    size: int
    priority: float
    is_mine: bool  # whether the moderator holds it
    rows: list[Context]
    more_copies: Extent  # of the rows' texts
    named_posts: list[StoredPost]  # those behind an alert about an author
    hand_over: HandOver | None

    @property
    def is_about_an_author(self) -> bool:
        return self.rows[0].post.post_key is None


class Portion(NamedTuple):
    """An item's posts of one kind."""

    kind: str
    total: int
    extent: Extent
    least_urgent: list[StoredPost]  # where a bulk step is most likely to be wrong


def open_item(engine: Engine, moderator: Moderator, item: int) -> OpenItem:
    most_urgent = STORED_POSTS.where(posts.c.item == item).order_by(posts.c.rank, posts.c.id).limit(ROWS)
    with engine.connect() as connection:
        row = require_open(connection, moderator, item)
        shown = read_posts(connection, most_urgent)
        if not shown:
            raise ConflictError("That item has just left the queue.")
        first = shown[0].alert
        handed_by = connection.scalar(select(moderators.c.name).where(moderators.c.id == row.handed_by))
        return OpenItem(
            id=item,
            size=row.size,
            priority=row.priority,
            is_mine=bool(row.is_held) and row.holder == moderator.id,
            rows=[context_of(connection, post, is_blind=row.checks is not None) for post in shown],
            more_copies=_more_copies(connection, item, shown),
            named_posts=stored_under(connection, first.source, first.ids[-ROWS:], ROWS) if first.ids else [],
            hand_over=HandOver(handed_by, row.note) if handed_by else None,
        )


def alert_in(engine: Engine, item: int, event: str) -> Alert | None:
    with engine.connect() as connection:
        found = read_posts(connection, STORED_POSTS.where(posts.c.event == event))
    return found[0].alert if found and found[0].item == item else None


def portions(engine: Engine, moderator: Moderator, item: int) -> list[Portion]:
    """The largest first."""
    inside = (posts.c.item == item) & posts.c.post_key.is_not(None)
    kinds = select(posts.c.kind, func.count(), func.max(posts.c.id)).where(inside).group_by(posts.c.kind)
    with engine.connect() as connection:
        require_open(connection, moderator, item)
        found = []
        for kind, total, last_post in connection.execute(kinds).all():
            samples = least_urgent(connection, item, kind)
            found.append(Portion(kind, total, Extent(min(total, MOST_IN_BULK), last_post), samples))
    return sorted(found, key=lambda portion: -portion.total)


def least_urgent(connection: Connection, item: int, kind: str) -> list[StoredPost]:
    """The posts that the page of a bulk step shows."""
    theirs = STORED_POSTS.where(posts.c.item == item, posts.c.kind == kind)
    return read_posts(connection, theirs.order_by(posts.c.rank.desc(), posts.c.id.desc()).limit(_SAMPLES))


def changes(engine: Engine, item: int, events: Sequence[str]) -> dict[str, str]:
    """What has become of the shown posts that are no longer as they were: deleted, edited or judged."""
    with engine.connect() as connection:
        stored = {post.event: post for post in read_posts(connection, STORED_POSTS.where(posts.c.event.in_(events)))}
        found = {event: "deleted" for event in events if event not in stored}
        for event, post in stored.items():
            if post.state == "superseded":
                found[event] = "edited"
            elif post.item != item:
                found[event] = "judged"
            elif has_unseen_edit(connection, post):
                found[event] = "edited unseen"
    return found


def _more_copies(connection: Connection, item: int, shown: list[StoredPost]) -> Extent:
    is_copy = (posts.c.item == item) & posts.c.text_key.in_({post.text_key for post in shown})
    total, last_post = connection.execute(select(func.count(), func.max(posts.c.id)).where(is_copy)).one()
    return Extent(min(max(total - len(shown), 0), MOST_IN_BULK), last_post or 0)
