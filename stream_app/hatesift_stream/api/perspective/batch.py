"""Google's batch requests: many HTTP requests as the parts of one multipart body, and their answers likewise."""

import asyncio
import re
import secrets
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import unquote

from fastapi import Request, Response
from pydantic import SecretStr

from hatesift_files.records import MAX_RECORD_BYTES
from hatesift_stream import metrics
from hatesift_stream.api.errors import OVERLOADED, ApiError, json_response
from hatesift_stream.api.guard import check_caller
from hatesift_stream.api.perspective.discovery import ANALYZE_PATH
from hatesift_stream.scoring.batcher import OverloadedError

Analyze = Callable[[bytes], Awaitable[dict[str, Any]]]

MAX_CALLS = 1000
_CALLS_AT_ONCE = 32  # enough to fill the model's batches, and few enough to leave other callers their turns
_MAX_HEAD_BYTES = 8192
_BOUNDARY = re.compile(r'multipart/mixed\s*;.*?\bboundary=(?:"([^"]+)"|([^\s;]+))', re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_CREDENTIALS = (b"authorization", b"x-goog-api-key")


class _Call(NamedTuple):
    content_id: bytes
    request_line: bytes
    headers: dict[bytes, bytes]
    body: bytes


async def answer_batch(request: Request, body: bytes, token: SecretStr | None, analyze: Analyze) -> Response:
    """Each call is let in or refused on its own, since the clients put the key into the calls and not around them."""
    turns = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def answer(call: _Call) -> Response:
        try:
            _check_call(call, request, token)
            async with turns:
                return json_response(await analyze(call.body))
        except ApiError as refusal:
            return refusal.response()
        except OverloadedError:
            return ApiError(429, OVERLOADED).response()

    calls = list(map(_read_call, _split(request.headers.get("content-type", ""), body)))
    answers = await asyncio.gather(*map(answer, calls))
    for each in answers:
        metrics.REQUESTS.labels(each.status_code).inc()
    boundary = f"batch_{secrets.token_hex(16)}"
    parts = [_write_answer(boundary, call, each) for call, each in zip(calls, answers, strict=True)]
    parts.append(f"--{boundary}--\r\n".encode())
    return Response(b"".join(parts), media_type=f"multipart/mixed; boundary={boundary}")


def _split(content_type: str, body: bytes) -> list[bytes]:
    named = _BOUNDARY.match(content_type)
    if named is None:
        raise ApiError(400, "A batch must be multipart/mixed, with a boundary.")
    delimiter = b"\n--" + (named[1] or named[2]).encode("latin-1")
    whole, closing, _ = (b"\n" + body).rpartition(delimiter + b"--")
    count = whole.count(delimiter)
    if not closing or not 0 < count <= MAX_CALLS:
        raise ApiError(400, f"A batch must hold 1 to {MAX_CALLS:,} requests, and end with its closing boundary.")
    return whole.split(delimiter)[1:]


def _read_call(part: bytes) -> _Call:
    """A part has a head of its own, and then a whole HTTP request."""
    part_head, http_request = _head_and_rest(part)
    request_head, body = _head_and_rest(http_request.lstrip())
    request_line, _, header_lines = request_head.partition(b"\n")
    content_id = _headers(part_head).get(b"content-id", b"").strip(b"<>")
    return _Call(content_id, request_line, _headers(header_lines), body)


def _head_and_rest(message: bytes) -> tuple[bytes, bytes]:
    blank = _BLANK_LINE.search(message, 0, _MAX_HEAD_BYTES)
    if blank is None:
        return message[:_MAX_HEAD_BYTES], b""
    return message[: blank.start()], message[blank.end() :]


def _headers(head: bytes) -> dict[bytes, bytes]:
    """A long value may go on in a line that starts with a space. No line break is left in any value."""
    unfolded = re.sub(rb"\r?\n[ \t]", b" ", head)
    lines = (line.partition(b":") for line in unfolded.splitlines())
    return {name.strip().lower(): value.strip() for name, _, value in lines}


def _check_call(call: _Call, outer: Request, token: SecretStr | None) -> None:
    method, _, rest = call.request_line.strip().partition(b" ")
    path, _, query = rest.partition(b" ")[0].partition(b"?")
    # The call's own credentials count first, and else those of the batch.
    credentials = [(name, call.headers[name]) for name in _CREDENTIALS if name in call.headers]
    scope = {
        "type": "http",
        "path": f"/{ANALYZE_PATH}",
        "query_string": outer.scope["query_string"] + b"&" + query,
        "headers": [*credentials, *outer.scope["headers"]],
    }
    check_caller(Request(scope), token)
    if method != b"POST" or not unquote(path).endswith(ANALYZE_PATH):
        raise ApiError(404, f"A batch may hold only POST /{ANALYZE_PATH}.")
    if len(call.body) > MAX_RECORD_BYTES:
        raise ApiError(413, "The request is larger than 1 MiB.")


def _write_answer(boundary: str, call: _Call, answer: Response) -> bytes:
    lines = [f"--{boundary}".encode(), b"Content-Type: application/http"]
    if call.content_id:
        lines.append(b"Content-ID: <response-%b>" % call.content_id)
    lines += [b"", f"HTTP/1.1 {answer.status_code} {HTTPStatus(answer.status_code).phrase}".encode()]
    lines += [b"%b: %b" % header for header in answer.raw_headers]
    lines += [b"", bytes(answer.body), b""]
    return b"\r\n".join(lines)
