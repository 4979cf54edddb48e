"""What moderators work on: the queue, verdicts, labels and authors' records."""
