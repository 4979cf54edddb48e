"""Perspective's `comments:analyze`, for the attributes and languages that the model has."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import pyjson5
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from hatesift_files.records import BadRecordError, decode_object
from hatesift_models.bundle import Manifest
from hatesift_models.errors import describe
from hatesift_models.scorer import InAnyLanguage, InFull, Score
from hatesift_models.text.language import likely_languages
from hatesift_stream.api import openapi
from hatesift_stream.api.errors import ApiError
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.scoring.probabilities import is_rough, probabilities, probability_names

MAX_TEXT_BYTES = 20_480
_SENTENCE = re.compile(r".+?(?:[.!?]\s+|[。！？]+\s*|\n\s*|\Z)", re.DOTALL)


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


class _Span(NamedTuple):
    """A part of the text, with its place in UTF-16 units."""

    begin: int
    end: int
    text: str


async def analyze(batcher: Batcher, body: bytes) -> dict[str, Any]:
    asked = _parse(body)
    text = _text(asked)
    attributes = _attributes(asked)
    may_drop = bool(asked.drop_unsupported_attributes)

    whole = await _score(batcher, text)
    attributes = _served(attributes, whole.manifest, may_drop)
    detected = _detected(text, whole)
    unsupported = _unsupported_languages(asked.languages, detected, whole)
    if unsupported and not may_drop:
        raise _unsupported(next(iter(attributes)), unsupported, detected, asked.languages)

    answer: dict[str, Any] = {
        "attributeScores": {},
        "languages": asked.languages or ([whole.language] if whole.language else detected[:1]),
        "detectedLanguages": detected,
    }
    if asked.client_token:
        answer["clientToken"] = asked.client_token
    if unsupported:
        return answer

    if whole.reason == "language":  # the caller has pinned a language that the model knows, and has the last word
        whole = await _score(batcher, InAnyLanguage(text))
    spans = await _score_sentences(batcher, text) if asked.span_annotations else {_Span(0, _units(text), text): whole}
    scores = {name: _scores(name, wish, whole, spans) for name, wish in attributes.items()}
    return answer | {"attributeScores": {name: found for name, found in scores.items() if found}}


async def _score(batcher: Batcher, text: str) -> Score:
    (score,) = await _score_closely(batcher, [text])
    if score.reason == "empty":
        raise _error("COMMENT_EMPTY", "Comment must be non-empty.")
    if score.reason not in (None, "language"):
        raise ApiError(400, "The model fails on this text.")
    return score


async def _score_sentences(batcher: Batcher, text: str) -> dict[_Span, Score]:
    """The whole text's language has been accepted, so that of each sentence is not questioned again."""
    spans = list(_sentences(text))
    scores = await _score_closely(batcher, [InAnyLanguage(span.text) for span in spans])
    return {span: score for span, score in zip(spans, scores, strict=True) if score.scores}


async def _score_closely(batcher: Batcher, texts: Sequence[str]) -> list[Score]:
    """The caller has thresholds of its own, which the screen does not know."""
    scores = dict(enumerate(await batcher.score(texts)))
    rough = [number for number, score in scores.items() if is_rough(score)]
    if rough:
        scores.update(zip(rough, await batcher.score([InFull(texts[number]) for number in rough]), strict=True))
    return list(scores.values())


def _unsupported_languages(pinned: list[str] | None, detected: list[str], score: Score) -> list[str]:
    if pinned:
        return [tag for tag in pinned if re.split("[-_]", tag.lower())[0] not in score.manifest.languages]
    return (detected or ["und"]) if score.reason == "language" else []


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
    size = len(asked.comment.text.encode())
    if size > MAX_TEXT_BYTES:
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
    known = probability_names(manifest)
    missing = [name for name in wishes if openapi.PERSPECTIVE[name] not in known]
    if missing and not may_drop:
        raise _unknown(missing[0])
    return {name: wish for name, wish in wishes.items() if name not in missing}


def _detected(text: str, score: Score) -> list[str]:
    """The likeliest first. A text is scored in spite of the guesses only when they are in doubt."""
    guesses = list(dict.fromkeys(likely_languages(text)))
    return guesses if score.language is None or score.language in guesses else [score.language]


def _scores(name: str, wish: _Attribute, whole: Score, spans: dict[_Span, Score]) -> dict[str, Any] | None:
    """One attribute's part of the answer. A score below the caller's threshold is left out."""

    def shown(score: Score) -> dict[str, Any] | None:
        value = probabilities(score)[openapi.PERSPECTIVE[name]]
        return {"value": value, "type": "PROBABILITY"} if value >= (wish.score_threshold or 0) else None

    summary = shown(whole)
    if summary is None:
        return None
    span_scores = [{"begin": span.begin, "end": span.end, "score": shown(score)} for span, score in spans.items()]
    return {"summaryScore": summary, "spanScores": [each for each in span_scores if each["score"]]}


def _sentences(text: str) -> Iterator[_Span]:
    begin = 0
    for sentence in _SENTENCE.findall(text):
        end = begin + _units(sentence)
        yield _Span(begin, end, sentence)
        begin = end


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
