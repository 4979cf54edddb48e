"""Events as the roles read them. Anyone can write to a topic, so what has none of these shapes is turned away."""

import re
import time
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import orjson
from pydantic import AwareDatetime, BaseModel, Field, ValidationError, model_validator

from hatesift_files.records import BadRecordError
from hatesift_models.errors import describe
from hatesift_models.labels import TARGETS
from hatesift_stream.events.outputs import Event, digest
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.times import EARLIEST_STAMP

Kind = Literal["threat", "confident", "uncertain", "disagreement", "repeated", "sample", "language", "drift"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DAY = 86_400
CLOCK_SKEW = 60  # between hosts. A time that is further in the future comes from a clock that has jumped
_LONGEST_NAME = 16_384  # far beyond any post's. A verdict repeats these, and must fit into a record
_LANGUAGE = re.compile(r"[a-z]{2,3}(?![a-z])")


class Stamped(BaseModel):
    event_id: str
    at: AwareDatetime | None = None
    scored_at: AwareDatetime | None = None

    @property
    def key(self) -> str:
        return digest(self.event_id)

    @property
    def seconds(self) -> float:
        """The record's time, as far as it can be true."""
        stamps = (moment.timestamp() for moment in (self.at, self.scored_at) if moment)
        now = time.time()
        return next((stamp for stamp in stamps if EARLIEST_STAMP <= stamp <= now + CLOCK_SKEW), now)


class Alert(Stamped):
    """About a post, or with the reason `repeated` about an author."""

    source: str
    reason: Kind
    priority: Annotated[float, Field(allow_inf_nan=False)]
    id: str | None = None
    author: str | None = None
    text: str | None = None
    url: str | None = None
    lang: str | None = None
    created_at: AwareDatetime | None = None
    followers: int | None = None
    reply_to: str | None = None
    original: str | None = None
    replaces: list[str] | None = None
    label: str | None = None
    scores: dict[str, float] | None = None
    attributes: dict[str, float] | None = None
    members: list[float] | None = None
    stacked: float | None = None
    targets: list[str] | None = None
    model: str | None = None
    count: int | None = None
    window_hours: float | None = None
    ids: list[str] | None = None

    @property
    def language(self) -> str:
        """`en` for `en-GB`, and `und` for a missing tag."""
        code = _LANGUAGE.match((self.lang or "").lower())
        return code[0] if code else "und"

    @property
    def cause(self) -> str:
        """The name of the score that raised the alert."""
        return "threat" if self.reason == "threat" else "hate"

    @property
    def chance(self) -> float:
        return ((self.scores or {}) | (self.attributes or {})).get(self.cause, 0)

    @property
    def known_targets(self) -> set[str]:
        return set(self.targets or ()).intersection(TARGETS)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class Deletion(Stamped):
    source: str | None = None
    id: str | None = None
    author: str | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.id and not self.author:
            raise ValueError("a deletion needs an id or an author")
        return self


class Verdict(Stamped):
    source: str
    id: str | None = None
    post_event_id: str
    label: str | None = None  # the one that stands now


class Edit(Stamped):
    source: str
    id: str
    replaces: list[str]


class Moved(BaseModel):
    signals: list[str] = []
    attributes: list[str] = []
    aspect: str | None = None
    words: list[str] = []
    ids: list[str] = []


class DriftWindow(Stamped):
    alarm: bool
    signals: dict[str, float | None]
    model: str | None = None
    posts: int | None = None
    moved: Moved | None = None


S = TypeVar("S", bound=Stamped)
SHAPES: dict[Topic, type[Stamped]] = {
    Topic.HATE: Alert,
    Topic.REVIEW: Alert,
    Topic.AUTHOR: Alert,
    Topic.DELETIONS: Deletion,
    Topic.EDITS: Edit,
    Topic.DRIFT: DriftWindow,
    Topic.VERDICTS: Verdict,
}


def read_event(topic: Topic, value: bytes) -> Event:
    """Raises `BadRecordError` unless it has the shape of that topic's events."""
    try:
        event: Event = orjson.loads(value)
    except orjson.JSONDecodeError:
        raise BadRecordError("it is not JSON") from None
    if not isinstance(event, dict):
        raise BadRecordError("it is not a JSON object")
    try:
        SHAPES[topic].model_validate(event)
    except ValidationError as error:
        raise BadRecordError(describe(error).lstrip(": ")[:200]) from None
    for name in ("id", "event_id", "source"):
        if isinstance(event.get(name), str) and len(event[name]) > _LONGEST_NAME:
            raise BadRecordError(f"{name} is longer than {_LONGEST_NAME:,} characters")
    return event


def read_events(shape: type[S], events: Iterable[Event]) -> list[S]:
    return [shape.model_validate(event) for event in events]
