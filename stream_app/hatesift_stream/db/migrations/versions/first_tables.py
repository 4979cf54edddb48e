"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "deliveries",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("hook", sa.String, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("topic", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("sent", sa.Boolean, nullable=False),
        sa.Column("message", sa.String),
        sa.Column("data", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_deliveries_at", "deliveries", ["at"])
    op.create_index("ix_deliveries_event", "deliveries", ["event", "topic", "hook"], unique=True)
    op.create_index("ix_deliveries_waiting", "deliveries", ["hook", "sent", "id"])
    op.create_table(
        "drift_windows",
        sa.Column("key", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("alarm", sa.Boolean, nullable=False),
        sa.Column("event", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_drift_windows_at", "drift_windows", ["at"])
    op.create_table(
        "erasures",
        sa.Column("key", sa.String, nullable=False),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("until", sa.Double),
        sa.PrimaryKeyConstraint("key", "source"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_erasures_until", "erasures", ["until"])
    op.create_table(
        "handles",
        sa.Column("key", sa.String, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("own", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double),
        sa.PrimaryKeyConstraint("key", "event"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_handles_at", "handles", ["at"])
    op.create_index("ix_handles_event", "handles", ["event"])
    op.create_table(
        "hooks",
        sa.Column("key", sa.String, nullable=False),
        sa.Column("due", sa.Double, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "items",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("priority", sa.Double, nullable=False),
        sa.Column("holder", SERIAL),
        sa.Column("held_until", sa.Double),
        sa.Column("checks", SERIAL),
        sa.Column("not_for", SERIAL),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_items_checks", "items", ["checks"])
    op.create_index("ix_items_holder", "items", ["holder"])
    op.create_table(
        "labels",
        sa.Column("event", sa.String, nullable=False),
        sa.Column("post", sa.Text, nullable=False),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("line", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("event"),
    )
    op.create_table("languages", sa.Column("code", sa.String, nullable=False), sa.PrimaryKeyConstraint("code"))
    op.create_table(
        "leases",
        sa.Column("name", sa.String, nullable=False),
        sa.Column("holder", sa.String, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "moderators",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("token", sa.String),
        sa.Column("lead", sa.Boolean, nullable=False),
        sa.Column("revoked", sa.Boolean, nullable=False),
        sa.Column("trains", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sa.UniqueConstraint("token"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("claimed_until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "posts",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("item", SERIAL),
        sa.Column("text_key", sa.String, nullable=False),
        sa.Column("judged", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("alert", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("event"),
    )
    op.create_index("ix_posts_age", "posts", ["judged", "at"])
    op.create_index("ix_posts_item", "posts", ["item", "text_key", "id"])
    op.create_table(
        "sessions",
        sa.Column("secret", sa.String, nullable=False),
        sa.Column("moderator", SERIAL, nullable=False),
        sa.Column("is_link", sa.Boolean, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("secret"),
    )
    op.create_table(
        "verdicts",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("post", sa.Text, nullable=False),
        sa.Column("moderator", SERIAL, nullable=False),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("model_says_hate", sa.Boolean),
        sa.Column("copies", SERIAL, nullable=False),
        sa.Column("counted", sa.Boolean, nullable=False),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Column("undone", sa.Boolean, nullable=False),
        sa.Column("checks", SERIAL),
        sa.Column("overturns", SERIAL),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_verdicts_action", "verdicts", ["action", "copies"])
    op.create_index("ix_verdicts_at", "verdicts", ["at"])
    op.create_index("ix_verdicts_checks", "verdicts", ["checks"])
    op.create_index("ix_verdicts_event", "verdicts", ["event"])
    op.create_index("ix_verdicts_moderator", "verdicts", ["moderator", "counted", "id"])
    op.create_index("ix_verdicts_overturns", "verdicts", ["overturns"])
    op.create_table(
        "groups",
        sa.Column("key", sa.String, nullable=False),
        sa.Column("item", SERIAL, nullable=False),
        sa.ForeignKeyConstraint(["item"], ["items.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_groups_item", "groups", ["item"])
    op.create_table(
        "listings",
        sa.Column("item", SERIAL, nullable=False),
        sa.Column("view", sa.String, nullable=False),
        sa.Column("rank", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["item"], ["items.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("item", "view"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_listings_order", "listings", ["view", "rank", "item"])
    op.create_table(
        "skips",
        sa.Column("item", SERIAL, nullable=False),
        sa.Column("moderator", SERIAL, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["item"], ["items.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("item", "moderator"),
    )
