"""Every event that Hatesift publishes. These definitions write the events, check them, and describe them in OpenAPI.

A field whose default is `UNSET` is left out of an event that has no value for it. Every other field is always written.
A field with a default may be missing when an event is read, as it is from the events of earlier releases.
"""

# An alert widens the types of the fields that an alert about an author lacks.
# mypy: disable-error-code="assignment"

import re
import time
from functools import cache
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, structs, to_builtins

from hatesift_models.labels import ATTRIBUTES, LABELS, TARGETS
from hatesift_stream.events.decisions import Reason, RuleAction
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.posts import UserReport
from hatesift_stream.events.times import CLOCK_SKEW, EARLIEST_STAMP, seconds_of

SCHEMA = 1
Event = dict[str, Any]  # any event in its JSON form, which may have fields that this release does not know

_LANGUAGE = re.compile(r"[a-z]{2,3}(?![a-z])")


def _documented(**schema: object) -> Meta:
    """What OpenAPI promises of a field. Reading does not insist on it, since a later release may add values."""
    return Meta(extra_json_schema=schema)


_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
Probability = Annotated[float, _documented(**_PROBABILITY)]
Label = Annotated[str, _documented(enum=[*LABELS, "unscored"])]
Scores = Annotated[dict[str, float], _documented(properties=dict.fromkeys(LABELS, _PROBABILITY), required=list(LABELS))]
Attributes = Annotated[dict[str, float], _documented(properties=dict.fromkeys(ATTRIBUTES, _PROBABILITY))]
Target = Annotated[str, _documented(enum=list(TARGETS))]
Stage = Annotated[str, _documented(enum=["screen", "ensemble"])]
WhyUnscored = Annotated[str, _documented(enum=["empty", "language", "error"])]


class Shape(Struct, kw_only=True, gc=False):
    schema: int = SCHEMA


def as_event(shape: Shape) -> Event:
    event: Event = to_builtins(shape)
    return event


def written_fields(struct: Struct) -> Event:
    """What orjson is to write for a struct. Unlike `as_event` it copies none of the values, which saves time."""
    fields = structs.asdict(struct)
    for name in omissible_fields(type(struct)):
        if fields[name] is UNSET:
            del fields[name]
    return fields


@cache
def omissible_fields(shape: type[Struct]) -> list[str]:
    return [field.name for field in structs.fields(shape) if field.default is UNSET]


class Stamped:
    """What the events that the roles store have in common."""

    __slots__ = ()
    event_id: str
    at: str | None

    def __post_init__(self) -> None:
        _check_time("at", self.at)

    @property
    def key(self) -> str:
        return stable_hash(self.event_id)

    @property
    def seconds(self) -> float:
        """The record's time, as far as it can be true."""
        return _first_credible(self.at)


class Labeled(Shape, kw_only=True):
    """What the model says of one post. It carries no text, since it is kept long and read widely."""

    id: str
    event_id: str
    source: str
    author: str | None = None
    community: str | None = None
    lang: str | None = None
    created_at: str | None = None
    scored_at: str
    label: Label
    scores: Scores | None = None
    attributes: Attributes | None = None
    stage: Stage | None = None
    ensemble: Scores | None = None
    members: list[Probability] | None = None
    stacked: Probability | None = None
    targets: list[Target]
    model: str
    reason: WhyUnscored | UnsetType = UNSET
    incomplete: bool | UnsetType = UNSET
    extra: dict[str, Any] | UnsetType = UNSET

    @property
    def every_score(self) -> dict[str, float]:
        """The classes' and the attributes' together."""
        return (self.scores or {}) | (self.attributes or {})


