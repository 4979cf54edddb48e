"""Alerts and verdicts to other programs, over HTTP."""

from hatesift_stream.actions.webhooks.deliveries import take
from hatesift_stream.actions.webhooks.sender import send

__all__ = ["send", "take"]
