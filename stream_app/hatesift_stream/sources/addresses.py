"""A source as the user writes it, to the service that it names."""

import re

from yarl import URL

from hatesift_models.errors import HatesiftError
from hatesift_stream.settings import Settings
from hatesift_stream.sources.bluesky import V2_METHOD
from hatesift_stream.sources.services import MASTODON_PATH, Jetstream, Mastodon, Service, X

_ADDRESSES = {
    "jetstream": f"wss://jetstream.us-east.bsky.network/xrpc/{V2_METHOD}",
    "x": "https://api.x.com/2/tweets/search/stream",
}
# Its cursors are times, which the current service takes too.
_LEGACY_JETSTREAM = URL("wss://jetstream1.us-east.bsky.network/subscribe")
_URL = re.compile(r"(?:wss?|https?)://", re.IGNORECASE)
_X_PATH = re.compile(r"/2/(?:tweets|users)/\w+/stream$")


def find_service(source: str, settings: Settings) -> Service | None:
    """None for a file's name. No message quotes the source, which may hold a secret."""
    kind, _, instance = source.partition(":")
    if kind == "mastodon":
        if not instance.strip("/"):
            raise HatesiftError("Name the instance, as in mastodon:social.example.")
        url = _parse(instance if _URL.match(instance) else f"https://{instance.lstrip('/')}")
        return Mastodon(url, settings.mastodon_token)
    if source == "x" and settings.x_token is None:
        raise HatesiftError(f"Set {X.token_setting} to your app's bearer token.")
    if not _URL.match(address := _ADDRESSES.get(source, source)):
        return None
    url = _parse(address)
    path, is_socket = url.path.rstrip("/"), url.scheme in ("ws", "wss")
    if MASTODON_PATH in path:
        return Mastodon(url, settings.mastodon_token)
    if is_socket and path.endswith(("/subscribe", f"/xrpc/{V2_METHOD}")):
        if url.query.get("compress") == "true" or "zstdDictionary" in url.query:
            raise HatesiftError("Jetstream's zstd frames cannot be read. Leave out compress and zstdDictionary.")
        return Jetstream(url.with_path(path, keep_query=True), _LEGACY_JETSTREAM if source == "jetstream" else None)
    if not is_socket and _X_PATH.search(path):
        return X(url, settings.x_token)
    raise HatesiftError(
        f"That address is no known feed. Its path must be /subscribe or /xrpc/{V2_METHOD} (ws, wss), "
        f"/2/tweets/search/stream (http, https) or {MASTODON_PATH}."
    )


def _parse(address: str) -> URL:
    try:
        url = URL(address)
        if not url.host:
            raise ValueError
    except ValueError:
        raise HatesiftError("The feed's address has no valid host and port.") from None
    if url.user or url.password or "access_token" in url.query:
        raise HatesiftError(f"Keep secrets out of the address: set {X.token_setting} or {Mastodon.token_setting}.")
    return url
