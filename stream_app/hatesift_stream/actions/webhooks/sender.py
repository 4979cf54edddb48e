"""Sends each webhook its requests in order, one at a time, until it takes or refuses them."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
from sqlalchemy import Engine

from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.actions.webhooks import messages, signing
from hatesift_stream.actions.webhooks.deliveries import Parcel, claim, disable, hook_key, set_aside, settle
from hatesift_stream.actions.webhooks.standing import standing_of
from hatesift_stream.db.database import OUTAGES, describe_outage
from hatesift_stream.settings import Settings

POLL_SECONDS = 0.5
PACE_SECONDS = 1.0  # Slack takes one message a second
DIGEST_SECONDS = 30.0
LONGEST_BACK_OFF = 300.0
_LONGEST_RETRY_AFTER = 3600.0
_ANSWER_BYTES = 500
_TIMEOUT = aiohttp.ClientTimeout(total=15)
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
# Mattermost takes a body's `type` for the kind of chat message, and refuses one that it does not know.
_MATTERMOST_PATH = re.compile(r"/hooks/[a-z0-9]{26}/?$")
_DISABLED = "Webhook %d answered 410 Gone, so it is disabled. `hatesift webhooks retry` enables it again."

log = logging.getLogger(__name__)


class Reply(NamedTuple):
    cause: str  # safe to log
    status: int = 0  # without an answer
    answer: str = ""
    wait: float = 0


def webhook_urls(settings: Settings) -> list[str]:
    """Each is known by its place in this list, from 1, since the URL is a secret."""
    urls = list(dict.fromkeys(url.get_secret_value() for url in settings.webhooks))
    for number, url in enumerate(urls, 1):
        if not _is_http(url):
            raise HatesiftError(f"Bad setting webhooks: number {number} is not an http:// or https:// URL.")
    return urls


async def send(engine: Engine, settings: Settings) -> None:
    """For ever. Several may run at once, and a slow webhook does not hold up the others."""
    urls = webhook_urls(settings)
    keys = signing.signing_keys(settings.webhook_secret.get_secret_value()) if settings.webhook_secret else []
    if urls and not keys:
        log.warning("Webhooks go out unsigned. Set HATESIFT_WEBHOOK_SECRET to sign them.")
    desk = settings.public_url and f"{settings.public_url.rstrip('/')}/desk/"
    async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session, asyncio.TaskGroup() as group:
        for number, url in enumerate(urls, 1):
            group.create_task(_Sender(engine, session, number, url, keys, desk).run())
        await asyncio.Event().wait()


def retry_after(value: str, sent: str | None = None) -> float:
    """The header holds seconds or a date. A date is by the receiver's clock, which `sent` gives."""
    try:
        if value.isdigit():
            seconds = float(value)
        else:
            now = parsedate_to_datetime(sent).timestamp() if sent else time.time()
            seconds = parsedate_to_datetime(value).timestamp() - now
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


@dataclass
class _Sender:
    engine: Engine
    session: aiohttp.ClientSession
    number: int
    url: str
    keys: list[bytes]
    desk: str | None

    async def run(self) -> None:
        hook = hook_key(self.url)
        with suppress(*OUTAGES):  # which the loop reports
            if (await asyncio.to_thread(standing_of, self.engine, hook)).is_disabled:
                log.error(_DISABLED, self.number)
        while True:
            try:
                parcel = await asyncio.to_thread(claim, self.engine, hook)
                if parcel is None:
                    await asyncio.sleep(POLL_SECONDS)
                else:
                    reply = await self._post(parcel)
                    await asyncio.to_thread(self._record, hook, parcel, reply)
            except OUTAGES as error:
                log.warning("Webhook %d waits for the database: %s", self.number, describe_outage(error))
                await asyncio.sleep(10 * POLL_SECONDS)

    async def _post(self, parcel: Parcel) -> Reply:
        is_mattermost = _MATTERMOST_PATH.search(urlsplit(self.url).path) is not None
        content = messages.body(parcel.events, self.desk, with_type=not is_mattermost)
        headers = signing.headers(parcel.id, int(time.time()), content, self.keys)
        try:
            async with self.session.post(self.url, data=content, headers=headers, allow_redirects=False) as response:
                answer = await response.content.read(_ANSWER_BYTES) if response.status >= 400 else b""
                wait = retry_after(response.headers.get("Retry-After", "0"), response.headers.get("Date"))
                return Reply(f"HTTP {response.status}", response.status, answer.decode(errors="replace"), wait)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Reply(type(error).__name__)  # its message would hold the URL

    def _record(self, hook: str, parcel: Parcel, reply: Reply) -> None:
        if 200 <= reply.status < 300:
            metrics.WEBHOOKS.labels("delivered").inc()
            settle(self.engine, hook, parcel, True, _pace(parcel))
        elif 400 <= reply.status < 500 and reply.status not in _PASSING:
            metrics.WEBHOOKS.labels("refused").inc()
            self._set_aside(hook, parcel, reply)
        else:
            metrics.WEBHOOKS.labels("failed").inc()
            pause = max(reply.wait, _back_off(parcel))
            log.warning("Webhook %d failed (%s). Trying again in %.0f s.", self.number, reply.cause, pause)
            settle(self.engine, hook, parcel, False, pause)

    def _set_aside(self, hook: str, parcel: Parcel, reply: Reply) -> None:
        """The answer stays out of the log, since it may quote the post or the URL."""
        log.warning(
            "Webhook %d refused a request (%s), which is set aside. `hatesift webhooks list` shows its answer.",
            self.number,
            reply.cause,
        )
        if reply.status == HTTPStatus.GONE:
            disable(self.engine, hook)
            log.error(_DISABLED, self.number)
        set_aside(self.engine, hook, parcel, reply.status, reply.answer, max(reply.wait, PACE_SECONDS))


def _pace(parcel: Parcel) -> float:
    """After a digest the flood gathers for a while, unless even the digest could not hold it."""
    return DIGEST_SECONDS if len(parcel.events) > 1 and not parcel.is_full else PACE_SECONDS


def _back_off(parcel: Parcel) -> float:
    return min(PACE_SECONDS * 2.0 ** min(parcel.failures, 20), LONGEST_BACK_OFF)


def _is_http(url: str) -> bool:
    try:
        parsed = urlsplit(url)
        return parsed.scheme in ("http", "https") and bool(parsed.hostname) and parsed.port != 0
    except ValueError:
        return False
