"""Posts in, labeled events and alerts out: the pipeline and the command line."""
