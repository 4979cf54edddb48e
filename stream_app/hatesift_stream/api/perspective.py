"""Perspective's `comments:analyze`, for the attributes and languages that the model has."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import pyjson5
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from hatesift_files.records import MAX_RECORD_BYTES, BadRecordError, decode_object
from hatesift_models.bundle import Manifest
from hatesift_models.errors import describe
from hatesift_models.scorer import Score
from hatesift_models.text.language import likely_languages
from hatesift_stream.api import openapi
from hatesift_stream.api.errors import ApiError, json_response
from hatesift_stream.api.guard import read_body
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.settings import Settings

MAX_TEXT_BYTES = 20_480
_PATH = "v1alpha1/comments:analyze"
_SENTENCE = re.compile(r".+?(?:[.!?]\s+|\n\s*|\Z)", re.DOTALL)


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, strict=True)


class _Comment(_Message):
    text: str | None = None
    type: str | None = None


class _Attribute(_Message):
    score_type: str | None = None
    score_threshold: float | None = None


class _Analysis(_Message):
    comment: _Comment | None = None
    requested_attributes: dict[str, _Attribute | None] | None = None
    languages: Annotated[list[str], Field(max_length=100)] | None = None
    span_annotations: bool | None = None
    drop_unsupported_attributes: bool | None = None
    client_token: str | None = None


def perspective_routes(settings: Settings, batcher: Batcher) -> APIRouter:
    router = APIRouter(tags=["Perspective"])

    @router.post(f"/{_PATH}", openapi_extra=openapi.operation(settings, openapi.ANALYZE))
    async def analyze(request: Request) -> Response:
        """TOXICITY and IDENTITY_ATTACK with any model, and the others with one that has them."""
        asked = _parse(await read_body(request, MAX_RECORD_BYTES))
        text, attributes = _text(asked), _attributes(asked)
        sentences = list(_sentences(text)) if asked.span_annotations else [(0, _units(text), text)]
        whole, *parts = await batcher.score([text, *(sentence for _, _, sentence in sentences)])
        if whole.reason == "empty":
            raise _error("COMMENT_EMPTY", "Comment must be non-empty.")
        if whole.reason not in (None, "language"):
            raise ApiError(400, "The model fails on this text.")
        attributes = _served(attributes, whole.manifest, bool(asked.drop_unsupported_attributes))
        known = whole.manifest.languages
        detected = _detected(text, whole)
        unknown = [tag for tag in asked.languages or () if re.split("[-_]", tag.lower())[0] not in known]
        if unknown or whole.reason:
            if not asked.drop_unsupported_attributes:
                raise _unsupported(next(iter(attributes)), unknown or detected, detected, asked.languages)
            attributes = {}
        spans = [(begin, end, score) for (begin, end, _), score in zip(sentences, parts, strict=True) if score.scores]
        scores = {name: _scores(name, wish, whole, spans) for name, wish in attributes.items()}
        answer = {
            "attributeScores": {name: found for name, found in scores.items() if found},
            "languages": asked.languages or ([whole.language] if whole.language else detected[:1]),
            "detectedLanguages": detected,
        }
        return json_response(answer | {"clientToken": asked.client_token} if asked.client_token else answer)

    @router.get("/$discovery/rest", include_in_schema=False)
    async def discovery(request: Request) -> Response:
        """Google's client posts to `rootUrl`, so it must name this server."""
        return json_response(_discovery(f"{(settings.public_url or str(request.base_url)).rstrip('/')}/"))

    return router


def _parse(body: bytes) -> _Analysis:
    try:
        try:
            fields = decode_object(body)
        except BadRecordError:  # Google's own samples leave keys unquoted
            fields = decode_object(pyjson5.encode(pyjson5.decode_buffer(body, wordlength=0)).encode())
        return _Analysis.model_validate(fields)
    except ValidationError as error:
        raise _error("INVALID_REQUEST", f"Invalid value at {describe(error)}") from None
    except (pyjson5.Json5Exception, BadRecordError, ValueError):
        raise _error("INVALID_REQUEST", "Invalid JSON payload received.") from None


