"""The ways in which the pipeline runs, and the settings that each of them keeps."""

from dataclasses import dataclass
from pathlib import Path

from hatesift_stream.settings import Settings
from hatesift_stream.settings.kafka import KafkaSettings


@dataclass(frozen=True)
class Mode:
    may_act: bool  # Whether a role may reach outside Hatesift, to a webhook or a platform.
    is_live: bool  # Whether it uses the installation's own topics, if a broker is set. Otherwise it makes private ones.
    keeps_order: bool = False  # Whether a costly post holds up those behind it, rather than being passed.


LIVE = Mode(may_act=True, is_live=True)  # `worker` and `up`
DEMO = Mode(may_act=False, is_live=False)
REPLAY = Mode(may_act=False, is_live=False, keeps_order=True)  # `run`

# A setting that is not named here is at its default in the demo, so a new one cannot lead it to a real system.
_KEPT_IN_THE_DEMO = (
    *("model", "device", "threads", "batch_tokens", "batch_wait_ms", "cache_size", "cache_dir"),
    *("policy", "hate_threshold", "alert_threshold", "review_threshold", "review_budget", "review_sample"),
    *("author_limit", "author_window_hours", "second_review"),
    *("host", "port", "token", "stall_seconds"),
    *KafkaSettings.model_fields,  # On a real broker, the demo has topics of its own.
)


def demo_settings(settings: Settings, home: Path) -> Settings:
    """The user's model in a home of its own, so that no invented post reaches a real queue or platform."""
    kept = settings.keeping(*_KEPT_IN_THE_DEMO)
    return kept.changed(home=home, registry=settings.registry_url, drift_minutes=0)


def replay_settings(settings: Settings, model: str) -> Settings:
    """One model throughout, and no trace in the live system's queue, authors' records or drift windows.

    No budget moves the review threshold meanwhile, since that would depend on how fast the file is scored.
    """
    roles = ["score", "authors", "drift"]
    apart = settings.changed(roles=roles, redis=None, database=None, keep_parents=False)
    return apart.changed(model=model, drift_minutes=0, review_budget=None)


def up_settings(settings: Settings) -> Settings:
    """Without a broker no other process could take a role, so this one takes them all."""
    return settings if settings.broker else settings.changed(roles=None)
