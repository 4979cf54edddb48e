"""One HTTP request to a sink, and what its answer means for the next attempt."""

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import StrEnum
from http import HTTPStatus
from typing import Any, NamedTuple

import orjson
from aiohttp import ClientConnectorError, ClientError, ClientResponse, ClientSession

from hatesift_stream.events.times import seconds_of

LONGEST_WAIT = 3600.0
_ANSWER_BYTES = 500
_DOCUMENT_BYTES = 16 << 20
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class Result(StrEnum):
    DELIVERED = "delivered"
    REFUSED = "refused"  # Sending it again would not help, so it is set aside.
    FAILED = "failed"  # It is sent again.


class Reply(NamedTuple):
    result: Result
    cause: str = ""  # This is safe to log, unlike the answer.
    status: int = 0
    answer: str = ""  # The start of an error's body.
    document: Any = None  # The JSON of a success, if the caller asked for it.
    wait: float = 0
    is_in_doubt: bool = False  # The receiver may have done what it was asked, although it has not said so.

    @property
    def is_delivered(self) -> bool:
        return self.result == Result.DELIVERED


DELIVERED = Reply(Result.DELIVERED)


async def request(session: ClientSession, method: str, url: str, read_json: bool = False, **options: Any) -> Reply:
    """Follows no redirect, which could lead a token or a post elsewhere."""
    try:
        async with session.request(method, url, allow_redirects=False, **options) as response:
            return await _reply_to(response, read_json)
    except (ClientError, OSError, ValueError) as error:
        has_connected = not isinstance(error, ClientConnectorError)
        return Reply(Result.FAILED, type(error).__name__, is_in_doubt=has_connected)  # Its message holds the URL.


def asked_wait(status: int, headers: Mapping[str, str]) -> float:
    """The seconds that a receiver wants to be left alone for. A date is by its own clock, which `Date` gives."""
    try:
        seconds = _asked_wait(status, headers)
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_WAIT)


def _asked_wait(status: int, headers: Mapping[str, str]) -> float:
    retry_after = headers.get("Retry-After", "")
    if retry_after.isdigit():
        return float(retry_after)
    now = parsedate_to_datetime(headers["Date"]).timestamp() if "Date" in headers else time.time()
    if retry_after:
        return parsedate_to_datetime(retry_after).timestamp() - now

    # Mastodon and Bluesky name the end of the current period in every answer, also while requests are left.
    if status != HTTPStatus.TOO_MANY_REQUESTS:
        return 0
    if "X-RateLimit-Reset" in headers:
        return seconds_of(headers["X-RateLimit-Reset"]) - now
    return int(headers.get("RateLimit-Reset", 0)) - now


async def _reply_to(response: ClientResponse, read_json: bool) -> Reply:
    status = response.status
    cause = f"HTTP {status}"
    if 200 <= status < 300:
        document = orjson.loads(await _read(response, _DOCUMENT_BYTES)) if read_json else None
        return Reply(Result.DELIVERED, cause, status, document=document)

    is_refusal = 400 <= status < 500 and status not in _PASSING
    answer = await _read(response, _ANSWER_BYTES)
    return Reply(
        Result.REFUSED if is_refusal else Result.FAILED,
        cause,
        status,
        answer.decode(errors="replace"),
        wait=asked_wait(status, response.headers),
        is_in_doubt=status >= 500,
    )


async def _read(response: ClientResponse, limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and not response.content.at_eof():
        body += await response.content.read(limit - len(body))
    return bytes(body)
