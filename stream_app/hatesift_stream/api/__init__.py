"""Everything that answers over HTTP, but for the desk's own pages."""
