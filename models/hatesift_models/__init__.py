"""Text to scores: the model, its bundle format and the reader of users' files."""
