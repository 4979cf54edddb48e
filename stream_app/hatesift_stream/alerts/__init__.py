"""Which posts and authors moderators hear of, and in what order."""
