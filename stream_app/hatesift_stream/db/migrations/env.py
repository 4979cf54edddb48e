"""Alembic runs this inside the transaction of `open_database`."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="hatesift_version")
context.run_migrations()
