"""The stages of the training recipe."""
