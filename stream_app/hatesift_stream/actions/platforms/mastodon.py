"""Mastodon. It has no idempotency key, so an action that may have got through is looked for before it is repeated."""

import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from aiohttp import ClientSession

from hatesift_stream.actions.action import Action
from hatesift_stream.actions.platform import PlatformSink
from hatesift_stream.actions.requests import DELIVERED, Reply, Result, request
from hatesift_stream.events.shapes import Alert
from hatesift_stream.settings.actions import ActionSettings
from hatesift_stream.sources.mastodon import SOURCE
from hatesift_stream.sources.mastodon_admin import OWN_COMMENT
from hatesift_stream.sources.values import part, parts

_ID = re.compile(r"[0-9A-Za-z]+")
_IN_DOUBT = "An earlier attempt may have got through, and Hatesift cannot check. Look in Mastodon before you try again."


class Restriction(NamedTuple):
    flag: str  # The field of the account that shows it.
    undo: str  # The request that lifts it.


_RESTRICTIONS = {
    "sensitive": Restriction("sensitized", "unsensitive"),
    "disable": Restriction("disabled", "enable"),
    "silence": Restriction("silenced", "unsilence"),
    "suspend": Restriction("suspended", "unsuspend"),
}


class Mastodon(PlatformSink):
    name = "mastodon"
    title = "Mastodon"
    switch = "mastodon_action_token"
    can_do = ("report", "warn", *_RESTRICTIONS)
    cannot_take_back = ("warn",)
    pause = 1.0  # It takes 300 requests in five minutes.

    def __init__(self, settings: ActionSettings) -> None:
        super().__init__(settings)
        self._server = self.required("mastodon_server")
        self._host = urlsplit(self._server).hostname
        self._headers = {"Authorization": f"Bearer {self.required('mastodon_action_token')}"}

    def serves(self, alert: Alert) -> bool:
        """A post that names no server is taken on, so that its actions fail where a person sees it."""
        return alert.source == SOURCE and alert.instance in (self._host, None)

    def obstacle(self, action: Action) -> str | None:
        """On another server the same ids would name other people."""
        if action.details is None:
            return "The post has been erased, and with it the id of its account."
        if action.detail("instance") != self._host:
            return (
                f"The post is not known to come from {self._host}, and its ids are valid only where it came from. "
                "For statuses on your own topic, set mastodon_instance."
            )
        if not _ID.fullmatch(action.detail("author") or "") or not _ID.fullmatch(action.post["id"]):
            return "The post's ids are not Mastodon's."
        return None

    async def act(self, session: ClientSession, action: Action) -> Reply:
        if action.name != "report":
            return await self._act_on_account(session, action)
        if action.is_undo:
            return await self._resolve_reports(session, action)
        return await self._report(session, action)

    @staticmethod
    def by_hand(action: Action) -> str:
        if action.name == "report":
            return "Mark Hatesift's report as resolved under Moderation > Reports, or ask the server's staff to."
        if action.name == "warn":
            return "Mastodon cannot withdraw a warning. Tell the account's owner, and approve their appeal."
        return "Find the account under Moderation > Audit log, and undo the restriction on its page."

    async def _report(self, session: ClientSession, action: Action) -> Reply:
        if action.in_doubt:
            for which in ({}, {"resolved": "true"}):
                listed = await self._list_reports(session, action, which)
                if not listed.is_delivered:
                    return _unchecked(listed)
                if any(action.key in str(report.get("comment")) for report in parts(listed.document)):
                    return DELIVERED
        body = {
            "account_id": action.detail("author"),
            "status_ids": [action.post["id"]],
            "comment": action.comment,
            "category": "other",
            "forward": False,
        }
        return await self._call(session, "POST", "reports", json=body)

    async def _resolve_reports(self, session: ClientSession, action: Action) -> Reply:
        """A report cannot be deleted. Resolving it takes it off the staff's list, and does nothing to the account."""
        reply = await self._list_reports(session, action, {})
        for report in parts(reply.document):
            if _is_our_report_of(report, action.post["id"]):
                reply = await self._call(session, "POST", f"admin/reports/{report['id']}/resolve")
                if not reply.is_delivered:
                    break
        return reply

    async def _act_on_account(self, session: ClientSession, action: Action) -> Reply:
        account = f"admin/accounts/{action.detail('author')}"
        restriction = _RESTRICTIONS.get(action.name)
        if action.in_doubt and restriction is None:
            return Reply(Result.REFUSED, _IN_DOUBT)
        if restriction and (action.in_doubt or action.name == "disable"):
            reply = await self._call(session, "GET", account, read_json=True)
            if not reply.is_delivered:
                return _unchecked(reply) if action.in_doubt else reply
            shown = part(reply.document)
            # Mastodon's API does not check this. A server error would be retried, and hold up every other action.
            if action.name == "disable" and shown.get("domain"):
                return Reply(Result.REFUSED, "Only an account on this server can be frozen.")
            if action.in_doubt and bool(shown.get(restriction.flag)) != action.is_undo:
                return DELIVERED

        if restriction and action.is_undo:
            return await self._call(session, "POST", f"{account}/{restriction.undo}")
        body = {
            "type": action.name if restriction else "none",
            "text": f"A moderator has reviewed your post {action.detail('url') or action.post['id']}",
            "send_email_notification": True,  # Without it, the account's owner is told nothing.
        }
        return await self._call(session, "POST", f"{account}/action", json=body)

    async def _list_reports(self, session: ClientSession, action: Action, which: dict[str, str]) -> Reply:
        """The answer holds e-mail and IP addresses. Like every successful answer, it is never stored."""
        query = which | {"target_account_id": action.detail("author"), "limit": "200"}
        return await self._call(session, "GET", "admin/reports", read_json=True, params=query)

    async def _call(self, session: ClientSession, method: str, path: str, **options: Any) -> Reply:
        return await request(session, method, f"{self._server}/api/v1/{path}", headers=self._headers, **options)


def _unchecked(reply: Reply) -> Reply:
    if reply.result == Result.REFUSED:
        return reply._replace(cause=f"{_IN_DOUBT} {reply.cause}")
    return reply


def _is_our_report_of(report: dict[str, Any], post: str) -> bool:
    is_ours = str(report.get("comment")).startswith(OWN_COMMENT)
    posts = [status.get("id") for status in parts(report.get("statuses"))]
    return is_ours and posts == [post] and _ID.fullmatch(str(report.get("id"))) is not None
