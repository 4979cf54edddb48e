"""The Faust agent: it parses, scores, decides and publishes."""
