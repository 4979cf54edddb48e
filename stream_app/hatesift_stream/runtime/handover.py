"""Handing records to a role. An outage is waited out, and a bad event costs only itself."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from hatesift_files.records import BadRecordError
from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.db.stores import patiently
from hatesift_stream.events.reading import read_event
from hatesift_stream.events.routing import Message, Topic, reject
from hatesift_stream.events.shapes import Event
from hatesift_stream.events.times import stamp
from hatesift_stream.kafka.ledger import Record
from hatesift_stream.kafka.record_times import record_time
from hatesift_stream.runtime.roles import Role

_TRIES = 3
RETRY_SECONDS = 0.2

log = logging.getLogger(__name__)


class RecordedEvent(NamedTuple):
    record: Record
    event: Event


async def hand_over(role: Role, topic: Topic, records: Sequence[Record]) -> list[Message]:
    """What follows from the records, with a dead letter for each that is bad. Anyone can write to a topic."""
    recorded, letters = await asyncio.to_thread(_read, role, topic, records)
    if not recorded:
        return letters
    return letters + await _take(role, topic, recorded)


def _read(role: Role, topic: Topic, records: Sequence[Record]) -> tuple[list[RecordedEvent], list[Message]]:
    recorded = []
    letters = []
    for record in records:
        try:
            event = read_event(topic, record.value or b"")
        except BadRecordError as error:
            letters.append(_dead_letter(role, record, f"cannot read this event: {error}"))
        else:
            event.setdefault("at", stamp(record_time(record.timestamp, time.time())))
            recorded.append(RecordedEvent(record, event))
    return recorded, letters


async def _take(role: Role, topic: Topic, recorded: list[RecordedEvent], tries: int = _TRIES) -> list[Message]:
    """An event that looks right counts as bad only if it fails alone, again and again, while the role works."""
    try:
        messages = await patiently(role.name, partial(role.take, topic, [each.event for each in recorded]))
    except (HatesiftError, MemoryError):
        raise
    except Exception as error:
        cause = type(error).__name__  # Its message may quote the post.
    else:
        metrics.TAKEN.labels(role.name).inc(len(recorded))
        return messages

    if len(recorded) > 1:
        half = len(recorded) // 2
        return await _take(role, topic, recorded[:half]) + await _take(role, topic, recorded[half:])
    await patiently(role.name, partial(role.take, topic, []))  # This raises if the role fails whatever it is given.
    if tries > 1:
        await asyncio.sleep(RETRY_SECONDS)
        return await _take(role, topic, recorded, tries - 1)
    log.warning("The %s role dead-letters an event of %s that fails every time with %s", role.name, topic, cause)
    return [_dead_letter(role, recorded[0].record, f"cannot store this event: {cause}")]


def _dead_letter(role: Role, record: Record, fault: str) -> Message:
    metrics.DROPPED.labels(role.name, "dead-letter").inc()
    return reject(record, f"the {role.name} role {fault}")
