"""The last step: what was decided, as messages for the output topics. Alerts get their priority here."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

from hatesift_stream.db.redis_client import BestEffort
from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.outputs import alert_event, edit_event, labeled_event
from hatesift_stream.events.posts import DeadLetter
from hatesift_stream.events.routing import Message, Topic, message, route_alert, route_dead_letter, route_deletion
from hatesift_stream.events.shapes import DeletionEvent
from hatesift_stream.policy.decide import priority
from hatesift_stream.review.authors import AuthorRecords
from hatesift_stream.review.flagged import FlaggedPosts

Result = Decided | DeletionEvent | DeadLetter  # what one record comes to


def record_messages(results: Sequence[Result]) -> list[Message]:
    """Every record's own event, in the records' order. A report has none: its post was labeled when it came."""
    messages = []
    for result in results:
        if isinstance(result, Decided):
            post = result.post
            if post.report:
                continue
            labeled = labeled_event(post, result.score, result.scored_at, result.event_id)
            messages.append(message(Topic.LABELED, post.id, labeled))
            if post.replaces:
                messages.append(_edit_message(result))
        elif isinstance(result, DeletionEvent):
            messages.append(route_deletion(result))
        else:
            messages.append(route_dead_letter(result))
    return messages


def _edit_message(decided: Decided) -> Message:
    return message(Topic.EDITS, decided.post.id, edit_event(decided))


class Alerter:
    """An alert is more urgent if its author has a record. While Redis is away, no author has one."""

    def __init__(self, authors: AuthorRecords, threads: Executor) -> None:
        self._authors = authors
        self._threads = threads
        self._best_effort = BestEffort("authors' records")
        self._flagged_lately = FlaggedPosts()

    async def messages(self, results: Sequence[Result]) -> list[Message]:
        """The alerts, and the edits that have made a flagged post harmless."""
        flagged = [each for each in results if isinstance(each, Decided) and each.decision.outcome != "pass"]
        other_hate = await self._other_hate(flagged, results)
        messages = []
        for each in flagged:
            record = other_hate.get(each.event_id, 0)
            urgency = priority(each.score, each.decision.reason or "", each.post.followers, record)
            messages.append(route_alert(each, urgency))
        edits = self._flagged_lately.harmless_edits(results)
        # An edit that names the versions that it replaces has its event already.
        return messages + [_edit_message(each) for each in edits if not each.post.replaces]

    async def _other_hate(self, flagged: list[Decided], results: Sequence[Result]) -> dict[str, int]:
        """By event id, how many other hateful posts the author wrote lately."""
        alerts = [alert_event(each, priority=0) for each in flagged if each.post.author]
        if not alerts:
            return {}
        deletions = [each for each in results if isinstance(each, DeletionEvent)]
        ask = partial(self._authors.other_hate, alerts, deletions)
        counts = await asyncio.get_running_loop().run_in_executor(self._threads, self._best_effort, ask)
        if counts is None:
            return {}
        return {alert.event_id: count for alert, count in zip(alerts, counts, strict=True)}
