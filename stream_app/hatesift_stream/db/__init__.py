"""Connections to the database and Redis, the tables and their migrations."""
