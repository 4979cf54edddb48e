"""A small invented feed and a live view of it."""
