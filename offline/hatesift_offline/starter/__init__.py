"""The bundle that ships with Hatesift: what it learns from, and how it is rebuilt."""
