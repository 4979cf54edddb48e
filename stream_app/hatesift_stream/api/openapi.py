"""What the OpenAPI document says of the routes that read their own bodies."""

from typing import Any, NamedTuple

import msgspec

from hatesift_models.labels import ATTRIBUTES
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_stream.events.posts import PLAIN_FIELDS
from hatesift_stream.events.shapes import Labeled, Shape, omissible_fields
from hatesift_stream.settings.http import HttpSettings

Schema = dict[str, Any]
MAX_POSTS = 1000
# Perspective's names, and the score that answers each. Most are the score's own name in capitals.
_OTHER_NAMES = {"hate": "IDENTITY_ATTACK", "sexual_explicit": "SEXUALLY_EXPLICIT"}
PERSPECTIVE = {_OTHER_NAMES.get(score, score.upper()): score for score in ("hate", *ATTRIBUTES)}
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


def _of_event(shape: type[Shape]) -> Schema:
    """As Hatesift writes it, which is with every field but those whose default is `UNSET`."""
    schema: Schema = msgspec.json.schema(shape)["$defs"][shape.__name__]
    always = [name for name in schema["properties"] if name not in omissible_fields(shape)]
    return schema | {"required": always}


_STRING = {"type": "string"}
_BOOLEAN = {"type": "boolean"}
_INTEGER = {"type": "integer"}
_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
_FIELD = {"description": "A string of up to 2,048 characters. Anything else is ignored"}
_ID = {"type": ["string", "integer", "object", "null"], "maxLength": 2048, "description": "An object must hold an id"}
_NAME = {"description": "A string, a whole number, or an object that holds an id. Anything else is ignored"}
_COUNT = {"description": "A whole number. Anything else is ignored"}
_TIME = {"description": "ISO 8601, or Unix seconds or milliseconds. Anything else is ignored"}

# A request may be looser than the `Post` that it becomes. A field that is not named here is a string.
_LOOSER = {
    "id": _ID,
    "author": _NAME,
    "reply_to": _NAME,
    "community": _NAME,
    "created_at": _TIME,
    "followers": _COUNT,
    "following": _COUNT,
}
_POST = _object(
    {"text": _STRING | {"maxLength": MAX_TEXT_CHARACTERS}},
    {field: _LOOSER.get(field, _FIELD) for field in PLAIN_FIELDS if field != "text"},
    description="The plain form. A payload of X, Jetstream or Mastodon, or one that `fields` maps, is read too",
    examples=[{"id": "1841", "text": "Good morning!"}],
)
_DELETION = _object({"op": {"const": "delete"}}, {"id": _ID, "author": _NAME})
_REPORT = _object(
    {"id": _ID, "text": _POST["properties"]["text"], "reporter": _ID},
    {"reason": {"type": ["string", "null"], "description": "Only its first 2,048 characters are kept"}}
    | _POST["properties"],
    description="The post that is reported, and who reports it. The post may also lie under `post`, in any shape",
    examples=[{"id": "1841", "text": "Good morning!", "reporter": "52", "reason": "He has asked me this all night."}],
)
_LABELED = _of_event(Labeled)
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
    # Without an example of the whole body, the page makes one up from both shapes, and that would be a deletion.
    _object(
        {"posts": _list({"anyOf": [_POST, _DELETION]}, maxItems=MAX_POSTS)}, examples=[{"posts": _POST["examples"]}]
    ),
    202,
    _object({"ids": _list(_nullable(_STRING))}),
)
REPORT = Exchange(
    {"anyOf": [_REPORT, _object({"reports": _list(_REPORT, maxItems=MAX_POSTS)})]},
    202,
    _object({"ids": _list(_STRING)}),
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


def operation(settings: HttpSettings, exchange: Exchange) -> Schema:
    def content(schema: Schema) -> Schema:
        return {"content": {"application/json": {"schema": schema}}}

    responses = {str(code): {"description": meaning, **content(_ERROR)} for code, meaning in _REFUSALS.items()}
    return {
        "requestBody": {"required": True, **content(exchange.request)},
        "responses": responses | {str(exchange.status): content(exchange.response)},
        "security": [{scheme: []} for scheme in exchange.schemes if settings.token],
    }
