"""Teaches the screen, which settles plain posts ahead of the full model."""
