"""The ways in which the pipeline runs, and the settings that each of them keeps."""

from pathlib import Path

from hatesift_stream.settings import Settings
from hatesift_stream.settings.kafka import KafkaSettings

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
