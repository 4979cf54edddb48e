"""State that must last: the review queue, verdicts, labels and leases, in SQLite or PostgreSQL."""
