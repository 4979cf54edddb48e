"""What a Mastodon server says about itself: where it streams, and whether a stream would bring any post."""

import logging
from typing import TYPE_CHECKING, Any

from yarl import URL

from hatesift_files.errors import HatesiftError
from hatesift_stream.sources.refusals import RefusedError
from hatesift_stream.sources.values import part

if TYPE_CHECKING:
    from hatesift_stream.sources.wire import Wire

log = logging.getLogger(__name__)

_SIDES = ("local", "remote")
_NO_ANSWER = (401, 403, 404, 422)  # a closed instance, an old one, or a host that only streams


class MastodonServer:
    def __init__(self, wire: "Wire", url: URL, headers: dict[str, str]) -> None:
        self._wire = wire
        self._origin = url.origin().with_scheme("https" if url.scheme in ("https", "wss") else "http")
        self._headers = headers
        self._configuration: dict[str, Any] = {}

    async def describe(self) -> None:
        self._configuration = part(await self._get(self._origin / "api/v2/instance", {}), "configuration")

    def streaming_origin(self) -> URL:
        """It may be another host. That of a secure instance is secure too."""
        named = part(self._configuration, "urls").get("streaming")
        try:
            address = URL(named).origin() if isinstance(named, str) else self._origin
        except ValueError:
            address = self._origin
        is_secure = self._origin.scheme == "https" or address.scheme in ("https", "wss")
        return address.with_scheme("wss" if is_secure else "ws")

    async def check_open(self, stream: str, tag: str) -> None:
        """Since Mastodon 4.5 a feed can be switched off. Its stream then opens as usual, and brings only deletions."""
        kind, *narrowing = stream.split(":")
        if kind not in ("public", "hashtag"):
            return
        feeds = "live_feeds" if kind == "public" else "hashtag_feeds"
        timeline = self._origin / "api/v1/timelines"
        timeline = timeline / "public" if kind == "public" else timeline / "tag" / tag.lstrip("/")
        access = part(self._configuration, "timelines_access", feeds)
        wanted = [side for side in _SIDES if side in narrowing] or _SIDES
        closed = [side for side in wanted if access.get(side) == "disabled" and await self._is_empty(timeline, side)]
        if not closed:
            return
        cause = (
            f"{self._origin.host} has switched its {feeds.replace('_', ' ')} off for {' and '.join(closed)} posts. "
            'Use the token of an account whose role has the permission "View live and topic feeds".'
        )
        if len(closed) == len(wanted):
            raise HatesiftError(f"Cannot follow mastodon: {cause}")
        log.warning("mastodon: %s", cause)

    async def _is_empty(self, timeline: URL, side: str) -> bool:
        """A role may be exempt, which the token can tell only by looking."""
        return await self._get(timeline.with_query({side: "true", "limit": 1}), self._headers) == []

    async def _get(self, url: URL, headers: dict[str, str]) -> object:
        try:
            return await self._wire.document(url, headers)
        except RefusedError as refusal:
            if refusal.status in _NO_ANSWER:
                return None
            raise
