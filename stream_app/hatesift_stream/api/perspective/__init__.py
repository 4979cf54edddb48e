"""A stand-in for the Perspective API, which its clients can use unchanged."""
