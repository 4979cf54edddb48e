"""The webhooks that a Mastodon server sends to its own administrators.

They hold direct messages, and accounts' e-mail and IP addresses. So only the posts that are picked out here go any
further, and the body itself is never stored, logged or dead-lettered.
"""

import hmac

from msgspec.structs import replace

from hatesift_stream.events.posts import Post, UserReport
from hatesift_stream.sources.mastodon import read_status
from hatesift_stream.sources.values import MAX_FIELD_CHARACTERS, Fields, part, parts, required

OWN_COMMENT = "Hatesift: "  # Hatesift's own reports begin with this, and must not come back as users' reports.
_OPEN = ("public", "unlisted")
_REPORTABLE = (*_OPEN, "private")  # A post for followers is taken only if one of them has reported it.


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    expected = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    return hmac.compare_digest(signature.encode(), expected.encode())


def read_webhook(payload: Fields, instance: str | None) -> list[Post]:
    """Events about anything but a new or edited post, or a new report, give none."""
    event = payload.get("event")
    subject = part(payload, "object")
    posts = []
    if event in ("status.created", "status.updated") and _may_be_read(subject, _OPEN):
        posts = [read_status(subject)]
    elif event == "report.created":
        posts = _reported_posts(subject)
    return [replace(post, instance=instance) for post in posts]


def _reported_posts(report: Fields) -> list[Post]:
    comment = str(report.get("comment") or "")
    if comment.startswith(OWN_COMMENT):
        return []
    statuses = parts(report.get("statuses"))
    readable = [status for status in statuses if _may_be_read(status, _REPORTABLE)]
    if len(readable) < len(statuses):
        comment = ""  # It may quote a direct message.

    reason = comment or str(report.get("category") or "")
    reporter = required(part(report, "account").get("id"), "account.id")
    complaint = UserReport(reporter=reporter, reason=reason[:MAX_FIELD_CHARACTERS] or None)
    return [replace(read_status(status), report=complaint) for status in readable]


def _may_be_read(status: Fields, visibilities: tuple[str, ...]) -> bool:
    """A boost carries the text of another post, which has a visibility of its own."""
    boosted = part(status, "reblog") or status
    return status.get("visibility") in visibilities and boosted.get("visibility") in visibilities
