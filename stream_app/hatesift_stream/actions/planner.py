"""Decides which actions a post should have: those of the verdict that stands, or else those of its rule.

A verdict event only says which post to look at. The verdict itself is read from the database, so an event that is
repeated, late or made up can do nothing that a moderator has not decided.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, get_args

from msgspec.structs import replace
from sqlalchemy import Connection, Engine, Row, select, update

from hatesift_stream.actions import ledger, limit
from hatesift_stream.actions.action import Action
from hatesift_stream.actions.log import read_actions
from hatesift_stream.actions.platforms import platforms_of
from hatesift_stream.db.action_tables import State, action_moments, actions
from hatesift_stream.db.clock import wall_time
from hatesift_stream.db.database import chunks, insert_new, writing
from hatesift_stream.db.schema import moderators, posts, verdicts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.reading import read_as, read_events
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import POST_DETAILS, Alert, Event, Verdict
from hatesift_stream.events.times import CLOCK_SKEW, seconds_of
from hatesift_stream.review.erasure import Name, Trail, add_handles, admit
from hatesift_stream.settings.actions import AccountAction, ActionSettings, VerdictAction


class Wish(NamedTuple):
    """What a rule or an entry of `on_verdict` asks for."""

    name: str
    label: str | None


class Planner:
    def __init__(self, settings: ActionSettings) -> None:
        self._settings = settings
        self.platforms = platforms_of(settings)

    def take(self, engine: Engine, topic: Topic, events: list[Event]) -> None:
        """One transaction. Taking an event twice changes nothing."""
        if topic == Topic.VERDICTS:
            keys = dict.fromkeys(stable_hash(verdict.post_event_id) for verdict in read_events(Verdict, events))
            with writing(engine) as connection:
                for chunk in chunks(keys):
                    self._follow_verdicts(connection, chunk)
            return
        alerts = read_events(Alert, [event for event in events if event.get("action")])
        if alerts:
            with writing(engine) as connection:
                self._follow_rules(connection, alerts)

    def _follow_rules(self, connection: Connection, alerts: Sequence[Alert]) -> None:
        began = _beginning(connection)
        recent = [each for each in alerts if each.rule and each.scored_at and seconds_of(each.scored_at) >= began]
        admitted = admit(connection, [Trail.of(alert) for alert in recent])
        # A rule has one say on a post, and none once a person has had theirs.
        ruled = select(actions.c.event).where(actions.c.event.in_(admitted), actions.c.rule.is_not(None))
        judged = select(verdicts.c.event).where(verdicts.c.event.in_(admitted), verdicts.c.standing)
        decided = {*connection.scalars(ruled), *connection.scalars(judged)}

        allowance = limit.allowance(connection, self._settings)
        for alert in recent:
            if alert.key not in admitted or alert.key in decided:
                continue
            decided.add(alert.key)
            action = self._action(connection, alert, self._wish(str(alert.action), alert.action_label), None)
            if action is None or action.is_on_account:
                continue
            if action.state == State.WAITING and allowance <= 0:
                limit.pause(connection, self._settings)
                action = replace(action, state=State.HELD)
            allowance -= 1
            ledger.add(connection, action)

    def _follow_verdicts(self, connection: Connection, keys: Collection[str]) -> None:
        began = _beginning(connection)
        stored = connection.execute(select(posts.c.event, posts.c.alert).where(posts.c.event.in_(keys)))
        alerts = {row.event: read_as(Alert, row.alert) for row in stored}
        given = defaultdict(list)
        named = select(verdicts, moderators.c.name).join(moderators, moderators.c.id == verdicts.c.moderator)
        for row in connection.execute(named.where(verdicts.c.event.in_(keys))):
            given[row.event].append(row)
        for key in keys:
            self._follow_verdict(connection, key, alerts.get(key), given[key], began)

    def _follow_verdict(
        self, connection: Connection, key: str, alert: Alert | None, given: Sequence[Row[Any]], began: float
    ) -> None:
        """`given` are all the verdicts that the post has had. An erased post has no alert."""
        standing = next((verdict for verdict in given if verdict.standing), None)
        entries = [entry for entry in self._settings.on_verdict if alert and _applies(entry, alert)]
        possible = [self._wish(entry.action, entry.label) for entry in entries]
        wanted = [self._wish(entry.action, entry.label) for entry in entries if standing and _follows(entry, standing)]

        kept = set()
        for action in _governed_by(connection, key):
            if _stays(action, standing, given, possible, wanted):
                kept.add(action.target)
            else:
                ledger.withdraw(connection, action, standing.name if standing else None)

        if alert is None or standing is None or standing.at < began:
            return
        for wish in wanted:
            new = self._action(connection, alert, wish, standing)
            if new and new.target not in kept:
                ledger.add(connection, new)
                if new.is_on_account and alert.author:
                    author = Name.of("author", alert.source, alert.author)
                    add_handles(connection, [Trail(new.key, own=[], author=author, stamp=alert.seconds)])

    def _wish(self, name: str, label: str | None) -> Wish:
        return Wish(name, (label or self._settings.action_label) if name == "label" else None)

    def _action(self, connection: Connection, alert: Alert, wish: Wish, verdict: Row[Any] | None) -> Action | None:
        """Without a verdict, it is the action of the alert's rule. None means that the post's platform cannot do it."""
        platform = next((each for each in self.platforms if each.serves(alert)), None)
        if platform is None or wish.name not in platform.can_do or alert.id is None:
            return None
        is_dry = self._settings.actions_dry_run
        is_on_account = wish.name in get_args(AccountAction) and alert.author is not None
        subject = [alert.author] if is_on_account else [alert.id, alert.cid]  # A Bluesky label is for one version.
        stored = alert.stored()
        action = Action(
            key=stable_hash("action", alert.key, *wish, verdict.action if verdict else None),
            sink=platform.name,
            name=wish.name,
            label=wish.label,
            event=alert.key,
            # A dry run has targets of its own, so that it never stands in for a real action.
            target=stable_hash(platform.name, *wish, alert.source, alert.instance, subject, is_dry),
            post={"id": alert.id, "source": alert.source},
            details={name: stored.get(name) for name in POST_DETAILS},
            rule=None if verdict else alert.rule,
            verdict=verdict.action if verdict else None,
            moderator=verdict.name if verdict else None,
            state=State.DRY_RUN if is_dry else State.WAITING,
            at=wall_time(connection),
        )
        return replace(action, note=platform.obstacle(action)) if is_dry else action


def begin(engine: Engine) -> None:
    with writing(engine) as connection:
        _beginning(connection)


def _beginning(connection: Connection) -> float:
    """When actions were first switched on. The topics hold older alerts and verdicts, which must not set any off."""
    now = wall_time(connection)
    is_it = action_moments.c.name == "began"
    insert_new(connection, action_moments, [{"name": "began", "at": now}])
    # A clock that was ahead on that day must not hold up every action until its time comes.
    connection.execute(update(action_moments).where(is_it, action_moments.c.at > now).values(at=now))
    began = connection.execute(select(action_moments.c.at).where(is_it)).scalar_one()
    return float(began) - CLOCK_SKEW


def _governed_by(connection: Connection, key: str) -> list[Action]:
    """The actions in force that a verdict on this version of a post decides.

    Those on the post's earlier versions count too, since only the latest version can still be judged. Those on the
    account do not, or an edit would lift a suspension.
    """
    post_key = connection.scalar(select(posts.c.post_key).where(posts.c.event == key, ~posts.c.superseded))
    earlier = select(posts.c.event).where(posts.c.post_key == post_key, posts.c.superseded)
    versions = connection.scalars(earlier).all() if post_key else []
    found = read_actions(connection, actions.c.event.in_([key, *versions]) & ledger.IN_FORCE)
    return [action for action in found if action.event == key or not action.is_on_account]


def _applies(entry: VerdictAction, alert: Alert) -> bool:
    has_source = not entry.sources or alert.source in entry.sources
    has_community = not entry.communities or alert.community in entry.communities
    return has_source and has_community


def _follows(entry: VerdictAction, verdict: Row[Any]) -> bool:
    has_abuse = not entry.abuse or any(kind in verdict.abuse for kind in entry.abuse)
    return verdict.label in entry.verdicts and has_abuse


def _stays(
    action: Action, standing: Row[Any] | None, given: Sequence[Row[Any]], possible: list[Wish], wanted: list[Wish]
) -> bool:
    """`possible` is what any verdict on the post would ask for, and `wanted` is what the standing one does."""
    if standing is None:
        return all(verdict.action != action.verdict for verdict in given)
    if action.state == State.HELD:
        return False
    wish = Wish(action.name, action.label)
    if wish in wanted:
        return True
    if action.rule is not None:
        return standing.label != "normal" and wish not in possible
    # A verdict that a lead has upheld keeps its actions, also if the settings have changed or the post is erased.
    causes = [verdict for verdict in given if verdict.action == action.verdict]
    return any(cause.label == standing.label and set(cause.abuse) <= set(standing.abuse) for cause in causes)
