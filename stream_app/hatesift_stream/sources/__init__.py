"""Posts as platforms send them: in a record, in a file, or live."""
