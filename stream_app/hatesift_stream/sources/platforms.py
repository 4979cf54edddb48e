"""The platforms that Hatesift knows. To add one, write its module and name it here."""

from hatesift_files.errors import HatesiftError
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources import bluesky, mastodon, x
from hatesift_stream.sources.endpoint import Endpoint, Platform, parse_address
from hatesift_stream.sources.values import Fields

PLATFORMS = (bluesky.PLATFORM, mastodon.PLATFORM, x.PLATFORM)

SOURCES = ("plain", *(platform.source for platform in PLATFORMS))
_WITH_TEXT_FIELD = tuple(platform for platform in PLATFORMS if platform.has_text_field)


def platform_of(record: Fields) -> Platform | None:
    """A record with a `text` is a plain post, whatever else it holds, unless a platform's payloads have one too."""
    for platform in _WITH_TEXT_FIELD if type(record.get("text")) is str else PLATFORMS:
        if platform.recognises(record):
            return platform
    return None


def find_endpoint(source: str, settings: SourceSettings) -> Endpoint | None:
    """None for a file's name."""
    for platform in PLATFORMS:
        endpoint = platform.find_endpoint(source, settings)
        if endpoint:
            return endpoint
    if parse_address(source):
        paths = ", or ".join(platform.paths for platform in PLATFORMS)
        raise HatesiftError(f"That address is no known feed. Its path must be {paths}.")
    return None
