"""The tables. A change here needs a migration. Times are seconds: of the wall clock, unless they are
marked as running time, which `clock.py` explains.

Keys are digests: an id may be longer than an index allows, and the record of an erasure should not spell it out.
"""

from typing import Any

import orjson
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    false,
)

SQLITE_PAGE_BYTES = 1024


class Json(TypeDecorator[Any]):
    """For whatever users wrote. As JSON in a text column it comes back exactly, even NUL, which PostgreSQL refuses."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else orjson.dumps(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else orjson.loads(value)


class Erasable(Json):
    """When SQLite moves rows between pages it leaves stale copies behind, which `secure_delete` never finds.

    What does not fit a page goes to overflow pages, which never move and are zeroed when freed. So on SQLite a page of
    blanks comes first.
    """

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        text = super().process_bind_param(value, dialect)
        return " " * SQLITE_PAGE_BYTES + text if text and dialect.name == "sqlite" else text


Serial = BigInteger().with_variant(Integer, "sqlite")
metadata = MetaData()


def _required(name: str, kind: Any, *more: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *more, nullable=False, **options)


def _item(**options: Any) -> Column[int]:
    return _required("item", Serial, ForeignKey("items.id", ondelete="CASCADE"), **options)


# One row, with a random name by which a consumer group knows this database.
identity = Table("identity", metadata, Column("name", String, primary_key=True))

# One row, with both times at the last tick.
clock = Table(
    "clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("running", Double),
    _required("wall", Double),
)

stops = Table(
    "stops",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("at", Double),  # running time
    _required("seconds", Double),
)

drops = Table(
    "drops",
    metadata,
    Column("role", String, primary_key=True),
    Column("reason", String, primary_key=True),
    _required("events", BigInteger),
)

moderators = Table(
    "moderators",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("name", String, unique=True),
    Column("token", String, unique=True),  # hashed
    _required("lead", Boolean),
    _required("revoked", Boolean, default=False),
    _required("trains", Boolean, default=True),
)

sessions = Table(
    "sessions",
    metadata,
    Column("secret", String, primary_key=True),  # hashed
    _required("moderator", Serial),
    _required("is_link", Boolean),
    _required("until", Double),
)

# What a moderator opens: the copies of a text, or the replies to a post.
items = Table(
    "items",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("size", Integer),
    _required("priority", Double),
    Column("holder", Serial, index=True),
    Column("held_until", Double),
    Column("checks", Serial, index=True),  # the verdict that this is a second review of
    Column("not_for", Serial),  # who gave that verdict
    sqlite_autoincrement=True,  # a stale page must not reach a new item
)

# The texts and threads whose next post joins an item.
groups = Table("groups", metadata, Column("key", String, primary_key=True), _item(index=True), sqlite_with_rowid=False)

# An item has a row for each combination of filters that it matches, so any view of the queue is one index range.
listings = Table(
    "listings",
    metadata,
    _item(primary_key=True),
    Column("view", String, primary_key=True),
    _required("rank", Double),  # minus the priority
    Index("ix_listings_order", "view", "rank", "item"),
    sqlite_with_rowid=False,
)

languages = Table("languages", metadata, Column("code", String, primary_key=True))

skips = Table(
    "skips",
    metadata,
    _item(primary_key=True),
    Column("moderator", Serial, primary_key=True),
    _required("until", Double),
)

posts = Table(
    "posts",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("event", String, unique=True),
    Column("item", Serial),
    _required("text_key", String),
    _required("judged", Boolean, default=False),
    _required("at", Double),  # running time
    _required("alert", Erasable),
    Index("ix_posts_item", "item", "text_key", "id"),
    Index("ix_posts_age", "judged", "at"),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("action", String),  # one key press
    _required("event", String, index=True),
    _required("post", Json),  # id, source and event_id: all that is left after an erasure
    _required("moderator", Serial),
    _required("label", String),
    Column("reason", Erasable),
    _required("at", Double, index=True),
    _required("kind", String),  # the alert's reason
    Column("model_says_hate", Boolean),
    Column("model", String),  # a digest of the version that scored the post
    _required("copies", Serial),  # the same for the copies of one text within an action
    _required("counted", Boolean),  # true for one copy of each text, so that a flood does not swamp the figures
    _required("standing", Boolean),
    _required("undone", Boolean, default=False),
    Column("checks", Serial, index=True),
    Column("overturns", Serial, index=True),
    Index("ix_verdicts_action", "action", "copies"),
    Index("ix_verdicts_model", "model", "id"),
    Index("ix_verdicts_moderator", "moderator", "counted", "id"),
)

labels = Table(
    "labels",
    metadata,
    Column("event", String, primary_key=True),
    _required("post", Erasable),  # id, text and author
    _required("label", String),
    _required("at", Double),
    _required("line", Integer),
    _required("attributes", Json, server_default="{}"),
)

# The ids by which an erasure finds an event's text. An empty source stands for any.
handles = Table(
    "handles",
    metadata,
    Column("key", String, primary_key=True),
    Column("event", String, primary_key=True, index=True),
    _required("source", String),
    _required("own", Boolean),  # the id of this post or an earlier version, not of its author or its original
    Column("at", Double, index=True),  # running time
    Column("stamp", Double),  # the record's time, to compare with that of an account's deletion
    sqlite_with_rowid=False,
)

erasures = Table(
    "erasures",
    metadata,
    Column("key", String, primary_key=True),
    Column("source", String, primary_key=True),
    _required("at", Double),  # the deletion's own time
    Column("taken", Double),  # when it was stored
    Column("until", Double, index=True),  # running time
    sqlite_with_rowid=False,
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("event", Json),
    _required("claimed_until", Double, default=0),
    sqlite_autoincrement=True,
)

drift_windows = Table(
    "drift_windows",
    metadata,
    Column("key", String, primary_key=True),
    _required("at", Double),  # the time of its last record
    _required("received", Double, index=True, server_default="0"),  # running time
    _required("alarm", Boolean),
    _required("event", Json),
)

leases = Table(
    "leases",
    metadata,
    Column("name", String, primary_key=True),
    _required("holder", String),
    _required("until", Double),
)

hooks = Table(
    "hooks",
    metadata,
    Column("key", String, primary_key=True),  # of the URL, which is a secret
    _required("due", Double),
    _required("pause", Double, server_default="0"),  # the length of the wait that ends at `due`
    _required("failures", Integer),
    _required("disabled", Boolean, server_default=false()),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("hook", String),
    _required("event", String),
    _required("topic", String),
    _required("at", Double, index=True),  # running time
    _required("sent", Boolean, default=False),
    _required("refused", Boolean, server_default=false()),
    Column("message", String),  # set at the first attempt, so that a retry is the same message
    Column("data", Erasable),
    Index("ix_deliveries_event", "event", "topic", "hook", unique=True),
    Index("ix_deliveries_waiting", "hook", "sent", "refused", "id"),
    sqlite_autoincrement=True,
)

refusals = Table(
    "refusals",
    metadata,
    Column("message", String, primary_key=True),
    _required("hook", String),
    _required("at", Double, index=True),  # running time
    _required("status", Integer),
    Column("answer", Erasable),  # it may quote the request
)
