"""Events as the store reads them. Anyone can write to a topic, and one odd event must not stop its consumer."""

import logging
import re
import time
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from hatesift_models.errors import describe
from hatesift_models.labels import TARGETS
from hatesift_stream.events.outputs import Event, digest
from hatesift_stream.settings import Settings

Kind = Literal["threat", "confident", "uncertain", "disagreement", "repeated", "sample", "language", "drift"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DAY = 86_400
_LANGUAGE = re.compile(r"[a-z]{2,3}(?![a-z])")

log = logging.getLogger(__name__)


class Stamped(BaseModel):
    event_id: str
    at: AwareDatetime | None = None
    scored_at: AwareDatetime | None = None

    @property
    def key(self) -> str:
        return digest(self.event_id)

    @property
    def seconds(self) -> float:
        """A time in the future would put off expiry."""
        moment = self.at or self.scored_at
        return min(moment.timestamp(), time.time()) if moment else time.time()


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


def read_events(shape: type[S], events: Iterable[Event]) -> list[S]:
    """Without repeats."""
    found: dict[str, S] = {}
    for event in events:
        try:
            parsed = shape.model_validate(event)
            found.setdefault(parsed.event_id, parsed)
        except ValidationError as error:
            log.warning("Skipped an event that is no %s: %s", shape.__name__.lower(), describe(error))
    return list(found.values())


def expiry(settings: Settings) -> float:
    """Unreviewed text from before this time is not kept."""
    return time.time() - settings.keep_text_days * DAY
