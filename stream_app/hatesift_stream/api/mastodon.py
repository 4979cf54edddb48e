"""`/v1/webhooks/mastodon`. Mastodon cannot send a token, so its signature stands in for one."""

from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response

from hatesift_files.records import BadRecordError, decode_object
from hatesift_models.errors import HatesiftError
from hatesift_stream.api.errors import ApiError, json_response
from hatesift_stream.api.posts import Enqueue, put_on_topic
from hatesift_stream.settings.actions import ActionSettings
from hatesift_stream.sources.mastodon_admin import is_signed, read_webhook


def mastodon_routes(settings: ActionSettings, enqueue: Enqueue | None) -> APIRouter:
    """Without a secret there is no route."""
    router = APIRouter(include_in_schema=False)
    if settings.mastodon_webhook_secret is None:
        return router
    if settings.mastodon_server is None:
        raise HatesiftError("The setting mastodon_webhook_secret needs mastodon_server too.")
    secret = settings.mastodon_webhook_secret.get_secret_value()
    instance = urlsplit(settings.mastodon_server).hostname

    @router.post("/v1/webhooks/mastodon")
    async def take(request: Request) -> Response:
        body = await request.body()  # The guard has bounded it.
        if not is_signed(body, request.headers.get("x-hub-signature", ""), secret):
            raise ApiError(401, "X-Hub-Signature does not match mastodon_webhook_secret.")
        try:
            posts = read_webhook(decode_object(body), instance)
        except BadRecordError as error:
            raise ApiError(400, f"Cannot read the body: {error}.") from None
        if posts:
            await put_on_topic(enqueue, [*posts])
        return json_response({"ids": [post.id for post in posts]}, 202)

    return router
