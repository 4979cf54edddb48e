"""Requests as Standard Webhooks has them."""

import base64
import hmac
import time
from collections.abc import Sequence

from aiohttp import ClientSession

from hatesift_models.errors import HatesiftError
from hatesift_stream.actions.requests import Reply, request
from hatesift_stream.settings.actions import ActionSettings

_PREFIX = "whsec_"


async def post_signed(session: ClientSession, url: str, message: str, content: bytes, keys: Sequence[bytes]) -> Reply:
    return await request(session, "POST", url, data=content, headers=headers(message, int(time.time()), content, keys))


def keys_of(settings: ActionSettings) -> list[bytes]:
    return signing_keys(settings.webhook_secret.get_secret_value()) if settings.webhook_secret else []


def signing_keys(secret: str) -> list[bytes]:
    """The standard writes a key as `whsec_` and base64.

    A secret without that prefix has two readings: as its own bytes, and as base64, which is how the standard's
    libraries read it. A request then carries a signature for each, and a receiver needs only one to match.
    """
    try:
        decoded = base64.b64decode(secret.removeprefix(_PREFIX).rstrip("=") + "==")
    except ValueError:
        decoded = b""
    if not secret.startswith(_PREFIX):
        return [secret.encode(), decoded] if decoded else [secret.encode()]
    if not decoded:
        raise HatesiftError(f"Bad setting webhook_secret: what follows {_PREFIX} must be base64.")
    return [decoded]


def headers(message: str, timestamp: int, content: bytes, keys: Sequence[bytes]) -> dict[str, str]:
    fields = {"content-type": "application/json", "webhook-id": message, "webhook-timestamp": str(timestamp)}
    if keys:
        signed = f"{message}.{timestamp}.".encode() + content
        signatures = [base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys]
        fields["webhook-signature"] = " ".join(f"v1,{signature}" for signature in signatures)
    return fields
