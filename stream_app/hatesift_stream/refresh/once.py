"""One refresh, from the labels in the database to a report of the gate."""

import secrets
import shutil
from functools import partial

from hatesift_models.errors import HatesiftError
from hatesift_models.gate_report import GateReport
from hatesift_offline.data.examples import Example
from hatesift_offline.refresh.run import Refresh
from hatesift_stream.db.database import using_database
from hatesift_stream.db.leases import lease
from hatesift_stream.drift.history import latest_alarm
from hatesift_stream.refresh.recent import recent_posts
from hatesift_stream.refresh.versions import registry_of
from hatesift_stream.refresh.watcher import labels_digest
from hatesift_stream.review.labels import training_labels
from hatesift_stream.settings import Settings


def refresh_once(settings: Settings, full: bool) -> GateReport:
    registry = registry_of(settings)
    scratch = settings.home / "refreshing"
    with using_database(settings) as database, lease(database, "refresh") as held:
        if not held:
            raise HatesiftError("Another refresh is running.")
        shutil.rmtree(scratch, ignore_errors=True)  # A refresh that was killed leaves its files behind.
        labels = training_labels(database)
        alarm = latest_alarm(database)
        refresh = Refresh(
            registry,
            scratch=scratch / secrets.token_hex(4),  # A refresh that has lost its lease removes only its own files.
            cache_dir=settings.cache_dir,
            model=settings.model,
            full=full,
            needs_approval=settings.promotion == "manual",
            device=settings.device,
            threads=settings.threads,
            recent_posts=partial(recent_posts, settings, database, alarm),
        )
        examples = [Example(label.text, label.label, attributes=label.attributes) for label in labels]
        return refresh.run(examples, labels_digest(labels), alarm)