class Alert(Labeled, Stamped, kw_only=True):
    """The labeled event, with what a moderator and a platform need. An `AuthorAlert` is read in this shape too."""

    id: str | None = None
    scored_at: str | None = None
    label: Label | None = None
    targets: list[Target] | None = None
    model: str | None = None
    reason: Reason

    text: str | None = None
    url: str | None = None
    followers: int | None = None
    reply_to: str | None = None
    original: str | None = None
    replaces: list[str] | None = None
    cid: str | None = None
    instance: str | None = None
    at: str | None = None
    rule: str | None = None
    action: RuleAction | None = None
    action_label: str | None = None
    report: UserReport | None = None
    priority: float

    count: int | UnsetType | None = UNSET
    window_hours: float | UnsetType | None = UNSET
    ids: list[str] | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        _check_time("at", self.at)
        _check_time("scored_at", self.scored_at)
        _check_time("created_at", self.created_at)

    @property
    def seconds(self) -> float:
        return _first_credible(self.at, self.scored_at)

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
        return self.every_score.get(self.cause, 0)

    @property
    def known_targets(self) -> set[str]:
        return set(self.targets or ()).intersection(TARGETS)

    def stored(self) -> Event:
        """As the database keeps it, which is without its nulls."""
        return {name: value for name, value in as_event(self).items() if value is not None}


class AuthorAlert(Shape, kw_only=True):
    """Too many hateful or threatening posts by one author. The community and the instance are the last post's."""

    event_id: str
    source: str
    author: str | None
    community: str | None
    instance: str | None
    count: int
    window_hours: float
    ids: list[str]
    at: str
    priority: float
    reason: Reason = "repeated"
    rule: str | None = None


class Edit(Shape, Stamped, kw_only=True):
    """A new version of a post on X. Deleting one version deletes them all, also when this one raised no alert.

    It is also a new text, which raised no alert, under the id of a post that was flagged lately. `replaces` is then
    empty.
    """

    id: str
    event_id: str
    source: str
    replaces: list[str]
    at: str | None = None


class DeletionEvent(Shape, Stamped, kw_only=True):
    """Without an id, the author's whole account is gone. Without a source, it holds for every source."""

    id: str | None = None
    event_id: str
    source: str | None = None
    author: str | None = None
    at: str | None = None

    def __post_init__(self) -> None:
        _check_time("at", self.at)
        if not self.id and not self.author:
            raise ValueError("a deletion needs an id or an author")


class Verdict(Shape, Stamped, kw_only=True):
    event_id: str
    id: str | None = None
    source: str
    post_event_id: str
    action: str = "verdict"  # or undo, or overturn
    label: str | None = None  # the one that stands now
    abuse: list[str] = []  # threat, insult or sexual_harassment, as the moderator named them
    reason: str | None = None
    moderator: str | None = None
    at: str | None = None

    author: str | None = None
    community: str | None = None
    url: str | None = None
    extra: dict[str, Any] | None = None
    cid: str | None = None
    instance: str | None = None


# A verdict repeats these from its post's alert, so that a platform can act on the verdict alone.
POST_DETAILS = ("author", "community", "url", "extra", "cid", "instance")


class Moved(Struct, kw_only=True):
    """What a drift alarm is about."""

    signals: list[str] = []
    attributes: list[str] = []
    rose: list[str] = []  # of those signals and attributes that have a direction
    fell: list[str] = []
    aspect: str | None = None
    words: list[str] = []
    ids: list[str] = []


class DriftWindow(Shape, Stamped, kw_only=True):
    event_id: str
    window: int | None = None
    at: str | None = None
    model: str | None = None
    posts: int | None = None
    signals: dict[str, float | None]
    alarm: bool
    moved: Moved | UnsetType | None = UNSET


class DeadLetterEvent(Shape, kw_only=True):
    reason: str
    place: dict[str, str | int]
    bytes: str  # the record in base64
    cut: bool  # whether those are only its first bytes


def _check_time(field: str, text: str | None) -> None:
    try:
        if text:
            seconds_of(text)
    except ValueError:
        raise ValueError(f"{field} is not a time with a zone") from None


def _first_credible(*times: str | None) -> float:
    """A producer may stamp a record with any time. If none of these can be true, the answer is now."""
    now = time.time()
    for seconds in map(seconds_of, filter(None, times)):
        if EARLIEST_STAMP <= seconds <= now + CLOCK_SKEW:
            return seconds
    return now
