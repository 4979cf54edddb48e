"""A fair sample of the feed's recent posts, on which the gate counts a candidate's alarms. Nothing is kept of it.

Drift's samples would not do. They leave out the posts near the thresholds, where a rise in alarms shows first, and
after an alarm they hold the very posts that a refresh should learn to flag.
"""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

from aiokafka.errors import KafkaError
from sqlalchemy import Engine, func, select

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.schema import posts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.policy.decide import is_drawn
from hatesift_stream.settings import Settings
from hatesift_stream.sources.latest import latest_posts

MOST = 4000
_LONGEST = 2000  # In characters. It bounds the work.
_ALARM_LASTS = timedelta(days=7)
_ALARM_LAG = timedelta(hours=6)  # The feed may have changed this long before the alarm came.
_READ_SECONDS = 60

log = logging.getLogger(__name__)


def recent_posts(settings: Settings, database: Engine, alarm: datetime | None) -> list[str]:
    """After a drift alarm they come from before it, since the feed may now hold hate that the model misses."""
    now = datetime.now(UTC)
    until = alarm - _ALARM_LAG if alarm and now - alarm < _ALARM_LASTS else now
    texts = []
    if settings.broker:
        try:
            texts = asyncio.run(asyncio.wait_for(from_topics(settings, until), _READ_SECONDS))
        except (HatesiftError, KafkaError, TimeoutError) as error:
            log.warning("The gate cannot read recent posts from the broker: %s", str(error) or "it is too slow")
    return texts or from_store(database, settings.review_sample, until)


async def from_topics(settings: Settings, until: datetime) -> list[str]:
    return [post.text[:_LONGEST] for post in await latest_posts(settings, MOST, until)]


def from_store(database: Engine, share: float, until: datetime) -> list[str]:
    """The posts that the draw for moderators chose, and the flagged ones that it would have chosen."""
    # Posts with a verdict outlive the others, and are no fair sample of their time.
    oldest_unjudged = select(func.min(posts.c.id)).where(~posts.c.judged).scalar_subquery()
    query = select(posts.c.alert).where(posts.c.id >= oldest_unjudged).order_by(posts.c.id.desc())
    texts: list[str] = []
    with database.connect() as connection, connection.execution_options(yield_per=1000).scalars(query) as alerts:
        for alert in (read_as(Alert, stored) for stored in alerts):
            if alert.text and _was_drawn(alert, share) and alert.seconds < until.timestamp():
                texts.append(alert.text[:_LONGEST])
            if len(texts) == MOST:
                break
    return texts


def _was_drawn(alert: Alert, share: float) -> bool:
    try:
        return is_drawn(alert.event_id, share)
    except ValueError:  # Another program wrote it, with an id of its own kind.
        return False
