"""Any other platform. A receiver of the operator's own gets each action as a signed request, and carries it out."""

from typing import get_args

import orjson
from aiohttp import ClientSession

from hatesift_models.errors import HatesiftError
from hatesift_stream.actions.action import Action
from hatesift_stream.actions.platform import PlatformSink
from hatesift_stream.actions.requests import Reply
from hatesift_stream.actions.webhooks import signing
from hatesift_stream.events.shapes import POST_DETAILS, Alert
from hatesift_stream.events.times import stamp
from hatesift_stream.settings.actions import AccountAction, ActionSettings, PostAction, is_web_address


class ActionWebhook(PlatformSink):
    name = "webhook"
    title = "The action webhook"
    switch = "action_webhook"
    can_do = (*get_args(PostAction), *get_args(AccountAction))

    def __init__(self, settings: ActionSettings) -> None:
        super().__init__(settings)
        self._url = self.required("action_webhook")
        if not is_web_address(self._url):
            raise HatesiftError("Bad setting action_webhook: it is not an http:// or https:// URL.")
        self._keys = signing.signing_keys(self.required("webhook_secret"))

    def serves(self, alert: Alert) -> bool:
        return True

    def obstacle(self, action: Action) -> str | None:
        if action.is_on_account and not action.detail("author"):
            return "The post has no author, or has been erased."
        return None

    async def act(self, session: ClientSession, action: Action) -> Reply:
        """The receiver recognises a repeat by the request's id."""
        data = {
            "action": action.name,
            "label": action.label,
            "undo": action.is_undo,
            "rule": action.rule,
            "moderator": action.moderator,
            "post": action.post | {name: action.detail(name) for name in POST_DETAILS},
        }
        content = orjson.dumps({"type": "action", "timestamp": stamp(action.at), "data": data})
        return await signing.post_signed(session, self._url, action.key, content, self._keys)

    @staticmethod
    def by_hand(action: Action) -> str:
        return "Take the action back on the platform itself."
