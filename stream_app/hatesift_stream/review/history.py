"""Verdicts as they are read later: the list of all of them, and the whole story of one post."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, Row, Select, func, select

from hatesift_stream.db.schema import moderators, posts, verdicts
from hatesift_stream.review.context import Context, context_of
from hatesift_stream.review.moderators import Moderator
from hatesift_stream.review.stored import STORED_POSTS, StoredPost, read_posts

PAGE = 30
_MOST_VERSIONS = 10
_MOST_VERDICTS = 100


class PastVerdict(NamedTuple):
    id: int
    action: str
    event: str
    at: float
    moderator: str
    label: str
    abuse: list[str]
    preset: str | None
    reason: str | None
    state: str  # stands, upheld, overturned, undone, second or seen
    earlier_label: str | None  # the one that it ruled on, if it is a lead's ruling
    is_appeal: bool
    is_unread: bool
    copies: int  # how many posts it was saved for: the copies of a text, or all those of a bulk step
    post: dict[str, str]  # the id and the source, which outlive an erasure
    post_key: str | None
    second: tuple[str, str] | None  # who looked again, and their label


class Listed(NamedTuple):
    verdict: PastVerdict
    post: StoredPost | None  # its own, or else a copy that has not been erased


class Story(NamedTuple):
    versions: list[Context]  # the current one first. There is none once the post is erased
    verdicts: list[PastVerdict]  # oldest first


_second = verdicts.alias("second")


def listed(engine: Engine, moderator: int | None, disputed: bool = False, before: int | None = None) -> list[Listed]:
    """Newest first, one for each text. A dispute is a standing verdict whose second review differs."""
    query = _past_verdicts().where(verdicts.c.counted)
    if moderator is not None:
        query = query.where(verdicts.c.moderator == moderator)
    if disputed:
        query = query.where(verdicts.c.standing, _second.c.checks > 0, _second.c.label != verdicts.c.label)
    if before is not None:
        query = query.where(verdicts.c.id < before)
    with engine.connect() as connection:
        rows = connection.execute(query.order_by(verdicts.c.id.desc()).limit(PAGE)).all()
        return [Listed(_past_verdict(row), _remaining_copy(connection, row)) for row in rows]


def story_of(engine: Engine, reader: Moderator, post_key: str) -> Story:
    """Only a lead sees second reviews, or the verdict on a version that waits for one."""
    newest_first = STORED_POSTS.where(posts.c.post_key == post_key).order_by(posts.c.superseded, posts.c.id.desc())
    latest = _past_verdicts().where(verdicts.c.post_key == post_key).order_by(verdicts.c.id.desc())
    with engine.connect() as connection:
        versions = read_posts(connection, newest_first.limit(_MOST_VERSIONS))
        contexts = [context_of(connection, version, is_blind=True) for version in versions]
        past = [_past_verdict(row) for row in connection.execute(latest.limit(_MOST_VERDICTS))]
    if not reader.lead:
        waiting = {version.event for version in versions if version.item}
        past = [each._replace(second=None) for each in past if each.state != "second" and each.event not in waiting]
    return Story(contexts, past[::-1])


def last_undoable(engine: Engine, moderator: int, since: float) -> tuple[PastVerdict, int] | None:
    """The moderator's latest verdict that they have not taken back, and how many posts were saved with it."""
    theirs = select(verdicts.c.id, verdicts.c.at, verdicts.c.undone, verdicts.c.overturns)
    theirs = theirs.where(verdicts.c.moderator == moderator, verdicts.c.counted).order_by(verdicts.c.id.desc())
    with engine.connect() as connection:
        recent = connection.execute(theirs.limit(_MOST_VERDICTS)).all()
        ids = [each.id for each in recent if each.at > since and not each.undone and each.overturns is None]
        if not ids:
            return None
        row = connection.execute(_past_verdicts().where(verdicts.c.id == ids[0])).one()
        saved = connection.execute(select(func.count()).where(verdicts.c.action == row.action)).scalar_one()
    return _past_verdict(row), saved


def _past_verdicts() -> Select[Any]:
    copy = verdicts.alias("copy")
    standing = verdicts.alias("standing")
    ruled_on = verdicts.alias("ruled_on")
    checker = moderators.alias("checker")
    copies = select(func.count()).where(copy.c.action == verdicts.c.action, copy.c.copies == verdicts.c.copies)
    return (
        select(
            verdicts,
            moderators.c.name,
            copies.scalar_subquery().label("size"),
            standing.c.label.label("standing_label"),
            ruled_on.c.label.label("earlier_label"),
            checker.c.name.label("checker"),
            _second.c.label.label("second_label"),
        )
        .select_from(verdicts)
        .outerjoin(moderators, moderators.c.id == verdicts.c.moderator)
        .outerjoin(standing, (standing.c.event == verdicts.c.event) & standing.c.standing)
        .outerjoin(ruled_on, ruled_on.c.id == verdicts.c.overturns)
        .outerjoin(_second, (_second.c.checks == verdicts.c.id) & ~_second.c.undone)
        .outerjoin(checker, checker.c.id == _second.c.moderator)
    )


def _past_verdict(row: Row[Any]) -> PastVerdict:
    return PastVerdict(
        id=row.id,
        action=row.action,
        event=row.event,
        at=row.at,
        moderator=row.name,
        label=row.label,
        abuse=row.abuse,
        preset=row.preset,
        reason=row.reason,
        state=_state(row),
        earlier_label=row.earlier_label,
        is_appeal=row.appeal,
        is_unread=row.unread,
        copies=row.size,
        post=row.post,
        post_key=row.post_key,
        second=(row.checker, row.second_label) if row.checker else None,
    )


def _state(row: Row[Any]) -> str:
    if row.undone:
        return "undone"
    if row.standing:
        return "stands"
    if row.checks:
        return "second"
    if row.kind == "repeated":
        return "seen"
    return "upheld" if row.standing_label == row.label else "overturned"


def _remaining_copy(connection: Connection, verdict: Row[Any]) -> StoredPost | None:
    found = read_posts(connection, STORED_POSTS.where(posts.c.event == verdict.event))
    if not found and verdict.size > 1:
        copy = verdicts.alias("copy")
        stored = select(copy.c.event).join(posts, posts.c.event == copy.c.event).correlate(None)
        first = stored.where(copy.c.action == verdict.action, copy.c.copies == verdict.copies).limit(1)
        found = read_posts(connection, STORED_POSTS.where(posts.c.event == first.scalar_subquery()))
    return found[0] if found else None
