"""The Faust agent, and the commands that feed and run it."""
