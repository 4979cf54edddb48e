"""The sink behind each URL of the setting `webhooks`. It gathers a flood of events into digests."""

import asyncio
import logging
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

from aiohttp import ClientSession
from sqlalchemy import Connection, Engine, Row

from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.actions import sender
from hatesift_stream.actions.requests import Reply, Result
from hatesift_stream.actions.sink import Shipment, Sink
from hatesift_stream.actions.webhooks import messages, signing, standing
from hatesift_stream.db.database import OUTAGES
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Event
from hatesift_stream.review.outbox import with_post_details, with_reasons
from hatesift_stream.settings import Settings
from hatesift_stream.settings.actions import ActionSettings, is_web_address

FLOOD = 5  # More than this many waiting events go out as a digest.
PACE_SECONDS = 1.0  # Slack takes one message a second.
DIGEST_SECONDS = 30.0
_DIGEST_EVENTS = 100
# Mattermost takes a body's `type` for the kind of chat message, and refuses one that it does not know.
_MATTERMOST_PATH = re.compile(r"/hooks/[a-z0-9]{26}/?$")
_SLACK_OR_DISCORD = re.compile(r"^https://hooks\.slack[\w-]*\.com/|/slack/?(\?|$)")
_DISABLED = "%s answered 410 Gone, so it is disabled. `hatesift webhooks retry` enables it again."

Events = list[tuple[str, Event]]  # Each comes with its topic.

log = logging.getLogger(__name__)


class Webhook(Sink[Events]):
    def __init__(self, settings: Settings, number: int, url: str) -> None:
        self.key = hook_key(url)
        self.title = f"Webhook {number}"  # The URL is a secret.
        self._url = url
        self._keys = signing.keys_of(settings)
        self._desk = settings.public_url and f"{settings.public_url.rstrip('/')}/desk/"
        self._is_mattermost = _MATTERMOST_PATH.search(urlsplit(url).path) is not None
        self._is_chat = self._is_mattermost or _SLACK_OR_DISCORD.search(url) is not None
        self.most_rows = _DIGEST_EVENTS + 1 if self._is_chat else 500

    def pack(self, connection: Connection, rows: Sequence[Row[Any]]) -> list[Shipment[Events]]:
        """A program that is behind gets one full digest after another, so one transaction serves many."""
        events = _events_of(connection, rows)
        shipments = [self._first_shipment(rows, events)]
        start = len(shipments[0].rows)
        while shipments[-1].pause == 0 and len(rows) - start > _DIGEST_EVENTS:
            shipments.append(self._first_shipment(rows[start:], events[start:]))
            start += len(shipments[-1].rows)
        return shipments

    async def deliver(self, session: ClientSession, shipment: Shipment[Events]) -> Reply:
        content = messages.body(shipment.content, self._desk, with_type=not self._is_mattermost)
        return await signing.post_signed(session, self._url, shipment.id, content, self._keys)

    def record(self, connection: Connection, shipment: Shipment[Events], reply: Reply) -> None:
        """The answer stays out of the log, since it may quote the post or the URL."""
        metrics.WEBHOOKS.labels(reply.result).inc()
        if reply.result != Result.REFUSED:
            return
        message = "%s refused a request (%s), which is set aside. `hatesift webhooks list` shows its answer."
        log.warning(message, self.title, reply.cause)
        standing.note_refusal(connection, self.key, shipment, reply)
        if reply.status == HTTPStatus.GONE:
            standing.disable(connection, self.key)
            log.error(_DISABLED, self.title)

    def _first_shipment(self, rows: Sequence[Row[Any]], events: Events) -> Shipment[Events]:
        """Rows that were packed together stay together, so that a retry is the same message."""
        message = rows[0].message
        together = len(list(takewhile(lambda row: row.message == message, rows[:_DIGEST_EVENTS])))
        if message is None and len(rows) <= FLOOD:
            together = 1
        count = messages.how_many_fit(events[:together])
        # What no longer fits one request needs a new id, or a receiver would drop the second part as a repeat.
        is_cut = count < len(rows) and rows[count].message == message
        if message is None or is_cut:
            message = f"msg_{secrets.token_hex(16)}"
        pause = self._pause_after(count, left=len(rows) - count)
        return Shipment(message, [row.id for row in rows[:count]], events[:count], pause)

    def _pause_after(self, count: int, left: int) -> float:
        """After a digest the flood gathers for a while, unless even the digest could not hold it."""
        if count > 1 and not left:
            return DIGEST_SECONDS
        if left > FLOOD and not self._is_chat:
            return 0
        return PACE_SECONDS


def hook_key(url: str) -> str:
    return stable_hash("hook", url)


def hook_keys(settings: ActionSettings) -> set[str]:
    return {hook_key(url.get_secret_value()) for url in settings.webhooks}


def webhooks_of(settings: Settings) -> list[Webhook]:
    urls = list(dict.fromkeys(url.get_secret_value() for url in settings.webhooks))
    for number, url in enumerate(urls, 1):
        if not is_web_address(url):
            raise HatesiftError(f"Bad setting webhooks: number {number} is not an http:// or https:// URL.")
    return [Webhook(settings, number, url) for number, url in enumerate(urls, 1)]


async def send(engine: Engine, settings: Settings) -> None:
    """Runs for ever."""
    webhooks = webhooks_of(settings)
    if webhooks and not settings.webhook_secret:
        log.warning("Webhooks go out unsigned. Set HATESIFT_WEBHOOK_SECRET to sign them.")
    with suppress(*OUTAGES):  # The sender reports them.
        for webhook in webhooks:
            if (await asyncio.to_thread(standing.standing_of, engine, webhook.key)).is_disabled:
                log.error(_DISABLED, webhook.title)
    await sender.send(engine, webhooks)


def _events_of(connection: Connection, rows: Sequence[Row[Any]]) -> Events:
    verdict_rows = [row for row in rows if row.topic == Topic.VERDICTS]
    verdicts = with_post_details(connection, with_reasons(connection, [row.data for row in verdict_rows]))
    completed = {row.id: verdict for row, verdict in zip(verdict_rows, verdicts, strict=True)}
    return [(row.topic, completed.get(row.id, row.data)) for row in rows]
