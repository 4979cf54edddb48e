"""Sends each webhook its requests in order, one at a time, until it takes them."""

import asyncio
import logging
import time
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import aiohttp
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from hatesift_models.errors import HatesiftError
from hatesift_stream.settings import Settings
from hatesift_stream.store.database import describe_outage
from hatesift_stream.webhooks import messages
from hatesift_stream.webhooks.deliveries import DIGEST, Parcel, claim, hook_key, settle

POLL_SECONDS = 0.5
PACE_SECONDS = 1.0  # Slack takes one message a second
DIGEST_SECONDS = 30.0
LONGEST_BACK_OFF = 300.0
_LONGEST_RETRY_AFTER = 3600.0
_TIMEOUT = aiohttp.ClientTimeout(total=15)

log = logging.getLogger(__name__)


async def send(engine: Engine, settings: Settings) -> None:
    """For ever. Several may run at once, and a slow webhook does not hold up the others."""
    urls = list(dict.fromkeys(url.get_secret_value() for url in settings.webhooks))
    for number, url in enumerate(urls, 1):
        if not _is_http(url):
            raise HatesiftError(f"Bad setting webhooks: number {number} is not an http:// or https:// URL.")
    key = messages.signing_key(settings.webhook_secret.get_secret_value()) if settings.webhook_secret else None
    if urls and key is None:
        log.warning("Webhooks go out unsigned. Set HATESIFT_WEBHOOK_SECRET to sign them.")
    desk = settings.public_url and f"{settings.public_url.rstrip('/')}/desk/"
    async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session, asyncio.TaskGroup() as group:
        for number, url in enumerate(urls, 1):
            group.create_task(_serve(engine, session, number, url, key, desk))
        await asyncio.Event().wait()


def retry_after(value: str) -> float:
    """The header holds seconds or a date."""
    try:
        seconds = float(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


async def _serve(
    engine: Engine, session: aiohttp.ClientSession, number: int, url: str, key: bytes | None, desk: str | None
) -> None:
    hook = hook_key(url)
    while True:
        try:
            if (parcel := await asyncio.to_thread(claim, engine, hook)) is None:
                await asyncio.sleep(POLL_SECONDS)
                continue
            content = messages.body(parcel.events, desk)
            fault, wait = await _post(
                session, url, content, messages.headers(parcel.id, int(time.time()), content, key)
            )
            pause = max(wait, _back_off(parcel)) if fault else _pace(parcel)
            if fault:
                log.warning("Webhook %d failed (%s). Trying again in %.0f s.", number, fault, pause)
            await asyncio.to_thread(settle, engine, hook, parcel, not fault, pause)
        except DBAPIError as error:
            log.warning("Webhook %d waits for the database: %s", number, describe_outage(error))
            await asyncio.sleep(10 * POLL_SECONDS)


async def _post(
    session: aiohttp.ClientSession, url: str, content: bytes, headers: dict[str, str]
) -> tuple[str | None, float]:
    """What went wrong, and how long the receiver asks us to wait."""
    try:
        async with session.post(url, data=content, headers=headers, allow_redirects=False) as response:
            fault = None if 200 <= response.status < 300 else f"HTTP {response.status}"
            return fault, retry_after(response.headers.get("Retry-After", "0"))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return type(error).__name__, 0  # its message would hold the URL


def _pace(parcel: Parcel) -> float:
    """After a digest the flood gathers for a while, unless even the digest could not hold it."""
    return DIGEST_SECONDS if 1 < len(parcel.events) < DIGEST else PACE_SECONDS


def _back_off(parcel: Parcel) -> float:
    return min(PACE_SECONDS * 2.0 ** min(parcel.failures, 20), LONGEST_BACK_OFF)


def _is_http(url: str) -> bool:
    try:
        return (parsed := urlsplit(url)).scheme in ("http", "https") and bool(parsed.hostname) and parsed.port != 0
    except ValueError:
        return False
