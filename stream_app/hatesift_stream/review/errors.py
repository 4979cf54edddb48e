"""What can stand in a moderator's way."""

from hatesift_models.errors import HatesiftError


class ConflictError(HatesiftError):
    """A colleague, an edit, an erasure or expiry came first."""
