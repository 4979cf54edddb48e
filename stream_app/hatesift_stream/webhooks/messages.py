"""A request's body: `text` for a chat such as Slack, and `data` for a program."""

import base64
import binascii
import hmac
import re
from collections import Counter
from collections.abc import Sequence

import orjson

from hatesift_models.errors import HatesiftError
from hatesift_models.labels import ATTRIBUTES
from hatesift_stream.events.outputs import Event
from hatesift_stream.events.routing import Topic

_QUOTED = 5
_TITLES = {Topic.HATE: "hate", Topic.REVIEW: "for review", Topic.AUTHOR: "repeat authors", Topic.VERDICTS: "verdicts"}
_DOMAIN_DOT = re.compile(r"(?<=\w)[.。](?=\w)")
# Slack reads & < > as markup. Chats that accept Slack's format also read @everyone and [words](links).
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "＠", "`": "'"})


def body(events: Sequence[tuple[str, Event]], desk: str | None) -> bytes:
    if len(events) == 1:
        ((kind, event),) = events
        lines, data = [_line(kind, event)], event
    else:
        counts = Counter(topic for topic, _ in events)
        summary = ", ".join(f"{counts[topic]} {title}" for topic, title in _TITLES.items() if counts[topic])
        first = sorted(events, key=lambda pair: 0 if pair[0] == Topic.VERDICTS else -float(pair[1]["priority"]))[
            :_QUOTED
        ]
        lines = [f"Digest of {len(events)} events: {summary}. The most urgent:", *(_line(*pair) for pair in first)]
        thin = [{"type": topic, "data": {k: v for k, v in each.items() if k != "text"}} for topic, each in events]
        kind, data = "digest", {"counts": counts, "events": thin}
    text = "\n".join([*lines, desk] if desk else lines)
    plain = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return orjson.dumps({"text": text, **plain, "type": kind, "data": data})


def harmless(value: object, limit: int = 80) -> str:
    """One line that mentions nobody, formats nothing and links nowhere."""
    words = " ".join("".join(c if c.isprintable() else " " for c in str(value)[:limit]).split())
    words = _DOMAIN_DOT.sub("[.]", words).replace("://", "[:]//").replace("](", "] (")
    return words.translate(_INERT) + ("…" if len(str(value)) > limit else "")


def signing_key(secret: str) -> bytes:
    """Standard Webhooks writes a key as `whsec_` and base64. Any other secret is the key itself."""
    if not secret.startswith("whsec_"):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix("whsec_").rstrip("=") + "==")
    except (binascii.Error, ValueError):
        raise HatesiftError("Bad setting webhook_secret: what follows whsec_ must be base64.") from None


def headers(message: str, timestamp: int, content: bytes, key: bytes | None) -> dict[str, str]:
    fields = {"content-type": "application/json", "webhook-id": message, "webhook-timestamp": str(timestamp)}
    if key is not None:
        signature = hmac.digest(key, f"{message}.{timestamp}.".encode() + content, "sha256")
        fields["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    return fields


def _line(topic: str, event: Event) -> str:
    def show(field: str, limit: int = 80) -> str:
        return harmless(event.get(field), limit)

    post = f"{show('source')} post {show('id')}"
    if topic == Topic.VERDICTS:
        what = f"marked {post} as {show('label')}" if event.get("label") else f"took back their verdict on {post}"
        return f"{show('moderator')} {what}" + (", overturning a verdict" if event.get("action") == "overturn" else "")
    if topic == Topic.AUTHOR:
        return f"Repeat author {show('author')} on {show('source')}: {show('count')} hateful or threatening posts"
    title = "Hate" if topic == Topic.HATE else f"For review ({show('reason')})"
    if event.get("reason") == "threat":
        title = "Threat and hate" if topic == Topic.HATE else "Threat"
    link = f" {show('url', 200)}" if event.get("url") else ""
    return f"{title}, priority {float(event['priority']):.2f}{_attributes(event)}, {post}: “{show('text', 280)}”{link}"


def _attributes(event: Event) -> str:
    """Those that are likelier than not."""
    found = event.get("attributes") or {}
    likely = [name for name in ATTRIBUTES if float(found.get(name, 0)) >= 0.5]
    return "".join(f", {name.replace('_', ' ')} {float(found[name]):.2f}" for name in likely)
