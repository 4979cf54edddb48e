"""The tables. A change here needs a migration. Times are seconds: of the wall clock, unless they are
marked as running time, which `clock.py` explains.

Keys are hashes: an id may be longer than an index allows, and the record of an erasure should not spell it out.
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


def _flag(name: str) -> Column[bool]:
    return _required(name, Boolean, server_default=false())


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

# What a moderator opens: a post, the copies of a text, or the replies to a post. It only groups. Verdicts are on posts.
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
    Column("handed_by", Serial, index=True),  # who passed it to the leads
    Column("note", Erasable),  # what they wrote with it
    sqlite_autoincrement=True,  # a stale page must not reach a new item
)

# The texts and threads whose next post joins an item.
groups = Table("groups", metadata, Column("key", String, primary_key=True), _item(index=True), sqlite_with_rowid=False)

# An item has a row for each combination of filters that it matches, so any view of the queue is one index range.
listings = Table(
    "listings",
    metadata,
    Column("item", Serial, primary_key=True),  # no foreign key, since checking one would double the cost of a row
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

# One row for each version of a post that raised an alert, and one for each alert about an author.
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
    Column("post_key", String),  # shared by a post's versions, and null for an alert about an author
    Column("author_key", String),
    _required("kind", String, server_default=""),  # the alert's reason
    _required("rank", Double, server_default="0"),  # minus the priority
    _flag("superseded"),  # a later version is stored
    Index("ix_posts_item", "item", "text_key", "id"),
    Index("ix_posts_urgency", "item", "rank", "id"),
    Index("ix_posts_age", "judged", "at"),
    Index("ix_posts_versions", "post_key", "superseded", "id"),
    Index("ix_posts_author", "author_key", "id"),
    Index("ix_posts_text", "text_key", "judged", "id"),
)

# The search's index: the posts that may hold a word or have a URL. `keys.py` makes the terms.
terms = Table(
    "terms",
    metadata,
    Column("term", Integer, primary_key=True, autoincrement=False),
    Column("post", Serial, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)

reports = Table(
    "reports",
    metadata,
    Column("key", String, primary_key=True),  # of the post's event and the reporter
    _required("event", String, index=True),
    _required("at", Double),
    _required("report", Erasable),  # the reporter and their reason
)

# The posts that flagged posts reply to.
parents = Table(
    "parents",
    metadata,
    Column("event", String, primary_key=True),
    _required("at", Double, index=True),  # running time
    _required("post", Erasable),
)

# The items that count against the review budget.
admissions = Table(
    "admissions",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("at", Double, index=True),  # running time
    Column("item", Serial, index=True),  # null once nothing may displace it
)

# One row for each alert that was ever stored. It outlives the text, so that a replay is never counted twice.
detections = Table(
    "detections",
    metadata,
    Column("event", String, primary_key=True),
    _required("at", Double),
    _required("kind", String),  # the alert's reason
    Column("rule", Json),
    _flag("left_out"),  # by the review budget
    Index("ix_detections_time", "left_out", "at"),
    sqlite_with_rowid=False,
)

# One row for each verdict on one version of one post. None is ever deleted.
verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("action", String),  # shared by the verdicts that were saved together
    _required("event", String, index=True),
    _required("post", Json),  # id, source and event_id: all that is left after an erasure
    _required("moderator", Serial),
    _required("label", String),
    Column("reason", Erasable),
    _required("at", Double, index=True),
    _required("kind", String),  # the alert's reason
    Column("model_says_hate", Boolean),
    Column("model", String),  # a hash of the version that scored the post
    _required("copies", Serial),  # the same for the copies of one text within an action
    _required("counted", Boolean),  # true for one copy of each text, so that a flood does not swamp the figures
    _required("standing", Boolean),
    _required("undone", Boolean, default=False),
    Column("checks", Serial, index=True),
    Column("overturns", Serial, index=True),
    Column("post_key", String),
    Column("preset", String),  # the team's own words, so unlike the reason it outlives an erasure
    _required("abuse", Json, server_default="[]"),
    Column("waited", Double),  # the seconds since the post arrived
    _flag("unread"),  # a bulk step covered the text without showing it
    _flag("appeal"),  # a lead gave it in answer to the author's appeal
    Index("ix_verdicts_post", "post_key", "id"),
    Index("ix_verdicts_action", "action", "copies"),
    Index("ix_verdicts_model", "model", "id"),
    Index("ix_verdicts_moderator", "moderator", "counted", "id"),
)

# Who did what. It holds no post's text and no erased name, so an erasure leaves it alone.
audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("at", Double),
    Column("moderator", Serial),  # null for the command line
    _required("deed", String),
    _required("facts", Json),
    Column("form", String, unique=True),  # the random name of a form that must not be sent twice
    Index("ix_audit_moderator", "moderator", "id"),
    Index("ix_audit_deed", "deed", "id"),
)

handbook = Table("handbook", metadata, Column("part", String, primary_key=True), _required("text", Json))

# The feed's counts, by ten minutes.
traffic = Table(
    "traffic",
    metadata,
    Column("start", Double, primary_key=True),
    Column("name", String, primary_key=True),
    _required("count", BigInteger),
)

# The posts from files that the traffic holds already.
counted = Table(
    "counted",
    metadata,
    Column("fingerprint", Serial, primary_key=True, autoincrement=False),
    _required("at", Double, index=True),
)

workers = Table(
    "workers",
    metadata,
    Column("name", String, primary_key=True),
    _required("model", String),
    _required("since", Double),  # when it first scored a post with that model
    _required("at", Double),  # when it last did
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

# The ids by which an erasure finds an event's text, or whatever may quote it. An empty source stands for any.
handles = Table(
    "handles",
    metadata,
    Column("key", String, primary_key=True),
    Column("event", String, primary_key=True, index=True),
    _required("source", String),
    _required("own", Boolean),  # the id of this post or an earlier version, not of its author or its original
    Column("at", Double, index=True),  # running time
    # The record's time, to compare with that of an account's deletion. Where `own` holds, it is the latest such time.
    Column("stamp", Double),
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
