"""What the OpenAPI document says of the routes that read their own bodies."""

from typing import Any, NamedTuple

from hatesift_models.labels import ATTRIBUTES, LABELS, TARGETS
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_stream.settings import Settings

Schema = dict[str, Any]
MAX_POSTS = 1000
# Perspective's names, and the score that answers each.
PERSPECTIVE = {
    "TOXICITY": "toxicity",
    "SEVERE_TOXICITY": "severe_toxicity",
    "IDENTITY_ATTACK": "hate",
    "INSULT": "insult",
    "PROFANITY": "profanity",
    "THREAT": "threat",
    "SEXUALLY_EXPLICIT": "sexual_explicit",
}
SECURITY = {"token": {"type": "http", "scheme": "bearer"}, "key": {"type": "apiKey", "in": "query", "name": "key"}}

_REFUSALS = {
    400: "The request cannot be read; the message says why",
    401: "The token is missing or wrong",
    403: "Without a token, requests from web pages are refused",
    408: "The body did not arrive in time",
    413: "The body is too large",
    415: "The body is compressed",
    429: "Overloaded: try again",
    503: "There is no broker, or it does not answer",
}


def _object(required: Schema, optional: Schema | None = None, **more: object) -> Schema:
    return {"type": "object", "required": list(required), "properties": required | (optional or {}), **more}


def _list(items: Schema, **more: object) -> Schema:
    return {"type": "array", "items": items, **more}


def _nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


_STRING, _BOOLEAN, _INTEGER = ({"type": kind} for kind in ("string", "boolean", "integer"))
_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
_FIELD = {"type": ["string", "null"], "maxLength": 2048}
_ID = {"type": ["string", "integer", "null"], "maxLength": 2048}
_COUNT = {"description": "A whole number. Anything else is ignored"}
_TIME = {"type": ["string", "number", "null"], "description": "ISO 8601, or Unix seconds or milliseconds"}

_POST = _object(
    {"text": _STRING | {"maxLength": MAX_TEXT_CHARACTERS}},
    {"id": _ID, "author": _ID, "reply_to": _ID, "created_at": _TIME, "lang": _FIELD, "url": _FIELD}
    | {"followers": _COUNT, "following": _COUNT},
    description="The plain form. A payload of X, Jetstream or Mastodon, or one that `fields` maps, is read too",
    examples=[{"id": "1841", "text": "Good morning!"}],
)
_DELETION = _object({"op": {"const": "delete"}}, {"id": _ID, "author": _ID})
_SCORES = _nullable(_object(dict.fromkeys(LABELS, _PROBABILITY)))
_ATTRIBUTES = _object({}, dict.fromkeys(ATTRIBUTES, _PROBABILITY), description="Those that the model has")
_LABELED = _object(
    {"schema": _INTEGER, "label": {"enum": [*LABELS, "unscored"]}, "scores": _SCORES, "ensemble": _SCORES}
    | dict.fromkeys(("id", "event_id", "source", "scored_at", "model"), _STRING)
    | dict.fromkeys(("author", "lang", "created_at"), _nullable(_STRING))
    | {"members": _nullable(_list(_PROBABILITY)), "stacked": _nullable(_PROBABILITY)}
    | {"attributes": _nullable(_ATTRIBUTES), "targets": _list({"enum": list(TARGETS)})},
    {"reason": {"enum": ["empty", "language", "error"]}, "incomplete": _BOOLEAN, "extra": {"type": "object"}},
)
_ERROR = _object(
    {
        "error": _object(
            {"code": _INTEGER, "message": _STRING, "status": _STRING}, {"details": _list({"type": "object"})}
        )
    }
)

_ATTRIBUTE = _nullable(
    _object({}, {"scoreType": _nullable(_STRING), "scoreThreshold": _nullable({"type": "number"})}),
)
_SCORE = _object({"value": _PROBABILITY, "type": {"const": "PROBABILITY"}})
_SPAN = _object({"begin": _INTEGER, "end": _INTEGER, "score": _SCORE})
_ATTRIBUTE_SCORES = _object({"summaryScore": _SCORE, "spanScores": _list(_SPAN)})


class Exchange(NamedTuple):
    request: Schema
    status: int
    response: Schema
    schemes: tuple[str, ...] = ("token",)


SCORE = Exchange(_object({"posts": _list(_POST, maxItems=MAX_POSTS)}), 200, _object({"results": _list(_LABELED)}))
ENQUEUE = Exchange(
    _object({"posts": _list({"anyOf": [_POST, _DELETION]}, maxItems=MAX_POSTS)}),
    202,
    _object({"ids": _list(_nullable(_STRING))}),
)
ANALYZE = Exchange(
    _object(
        {
            "comment": _object({"text": _STRING | {"minLength": 1}}, {"type": _nullable(_STRING)}),
            "requestedAttributes": _object({}, dict.fromkeys(PERSPECTIVE, _ATTRIBUTE), minProperties=1),
        },
        {"languages": _nullable(_list(_STRING)), "clientToken": _nullable(_STRING)}
        | dict.fromkeys(("spanAnnotations", "dropUnsupportedAttributes"), _nullable(_BOOLEAN)),
        examples=[{"comment": {"text": "Good morning!"}, "requestedAttributes": {"TOXICITY": {}}}],
    ),
    200,
    _object(
        {"attributeScores": _object({}, dict.fromkeys(PERSPECTIVE, _ATTRIBUTE_SCORES)), "languages": _list(_STRING)},
        {"detectedLanguages": _list(_STRING), "clientToken": _STRING},
    ),
    ("key", "token"),
)


def operation(settings: Settings, exchange: Exchange) -> Schema:
    def content(schema: Schema) -> Schema:
        return {"content": {"application/json": {"schema": schema}}}

    responses = {str(code): {"description": meaning, **content(_ERROR)} for code, meaning in _REFUSALS.items()}
    return {
        "requestBody": {"required": True, **content(exchange.request)},
        "responses": responses | {str(exchange.status): content(exchange.response)},
        "security": [{scheme: []} for scheme in exchange.schemes if settings.token],
    }