def _text(asked: _Analysis) -> str:
    if not asked.comment or not asked.comment.text:
        raise _error("COMMENT_EMPTY", "Comment must be non-empty.")
    if asked.comment.type not in (None, "PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"):
        raise _error("INVALID_REQUEST", "Currently, only 'PLAIN_TEXT' comments are supported")
    if (size := len(asked.comment.text.encode())) > MAX_TEXT_BYTES:
        message = f"Comment text was too many bytes. Value ({size}) exceeded limit ({MAX_TEXT_BYTES})."
        raise _error("COMMENT_TOO_LONG", message)
    return asked.comment.text


def _attributes(asked: _Analysis) -> dict[str, _Attribute]:
    if not asked.requested_attributes:
        raise _error("NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes")
    wishes = {name: wish or _Attribute() for name, wish in asked.requested_attributes.items()}
    for name, wish in wishes.items():
        if name not in openapi.PERSPECTIVE:
            raise _unknown(name)
        if wish.score_type not in (None, "PROBABILITY", "SCORE_TYPE_UNSPECIFIED"):
            message = f"Requested score type {wish.score_type} is not supported by attribute {name}"
            raise _error("INVALID_REQUEST", message)
    return wishes


def _served(wishes: dict[str, _Attribute], manifest: Manifest, may_drop: bool) -> dict[str, _Attribute]:
    known = {"hate", "toxicity", *manifest.attributes}
    missing = [name for name in wishes if openapi.PERSPECTIVE[name] not in known]
    if missing and not may_drop:
        raise _unknown(missing[0])
    return {name: wish for name, wish in wishes.items() if name not in missing}


def _detected(text: str, score: Score) -> list[str]:
    """The likeliest first. A text is scored in spite of the guesses only when they are in doubt."""
    guesses = list(dict.fromkeys(likely_languages(text)))
    return guesses if score.language is None or score.language in guesses else [score.language]


def _values(score: Score) -> dict[str, float]:
    """For a model with no toxicity of its own, that is the chance of hate or offence."""
    labels = score.scores or {}
    toxicity = min(round(labels["hate"] + labels["offensive"], 6), 1)
    return {"hate": labels["hate"], "toxicity": toxicity} | (score.attributes or {})


def _scores(name: str, wish: _Attribute, whole: Score, spans: list[tuple[int, int, Score]]) -> dict[str, Any] | None:
    def of(score: Score) -> dict[str, Any]:
        return {"value": _values(score)[openapi.PERSPECTIVE[name]], "type": "PROBABILITY"}

    least = wish.score_threshold or 0
    found = [
        {"begin": begin, "end": end, "score": of(score)} for begin, end, score in spans if of(score)["value"] >= least
    ]
    return {"summaryScore": of(whole), "spanScores": found} if of(whole)["value"] >= least else None


def _sentences(text: str) -> Iterator[tuple[int, int, str]]:
    end = 0
    for sentence in _SENTENCE.findall(text):
        begin, end = end, end + _units(sentence)
        yield begin, end, sentence


def _units(text: str) -> int:
    """Perspective counts in UTF-16."""
    return len(text.encode("utf-16-le")) // 2


def _unknown(attribute: str) -> ApiError:
    return _error("INVALID_REQUEST", f"Unknown requested attribute: {attribute}")


def _unsupported(attribute: str, languages: list[str], detected: list[str], requested: list[str] | None) -> ApiError:
    about = {"detectedLanguages": detected, "attribute": attribute}
    return _error(
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        f"Attribute {attribute} does not support request languages: {','.join(languages)}",
        languageNotSupportedByAttributeError=about | {"requestedLanguages": requested} if requested else about,
    )


def _error(kind: str, message: str, **more: object) -> ApiError:
    detail = {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", "errorType": kind, **more}
    return ApiError(400, message, [detail])


def _discovery(root: str) -> dict[str, Any]:
    request, response = "AnalyzeCommentRequest", "AnalyzeCommentResponse"
    method = {"id": "commentanalyzer.comments.analyze", "path": _PATH, "httpMethod": "POST", "parameters": {}}
    return {
        "kind": "discovery#restDescription",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "parameters": {"key": {"type": "string", "location": "query"}},
        "resources": {
            "comments": {
                "methods": {"analyze": method | {"request": {"$ref": request}, "response": {"$ref": response}}}
            }
        },
        "schemas": {name: {"id": name, "type": "object", "properties": {}} for name in (request, response)},
    }
