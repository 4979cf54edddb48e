"""The sinks that act. To add one, write a `PlatformSink` in a file of its own and name it in `PLATFORMS`."""

from hatesift_stream.actions.platform import PlatformSink
from hatesift_stream.actions.platforms.mastodon import Mastodon
from hatesift_stream.actions.platforms.ozone import Ozone
from hatesift_stream.actions.platforms.webhook import ActionWebhook
from hatesift_stream.settings.actions import ActionSettings

# A post's actions go to the first of these that is set up and serves it.
PLATFORMS: tuple[type[PlatformSink], ...] = (Mastodon, Ozone, ActionWebhook)


def platforms_of(settings: ActionSettings) -> list[PlatformSink]:
    return [kind(settings) for kind in PLATFORMS if kind.is_wanted(settings)]


def platform_named(name: str) -> type[PlatformSink]:
    return next(kind for kind in PLATFORMS if kind.name == name)
