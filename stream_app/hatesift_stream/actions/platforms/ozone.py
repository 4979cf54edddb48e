"""Bluesky. A moderator's account sends events to a labeler's Ozone, by way of the server that hosts the account."""

from typing import Any

import orjson
from aiohttp import ClientSession

from hatesift_stream.actions.action import Action
from hatesift_stream.actions.platform import PlatformSink
from hatesift_stream.actions.requests import DELIVERED, Reply, Result, request
from hatesift_stream.events.shapes import Alert
from hatesift_stream.settings.actions import ActionSettings
from hatesift_stream.sources.bluesky import SOURCE

_HATE_SPEECH = "tools.ozone.report.defs#reasonHarassmentHateSpeech"
_HIDE = "!hide"  # Apps hide a post with this label from everyone who subscribes to the labeler.
_SIGN_IN_PAUSE = 600  # An account may try to sign in only 300 times a day.


class Ozone(PlatformSink):
    name = "ozone"
    title = "Ozone"
    switch = "ozone_labeler"
    can_do = ("label", "hide", "report")
    cannot_take_back = ("report",)  # Acknowledging the post would close other people's reports too.
    pause = 0.1  # The server takes 3,000 requests in five minutes.

    def __init__(self, settings: ActionSettings) -> None:
        super().__init__(settings)
        self._labeler = self.required("ozone_labeler")
        self._server = self.required("bluesky_server")
        self._credentials = {
            "identifier": self.required("bluesky_handle").removeprefix("@"),
            "password": self.required("bluesky_password"),
        }
        self._account: dict[str, str] = {}  # The DID and the tokens, while it is signed in.

    def serves(self, alert: Alert) -> bool:
        return alert.source == SOURCE

    def obstacle(self, action: Action) -> str | None:
        if not action.detail("cid"):
            return "Ozone needs the post's cid, which the post lacked or which was erased with it."
        return None

    async def act(self, session: ClientSession, action: Action) -> Reply:
        """Ozone recognises a repeat by the action's key, so a doubt needs no check."""
        if self._account:
            reply = await self._emit(session, action)
            if _error_name(reply) not in ("ExpiredToken", "InvalidToken"):
                return reply
        signed_in = await self._sign_in(session)
        if not signed_in.is_delivered:
            return signed_in
        return await self._emit(session, action)

    @staticmethod
    def by_hand(action: Action) -> str:
        if action.name == "report":
            return "Open the post in Ozone and acknowledge it, unless other reports on it still need a review."
        return f"Open the post in Ozone, and remove the label {action.label or _HIDE}."

    async def _emit(self, session: ClientSession, action: Action) -> Reply:
        body = {
            "event": _event(action),
            "subject": {"$type": "com.atproto.repo.strongRef", "uri": action.post["id"], "cid": action.detail("cid")},
            "createdBy": self._account["did"],
            "modTool": {"name": "hatesift"},
            "externalId": action.key,
        }
        headers = _bearer(self._account["accessJwt"]) | {"atproto-proxy": f"{self._labeler}#atproto_labeler"}
        reply = await self._call(session, "tools.ozone.moderation.emitEvent", json=body, headers=headers)
        return DELIVERED if _error_name(reply) == "DuplicateExternalId" else reply

    async def _sign_in(self, session: ClientSession) -> Reply:
        """A failure here is no fault of the action, which therefore waits instead of being set aside."""
        reply = await self._new_tokens(session)
        match reply.document:
            case {"did": str(), "accessJwt": str(), "refreshJwt": str()}:
                self._account = reply.document
                return DELIVERED
        wait = reply.wait if reply.result == Result.FAILED else _SIGN_IN_PAUSE
        return Reply(Result.FAILED, f"Cannot sign in to Bluesky: {reply.cause}", answer=reply.answer, wait=wait)

    async def _new_tokens(self, session: ClientSession) -> Reply:
        if self._account:
            headers = _bearer(self._account["refreshJwt"])
            reply = await self._call(session, "com.atproto.server.refreshSession", read_json=True, headers=headers)
            if reply.result != Result.REFUSED:
                return reply
            self._account = {}
        return await self._call(session, "com.atproto.server.createSession", read_json=True, json=self._credentials)

    async def _call(self, session: ClientSession, method: str, **options: Any) -> Reply:
        return await request(session, "POST", f"{self._server}/xrpc/{method}", **options)


def _event(action: Action) -> dict[str, Any]:
    if action.name == "report":
        return {
            "$type": "tools.ozone.moderation.defs#modEventReport",
            "reportType": _HATE_SPEECH,
            "comment": action.comment,
        }
    values = [action.label or _HIDE]
    return {
        "$type": "tools.ozone.moderation.defs#modEventLabel",
        "createLabelVals": [] if action.is_undo else values,
        "negateLabelVals": values if action.is_undo else [],
        "comment": action.comment,
    }


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def _error_name(reply: Reply) -> object:
    try:
        return orjson.loads(reply.answer)["error"]
    except (ValueError, KeyError, TypeError):
        return None
