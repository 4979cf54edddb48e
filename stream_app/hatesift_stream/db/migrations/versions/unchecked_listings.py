"""Listings lose their foreign key, whose check cost more than storing them."""

from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    # PostgreSQL has named the key in this way. SQLite has not named it, and must copy the table to drop it.
    names = {"fk": "%(table_name)s_%(column_0_name)s_fkey"}
    with op.batch_alter_table("listings", naming_convention=names, table_kwargs={"sqlite_with_rowid": False}) as table:
        table.drop_constraint("listings_item_fkey", type_="foreignkey")
