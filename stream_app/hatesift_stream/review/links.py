"""A post's link is written by a stranger."""

import re

# No scheme that runs code, no name@ that hides the host, and nothing that could end a link in HTML or in chat markup.
_WEB_LINK = re.compile(r"""https?://[\w.:\[\]-]+(?:[/?#][^\s<>|"`\\]*)?""", re.IGNORECASE)


def web_link(url: str | None) -> str | None:
    return url if url and url.isprintable() and _WEB_LINK.fullmatch(url) else None
