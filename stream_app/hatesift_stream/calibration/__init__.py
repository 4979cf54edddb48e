"""Trying thresholds, rules and models on posts, without touching anything that is live."""
