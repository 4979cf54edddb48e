"""Posts, scores and decisions to the events that tell of them."""

import base64

from msgspec import UNSET
from msgspec.structs import asdict

from hatesift_models.scorer import Score
from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.posts import DeadLetter, Deletion, Post
from hatesift_stream.events.shapes import Alert, DeadLetterEvent, DeletionEvent, Edit, Labeled
from hatesift_stream.events.times import stamp

DEAD_LETTER_BYTES = 64 << 10


def event_id_of(post: Post) -> str:
    """A post that is read again has the same one, and an edit has another."""
    return stable_hash(post.source, post.id, post.text)


def labeled_event(post: Post, score: Score, scored_at: str, event_id: str | None = None) -> Labeled:
    """A caller that has the `event_id` already can spare hashing the text again."""
    event = Labeled(
        id=post.id,
        event_id=event_id or event_id_of(post),
        source=post.source,
        author=post.author,
        lang=post.lang,
        created_at=post.created_at,
        scored_at=scored_at,
        label=score.label,
        scores=score.scores,
        attributes=score.attributes,
        ensemble=score.ensemble,
        members=score.members,
        stacked=score.stacked,
        targets=score.targets or [],
        model=score.manifest.version,
    )
    # These are set afterwards, since CPython takes three times as long over a call with more than 15 keywords.
    event.community = post.community
    event.stage = score.stage
    event.reason = score.reason or UNSET
    event.incomplete = post.incomplete or UNSET
    event.extra = post.extra or UNSET
    return event


def alert_event(decided: Decided, priority: float) -> Alert:
    post = decided.post
    labeled = labeled_event(post, decided.score, decided.scored_at, decided.event_id)
    fields = asdict(labeled)
    fields["reason"] = decided.decision.reason
    return Alert(
        **fields,
        rule=decided.decision.rule,
        action=decided.decision.action,
        action_label=decided.decision.action_label,
        report=post.report,
        priority=priority,
        at=stamp(decided.at),
        text=post.text,
        url=post.url,
        followers=post.followers,
        reply_to=post.reply_to,
        original=post.original,
        replaces=list(post.replaces),
        cid=post.cid,
        instance=post.instance,
    )


def edit_event(decided: Decided) -> Edit:
    post = decided.post
    return Edit(
        id=post.id,
        event_id=decided.event_id,
        source=post.source,
        replaces=list(post.replaces),
        at=stamp(decided.at),
    )


def deletion_event(deletion: Deletion, at: float) -> DeletionEvent:
    account = None if deletion.id else deletion.author
    return DeletionEvent(
        id=deletion.id,
        event_id=stable_hash(deletion.source, deletion.id, account),
        source=deletion.source,
        author=deletion.author,
        at=stamp(at),
    )


def dead_letter_event(letter: DeadLetter) -> DeadLetterEvent:
    return DeadLetterEvent(
        reason=letter.reason,
        place=letter.place,
        bytes=base64.b64encode(letter.raw[:DEAD_LETTER_BYTES]).decode(),
        cut=len(letter.raw) > DEAD_LETTER_BYTES,
    )
