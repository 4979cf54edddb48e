"""The one error that users are shown. It is defined in this package because every other one can import it."""


class HatesiftError(Exception):
    """A fault that the user can mend. The message is one line and says how."""
