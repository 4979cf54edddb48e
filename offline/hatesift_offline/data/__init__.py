"""Labelled examples: reading, splitting and varying them."""
