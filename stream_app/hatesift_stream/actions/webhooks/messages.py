"""A request's body: `text` for a chat such as Slack, and `data` for a program."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

import orjson

from hatesift_models.labels import ATTRIBUTES
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Event

PAUSED = "actions.paused"  # The type of the notice that automatic actions are paused.
BODY_BYTES = 20_000  # as Standard Webhooks advises
_LINK_BYTES = 1000  # left free for the link to the desk
_EVENT_BYTES = 14_000  # which leaves room for the longest line of `text`
_LONGEST_ESCAPE = 6  # of one character in JSON
_QUOTED = 5
_TITLES = {
    Topic.HATE: "hate",
    Topic.REVIEW: "for review",
    Topic.AUTHOR: "repeat authors",
    Topic.VERDICTS: "verdicts",
    PAUSED: "about paused actions",
}
_DOMAIN_DOT = re.compile(r"(?<=\w)[.。](?=\w)")
# Slack reads & < > as markup. Chats that accept Slack's format also read @everyone and [words](links).
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "＠", "`": "'"})


def body(events: Sequence[tuple[str, Event]], desk: str | None, with_type: bool = True) -> bytes:
    if len(events) == 1:
        kind, event = events[0]
        lines = [_line(kind, event)]
        data = _shortened(event)
    else:
        kind = "digest"
        counts = Counter(str(topic) for topic, _ in events)
        summary = ", ".join(f"{counts[topic]} {title}" for topic, title in _TITLES.items() if counts[topic])
        urgent = sorted(events, key=lambda pair: 0 if pair[0] == Topic.VERDICTS else -float(pair[1]["priority"]))
        lines = [f"Digest of {len(events)} events: {summary}. The most urgent:"]
        lines += [_line(topic, event) for topic, event in urgent[:_QUOTED]]
        thin = [{"type": topic, "data": _shortened(_without(event, "text"))} for topic, event in events]
        data = {"counts": counts, "events": thin}
    text = "\n".join([*lines, desk] if desk else lines)
    fields = {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False, "type": kind, "data": data}
    return orjson.dumps(fields if with_type else _without(fields, "type"))


def how_many_fit(events: Sequence[tuple[str, Event]]) -> int:
    """How many of the first events one body can hold. One always fits."""
    counts = range(2, len(events) + 1)
    return 1 + bisect_right(counts, BODY_BYTES - _LINK_BYTES, key=lambda count: len(body(events[:count], None)))


def harmless(value: object, limit: int = 80) -> str:
    """One line that mentions nobody, formats nothing and links nowhere."""
    words = " ".join("".join(c if c.isprintable() else " " for c in str(value)[:limit]).split())
    words = _DOMAIN_DOT.sub("[.]", words).replace("://", "[:]//").replace("](", "] (")
    return words.translate(_INERT) + ("…" if len(str(value)) > limit else "")


def _shortened(event: Event) -> Event:
    """One that is too large keeps its smallest fields, and as much of its text as there is room for."""
    if _size(event) <= _EVENT_BYTES:
        return event
    sizes = {name: _size({name: value}) for name, value in _without(event, "text").items()}
    kept = {}
    room = _EVENT_BYTES
    for name in sorted(sizes, key=lambda name: sizes[name]):
        if sizes[name] <= room:
            kept[name] = event[name]
            room -= int(sizes[name])
    if isinstance(event.get("text"), str):
        kept["text"] = event["text"][: room // _LONGEST_ESCAPE]
    return kept | {"cut": True}


def _size(event: Event) -> float:
    try:
        return len(orjson.dumps([[[[event]]]]))  # as deep as in a digest, since orjson limits the depth
    except orjson.JSONEncodeError:
        return math.inf


def _without(event: Event, field: str) -> Event:
    return {name: value for name, value in event.items() if name != field}


def _line(topic: str, event: Event) -> str:
    def show(field: str, limit: int = 80) -> str:
        return harmless(event.get(field), limit)

    if topic == PAUSED:
        return (
            f"Rules asked for more than {show('limit')} actions in an hour. They are paused until a lead resumes them."
        )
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
