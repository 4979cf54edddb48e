"""Other records pass a costly post, unless the order matters: its edits and deletions, and its author's deletion."""

import asyncio

from hatesift_stream.events.posts import Deletion, Item, Post

Subject = tuple[str, str, str]  # a kind, a source and a name


class Holds:
    """The records that are delivered apart from their batch, each as the event that is set once it has been."""

    def __init__(self) -> None:
        self._held: dict[Subject, set[asyncio.Event]] = {}

    def before(self, item: Item | None) -> set[asyncio.Event]:
        """Those that the item must not overtake."""
        if not self._held or not isinstance(item, Post | Deletion):
            return set()
        _, followed = _subjects(item)
        return {delivered for subject in followed for delivered in self._held.get(subject, ())}

    def hold(self, item: Post | Deletion) -> asyncio.Event:
        delivered = asyncio.Event()
        own, _ = _subjects(item)
        for subject in own:
            if subject[0] == "posts by":
                self._held.setdefault(subject, set()).add(delivered)
            else:
                self._held[subject] = {delivered}  # it follows the earlier ones itself
        return delivered

    def release(self, item: Post | Deletion, delivered: asyncio.Event) -> None:
        delivered.set()
        own, _ = _subjects(item)
        for subject in own & self._held.keys():
            self._held[subject].discard(delivered)
            if not self._held[subject]:
                del self._held[subject]


def _subjects(item: Post | Deletion) -> tuple[set[Subject], set[Subject]]:
    """What the item is about, and what it must follow. Two posts by one author may pass each other."""
    account = ("account", item.source, item.author or "")
    posts_by = ("posts by", item.source, item.author or "")
    if item.id is None:
        return {account}, {account, posts_by}
    ids = [item.id, *item.replaces] if isinstance(item, Post) else [item.id]
    versions = {("post", item.source, each) for each in ids}
    if item.author is None:
        return versions, versions
    return versions | {posts_by}, versions | {account}
