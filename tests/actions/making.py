"""Short ways to take a post through rules, verdicts and the outbox, and the manual's example receiver."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from sqlalchemy import select, update

from hatesift_stream.actions import sender
from hatesift_stream.actions.log import latest_actions
from hatesift_stream.actions.planner import Planner
from hatesift_stream.actions.platforms import platforms_of
from hatesift_stream.db import schema
from hatesift_stream.db.database import writing
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.times import now
from hatesift_stream.review import verdicts
from tests.actions.mocks import CID
from tests.desk.making import alert
from tests.guides import code_blocks
from tests.payloads import DID
from tests.services.servers import free_port

SECRET = "whsec_a2V5"


def uri(number):
    return f"at://{DID}/app.bsky.feed.post/k{number}"


def skeet(number, **fields):
    return alert(uri(number), **{"source": "bluesky", "author": DID, "cid": CID, "scored_at": now()} | fields)


def toot(number, text=None, **fields):
    usual = {"source": "mastodon", "author": "7", "instance": "127.0.0.1", "scored_at": now()}
    return alert(number, text, **usual | fields)


def ruled(event, action="label", label=None):
    return event | {"reason": "rule", "rule": "banned", "action": action, "action_label": label}


def overturn(engine, lead, event_id, label, abuse=()):
    query = select(schema.verdicts.c.id).where(schema.verdicts.c.event == stable_hash(event_id))
    with engine.connect() as connection:
        standing = connection.scalar(query.where(schema.verdicts.c.standing))
    verdicts.overturn(engine, lead, standing, verdicts.Opinion(label, abuse=abuse))


class Bench:
    """A store, with the roles `queue` and `actions` worked by hand."""

    def __init__(self, store):
        self.store = store
        self.engine = store.engine
        self.lead = store.hire("lena", lead=True)
        self.verdict_events = []
        self.platforms = []

    def configure(self, **changes):
        self.store.settings = self.store.settings.changed(**changes)
        self.platforms = platforms_of(self.store.settings)

    def plan(self, topic, events):
        Planner(self.store.settings).take(self.engine, topic, list(events))

    def arrive(self, *alerts):
        self.store.take(*alerts)
        self.plan(Topic.HATE, alerts)

    def judge(self, label):
        action = self.store.judge(self.lead, label)
        self.relay()
        return action

    def undo(self, action):
        verdicts.undo(self.engine, self.lead, action)
        self.relay()

    def overturn(self, event, label, abuse=()):
        overturn(self.engine, self.lead, event["event_id"], label, abuse)
        self.relay()

    def relay(self):
        events = self.store.published()
        self.verdict_events += events
        self.plan(Topic.VERDICTS, events)

    def skip_pauses(self):
        with writing(self.engine) as connection:
            connection.execute(update(schema.hooks).values(due=0))

    async def send(self, rounds=50):
        """Gives the pause that followed each attempt, none of which is waited for."""
        pauses = []
        async with sender.open_session() as session:
            for platform in self.platforms:
                for _ in range(rounds):
                    self.skip_pauses()
                    pause = await sender.send_once(self.engine, session, platform)
                    if pause is None:
                        break
                    pauses.append(pause)
        return pauses

    def actions(self):
        return latest_actions(self.engine, limit=1000)[::-1]

    def states(self):
        return [("undo " if each.is_undo else "") + f"{each.name}: {each.state}" for each in self.actions()]


@contextmanager
def example_receiver(folder):
    """Runs the receiver as the manual prints it. Yields its URL, and a function that gives the lines it has printed."""
    (code,) = code_blocks("actions.md", "python")
    port = free_port()
    printed = folder / "receiver.txt"
    command = [sys.executable, "-u", "-c", code.replace("9000", str(port))]
    environment = os.environ | {"HATESIFT_WEBHOOK_SECRET": SECRET}
    with printed.open("w") as out, subprocess.Popen(command, env=environment, stdout=out) as process:
        try:
            while not _listens(port):
                assert process.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/", lambda: printed.read_text().splitlines()
        finally:
            process.kill()


def _listens(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
