"""The two ways in which a live feed's server ends a connection on purpose."""

from yarl import URL


class RefusedError(Exception):
    """The server's no, as an HTTP status or as a frame that stands for one."""

    def __init__(self, status: int, detail: str, *, wait: float = 0, tokenless: URL | None = None) -> None:
        self.status = status
        self.detail = detail
        self.wait = wait  # in seconds
        self.tokenless = tokenless  # the origin that was asked, if no token went there


class DroppedError(Exception):
    """The server announced that it ends the stream."""
