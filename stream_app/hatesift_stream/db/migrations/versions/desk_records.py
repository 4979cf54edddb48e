"""Versions of a post, the search, reports, the audit log, and the counts that outlive texts."""

from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

from hatesift_stream.db.keys import author_key, post_key, terms_of

revision = "7"
down_revision = "6"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
ROWS_AT_ONCE = 2000


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _fill_in_posts()
    _fill_in_verdicts()
    _add_indexes()


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _flag(name: str) -> sa.Column[bool]:
    return _required(name, sa.Boolean, server_default=sa.false())


def _add_columns() -> None:
    op.add_column("items", sa.Column("handed_by", SERIAL))
    op.add_column("items", sa.Column("note", sa.Text))
    op.add_column("posts", sa.Column("post_key", sa.String))
    op.add_column("posts", sa.Column("author_key", sa.String))
    op.add_column("posts", _required("kind", sa.String, server_default=""))
    op.add_column("posts", _required("rank", sa.Double, server_default="0"))
    op.add_column("posts", _flag("superseded"))
    op.add_column("verdicts", sa.Column("post_key", sa.String))
    op.add_column("verdicts", sa.Column("preset", sa.String))
    op.add_column("verdicts", _required("abuse", sa.Text, server_default="[]"))
    op.add_column("verdicts", sa.Column("waited", sa.Double))
    op.add_column("verdicts", _flag("unread"))
    op.add_column("verdicts", _flag("appeal"))


def _add_tables() -> None:
    op.create_table(
        "terms",
        sa.Column("term", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("post", SERIAL, primary_key=True, autoincrement=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reports",
        sa.Column("key", sa.String, primary_key=True),
        _required("event", sa.String, index=True),
        _required("at", sa.Double),
        _required("report", sa.Text),
    )
    op.create_table(
        "parents",
        sa.Column("event", sa.String, primary_key=True),
        _required("at", sa.Double, index=True),
        _required("post", sa.Text),
    )
    op.create_table(
        "admissions",
        sa.Column("id", SERIAL, primary_key=True),
        _required("at", sa.Double, index=True),
        sa.Column("item", SERIAL, index=True),
    )
    op.create_table(
        "detections",
        sa.Column("event", sa.String, primary_key=True),
        _required("at", sa.Double),
        _required("kind", sa.String),
        sa.Column("rule", sa.Text),
        _flag("left_out"),
        sa.Index("ix_detections_time", "left_out", "at"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "audit",
        sa.Column("id", SERIAL, primary_key=True),
        _required("at", sa.Double),
        sa.Column("moderator", SERIAL),
        _required("deed", sa.String),
        _required("facts", sa.Text),
        sa.Column("form", sa.String, unique=True),
        sa.Index("ix_audit_moderator", "moderator", "id"),
        sa.Index("ix_audit_deed", "deed", "id"),
    )
    op.create_table("handbook", sa.Column("part", sa.String, primary_key=True), _required("text", sa.Text))
    op.create_table(
        "traffic",
        sa.Column("start", sa.Double, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        _required("count", sa.BigInteger),
    )
    op.create_table(
        "counted",
        sa.Column("fingerprint", SERIAL, primary_key=True, autoincrement=False),
        _required("at", sa.Double, index=True),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.String, primary_key=True),
        _required("model", sa.String),
        _required("since", sa.Double),
        _required("at", sa.Double),
    )


def _fill_in_posts() -> None:
    last = 0
    while rows := _next_rows("SELECT id, event, at, alert FROM posts", last):
        last = rows[-1].id
        changes = []
        terms = []
        detections = []
        for row in rows:
            alert = orjson.loads(row.alert)
            source = alert["source"]
            changes.append(
                {
                    "id": row.id,
                    "post_key": post_key(source, alert["id"], alert.get("replaces")) if "id" in alert else None,
                    "author_key": author_key(source, alert["author"]) if alert.get("author") else None,
                    "kind": alert["reason"],
                    "rank": -alert["priority"],
                }
            )
            terms += [{"term": term, "post": row.id} for term in terms_of(alert.get("text"), alert.get("url"))]
            detections.append({"event": row.event, "at": row.at, "kind": alert["reason"]})
        columns = "post_key = :post_key, author_key = :author_key, kind = :kind, rank = :rank"
        _for_each(changes, f"UPDATE posts SET {columns} WHERE id = :id")
        _for_each(terms, "INSERT INTO terms VALUES (:term, :post)")
        _for_each(detections, "INSERT INTO detections (event, at, kind) VALUES (:event, :at, :kind)")


def _fill_in_verdicts() -> None:
    """A verdict whose post was erased is all that is left of that post, so it gives the key and the detection."""
    its_post = "FROM posts WHERE posts.event = verdicts.event"
    op.execute(f"UPDATE verdicts SET post_key = (SELECT post_key {its_post})")
    op.execute(f"UPDATE verdicts SET waited = (SELECT verdicts.at - posts.at {its_post} AND verdicts.at >= posts.at)")
    op.execute(
        "INSERT INTO detections (event, at, kind) SELECT event, min(at), min(kind) FROM verdicts "
        f"WHERE NOT EXISTS (SELECT 1 {its_post}) GROUP BY event"
    )
    last = 0
    while rows := _next_rows("SELECT id, post, post_key FROM verdicts", last):
        last = rows[-1].id
        erased = {row.id: orjson.loads(row.post) for row in rows if row.post_key is None}
        keys = [{"id": n, "key": post_key(post["source"], post["id"])} for n, post in erased.items() if post["id"]]
        _for_each(keys, "UPDATE verdicts SET post_key = :key WHERE id = :id")


def _add_indexes() -> None:
    op.create_index("ix_items_handed_by", "items", ["handed_by"])
    op.create_index("ix_posts_urgency", "posts", ["item", "rank", "id"])
    op.create_index("ix_posts_versions", "posts", ["post_key", "superseded", "id"])
    op.create_index("ix_posts_author", "posts", ["author_key", "id"])
    op.create_index("ix_posts_text", "posts", ["text_key", "judged", "id"])
    op.create_index("ix_verdicts_post", "verdicts", ["post_key", "id"])


def _next_rows(query: str, last: int) -> list[sa.Row[Any]]:
    page = sa.text(f"{query} WHERE id > :last ORDER BY id LIMIT {ROWS_AT_ONCE}")
    return list(op.get_bind().execute(page, {"last": last}))


def _for_each(rows: list[dict[str, Any]], statement: str) -> None:
    if rows:
        op.get_bind().execute(sa.text(statement), rows)
