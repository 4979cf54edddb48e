"""Imported labels' attributes."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("labels", sa.Column("attributes", sa.Text, nullable=False, server_default="{}"))
