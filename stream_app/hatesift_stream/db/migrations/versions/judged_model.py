"""The model that a verdict judged. Earlier verdicts have none, and so count against no model."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("model", sa.String))
    op.create_index("ix_verdicts_model", "verdicts", ["model", "id"])
