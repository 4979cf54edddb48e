"""What comes in and what goes out, as plain functions."""
