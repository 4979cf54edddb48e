"""The moderators' review desk: pages rendered on the server."""
