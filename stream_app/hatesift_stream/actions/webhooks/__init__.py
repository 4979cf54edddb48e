"""Every alert and verdict to other programs and to chats, over HTTP."""

from hatesift_stream.actions.webhooks.intake import take
from hatesift_stream.actions.webhooks.webhook import send

__all__ = ["send", "take"]
