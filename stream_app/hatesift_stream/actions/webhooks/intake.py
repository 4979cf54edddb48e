"""Puts alerts and verdicts in the outbox, once for each webhook."""

from sqlalchemy import Engine

from hatesift_stream.actions import outbox
from hatesift_stream.actions.webhooks.webhook import hook_keys
from hatesift_stream.db.database import writing
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.reading import read_events
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import POST_DETAILS, Alert, Event
from hatesift_stream.review.erasure import Trail, admit
from hatesift_stream.review.links import web_link
from hatesift_stream.settings.actions import ActionSettings

TEXT_CHARACTERS = 4000


def take(engine: Engine, settings: ActionSettings, topic: Topic, events: list[Event]) -> None:
    """One transaction. Repeats, and alerts about erased posts, are dropped."""
    hooks = hook_keys(settings)
    if not hooks:
        return
    arrivals = {stable_hash(event["event_id"]): _to_keep(topic, event) for event in events}
    with writing(engine) as connection:
        admitted = arrivals
        if topic != Topic.VERDICTS:
            keys = admit(connection, [Trail.of(alert) for alert in read_events(Alert, events)])
            admitted = {key: event for key, event in arrivals.items() if key in keys}
        stored = sum(outbox.put(connection, hook, topic, admitted) for hook in hooks)

        withdrawn = (len(arrivals) - len(admitted)) * len(hooks)
        count_drops(connection, "webhooks", Drop.WITHDRAWN, withdrawn)
        count_drops(connection, "webhooks", Drop.REPEAT, len(events) * len(hooks) - withdrawn - stored)


def _to_keep(topic: Topic, event: Event) -> Event:
    """An erasure would not find a verdict's reason and details here, so those are looked up when it is sent."""
    if topic == Topic.VERDICTS:
        return event | dict.fromkeys(("reason", *POST_DETAILS))
    text = event.get("text")
    if text is None:
        return event
    # Who reported a post, and in what words, is for the desk alone.
    kept = {name: value for name, value in event.items() if name != "report"}
    return kept | {
        "text": text[:TEXT_CHARACTERS],
        "cut": len(text) > TEXT_CHARACTERS,
        "url": web_link(event.get("url")),
    }
