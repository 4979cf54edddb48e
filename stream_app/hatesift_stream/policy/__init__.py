"""From a post and its score to a decision."""
