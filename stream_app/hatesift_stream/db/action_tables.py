"""The log of actions. A change here needs a migration."""

from enum import StrEnum

from sqlalchemy import Boolean, Column, Double, Index, String, Table

from hatesift_stream.db.schema import Erasable, Json, Serial, metadata


class State(StrEnum):
    WAITING = "waiting"  # It is in the outbox.
    HELD = "held"  # A rule asked for it while automatic actions were paused.
    DONE = "done"
    FAILED = "failed"
    BY_HAND = "by hand"  # The platform has no request for it, so a person must do it.
    SETTLED = "settled"  # A lead has said that it needs no more attention.
    CANCELLED = "cancelled"
    COVERED = "covered"  # The same verdict has asked for the same thing on a copy of the post.
    DRY_RUN = "dry run"


# Taking an action back is a row of its own, with the same target.
actions = Table(
    "actions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", String, nullable=False, unique=True),  # The platform gets this, to recognise a repeat.
    Column("sink", String, nullable=False),
    Column("name", String, nullable=False),
    Column("label", Json),
    Column("is_undo", Boolean, nullable=False),
    Column("event", String, nullable=False, index=True),  # The key of the post's alert.
    Column("target", String, nullable=False, index=True),  # A hash of what is done, and to which post or account.
    Column("post", Json, nullable=False),  # The id and the source, which are all that is left after an erasure.
    Column("details", Erasable),  # What a platform needs besides, such as the author.
    Column("rule", Json),
    Column("verdict", String),  # The `action` of the verdicts that asked for it.
    Column("moderator", String),
    Column("stands", Boolean, nullable=False),  # Whether its rule or verdict still asks for it.
    Column("state", String, nullable=False),
    Column("in_doubt", Boolean, nullable=False),  # Whether a request went out whose outcome is not known.
    Column("note", Erasable),  # It may quote the platform's answer.
    Column("at", Double, nullable=False, index=True),
    Index("ix_actions_state", "state", "id"),
    sqlite_autoincrement=True,
)

# When actions were first switched on, and when automatic ones were last paused or resumed.
action_moments = Table(
    "action_moments",
    metadata,
    Column("name", String, primary_key=True),
    Column("at", Double, nullable=False),
)
