"""What is to happen to a scored post. A decision is data: the policy makes it, and the agent publishes it."""

from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct

from hatesift_models.scorer import Score
from hatesift_stream.events.posts import Post

if TYPE_CHECKING:
    from aiokafka import ConsumerRecord

Outcome = Literal["pass", "review", "alert"]
RuleAction = Literal["label", "hide", "report"]
Reason = Literal[
    "threat",
    "confident",
    "uncertain",
    "disagreement",
    "repeated",
    "sample",
    "language",
    "drift",
    "report",
    "rule",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Decision(Struct, frozen=True, kw_only=True):
    """`alert` sends the post to `alerts.hate`, and `review` to `alerts.review`. Both have a reason."""

    outcome: Outcome
    reason: Reason | None = None
    rule: str | None = None  # the name of the rule that decided, unless the defaults did
    action: RuleAction | None = None  # what that rule asks the platform to do
    action_label: str | None = None


PASS = Decision(outcome="pass")


class Decided(Struct, frozen=True, gc=False):
    """A post with all that is known about it, ready to be published."""

    post: Post
    score: Score
    decision: Decision
    event_id: str
    at: float  # the record's time
    scored_at: str
    record: "ConsumerRecord[bytes, bytes] | None" = None  # It is None for a post that is delivered out of order.
