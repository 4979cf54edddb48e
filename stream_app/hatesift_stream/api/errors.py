"""One shape for every refusal: Google's, which Perspective's clients read."""

from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from hatesift_stream.scoring.batcher import OverloadedError

_STATUS = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
OVERLOADED = "The server has more work than it can hold. Try again in a moment."


class ApiError(Exception):
    def __init__(self, code: int, message: str, details: list[dict[str, Any]] | None = None) -> None:
        self.code = code
        self.message = message
        self.details = details

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        error = {"code": self.code, "message": self.message, "status": _STATUS.get(self.code, "INVALID_ARGUMENT")}
        details = {"details": self.details} if self.details else {}
        return json_response({"error": error | details}, self.code, headers or _HEADERS.get(self.code))


def json_response(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(body), status, headers, "application/json")


def explain_errors(app: FastAPI) -> None:
    async def explain(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return ApiError(error.status_code, error.detail).response(error.headers)
        return (error if isinstance(error, ApiError) else ApiError(429, OVERLOADED)).response()

    for kind in (ApiError, HTTPException, OverloadedError):
        app.add_exception_handler(kind, explain)
