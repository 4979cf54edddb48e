"""The log of actions."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "4"


def upgrade() -> None:
    op.create_table(
        "actions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("key", sa.String, nullable=False, unique=True),
        sa.Column("sink", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("is_undo", sa.Boolean, nullable=False),
        sa.Column("event", sa.String, nullable=False, index=True),
        sa.Column("target", sa.String, nullable=False, index=True),
        sa.Column("post", sa.Text, nullable=False),
        sa.Column("details", sa.Text),
        sa.Column("rule", sa.Text),
        sa.Column("verdict", sa.String),
        sa.Column("moderator", sa.String),
        sa.Column("stands", sa.Boolean, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("in_doubt", sa.Boolean, nullable=False),
        sa.Column("note", sa.Text),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Index("ix_actions_state", "state", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "action_moments",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
    )
