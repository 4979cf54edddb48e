"""One thing to do on a platform, as the log holds it."""

from typing import Any, Self, get_args

from msgspec import Struct
from sqlalchemy import Row

from hatesift_stream.db.action_tables import State
from hatesift_stream.settings.actions import AccountAction
from hatesift_stream.sources.mastodon_admin import OWN_COMMENT

_TITLES = {
    "label": "label the post",
    "hide": "hide the post",
    "report": "report the post",
    "warn": "warn the account",
    "sensitive": "mark the account as sensitive",
    "disable": "freeze the account",
    "silence": "limit the account",
    "suspend": "suspend the account",
}


class Action(Struct, kw_only=True):
    """`db/action_tables.py` explains the fields."""

    id: int = 0
    key: str
    sink: str
    name: str
    label: str | None = None
    is_undo: bool = False
    event: str
    target: str
    post: dict[str, Any]
    details: dict[str, Any] | None
    rule: str | None = None
    verdict: str | None = None
    moderator: str | None = None
    stands: bool = True
    state: State
    in_doubt: bool = False
    note: str | None = None
    at: float

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        fields = row._asdict()
        fields["state"] = State(row.state)
        return cls(**fields)

    @property
    def title(self) -> str:
        what = f"{_TITLES[self.name]} as {self.label}" if self.label else _TITLES[self.name]
        return f"Take back: {what}" if self.is_undo else what[0].upper() + what[1:]

    @property
    def is_on_account(self) -> bool:
        return self.name in get_args(AccountAction)

    @property
    def comment(self) -> str:
        """What the platform's staff read. It names no moderator and no reporter."""
        if self.is_undo:
            why = "a moderator has taken this back"
        elif self.rule:
            why = f"the rule {self.rule[:200]} matched this post"
        else:
            why = "a moderator has judged this post"
        return f"{OWN_COMMENT}{why}. Reference: {self.key}"

    def detail(self, name: str) -> Any:
        """Once the post is erased every detail is None, but for those that an unsent action on its account needs."""
        return (self.details or {}).get(name)
