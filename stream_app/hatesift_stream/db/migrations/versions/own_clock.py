"""The store's identity and clock, its counts of drops, and webhooks' refusals."""

import secrets
import time

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _add_identity()
    _add_clock()
    _add_times()
    _add_refusals()
    op.create_table(
        "drops",
        sa.Column("role", sa.String, primary_key=True),
        sa.Column("reason", sa.String, primary_key=True),
        sa.Column("events", sa.BigInteger, nullable=False),
    )


def _add_identity() -> None:
    identity = op.create_table("identity", sa.Column("name", sa.String, primary_key=True))
    op.bulk_insert(identity, [{"name": secrets.token_hex(8)}])


def _add_clock() -> None:
    """The stored times are the wall clock's. The running time goes on from the latest, as after a stop."""
    clock = op.create_table(
        "clock",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("running", sa.Double, nullable=False),
        sa.Column("wall", sa.Double, nullable=False),
    )
    start = op.get_bind().scalar(sa.text("SELECT max(at) FROM posts")) or time.time()
    op.bulk_insert(clock, [{"id": 1, "running": start, "wall": start}])
    op.create_table(
        "stops",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
    )


def _add_times() -> None:
    op.add_column("handles", sa.Column("stamp", sa.Double))
    op.execute("UPDATE handles SET stamp = at WHERE NOT own AND at > 0")
    op.add_column("erasures", sa.Column("taken", sa.Double))
    op.add_column("drift_windows", sa.Column("received", sa.Double, nullable=False, server_default="0"))
    op.execute("UPDATE drift_windows SET received = at")
    op.drop_index("ix_drift_windows_at", "drift_windows")
    op.create_index("ix_drift_windows_received", "drift_windows", ["received"])
    op.add_column("hooks", sa.Column("pause", sa.Double, nullable=False, server_default="0"))


def _add_refusals() -> None:
    op.add_column("hooks", sa.Column("disabled", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("deliveries", sa.Column("refused", sa.Boolean, nullable=False, server_default=sa.false()))
    op.drop_index("ix_deliveries_waiting", "deliveries")
    op.create_index("ix_deliveries_waiting", "deliveries", ["hook", "sent", "refused", "id"])
    op.create_table(
        "refusals",
        sa.Column("message", sa.String, primary_key=True),
        sa.Column("hook", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("answer", sa.Text),
    )
    op.create_index("ix_refusals_at", "refusals", ["at"])
