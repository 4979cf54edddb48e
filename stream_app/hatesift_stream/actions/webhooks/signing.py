"""The headers of Standard Webhooks."""

import base64
import hmac
from collections.abc import Sequence

from hatesift_models.errors import HatesiftError

_PREFIX = "whsec_"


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
