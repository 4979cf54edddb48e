class HatesiftError(Exception):
    """A fault that the user can mend. The message is one line and says how."""
