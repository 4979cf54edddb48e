"""Other records pass a costly post, unless the order matters: its edits and deletions, and its author's deletion."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from hatesift_stream.agents.parsing import Parsed
from hatesift_stream.events.posts import Deletion, Input, Post


class Subject(NamedTuple):
    """Something whose records must keep their order."""

    kind: str  # a post, an account, or the posts by an account
    source: str
    name: str


@dataclass
class Group:
    """Records that are scored and delivered together."""

    parsed: list[Parsed]
    is_held: bool = False  # whether later records may pass it
    earlier: set[asyncio.Event] = field(default_factory=set)  # the deliveries that it must not overtake
    release: Callable[[], None] = lambda: None  # to be called once it is delivered

    async def wait_for_its_turn(self) -> None:
        for delivered in self.earlier:
            await delivered.wait()


class Holds:
    """The records that are delivered apart from their batch, each as the event that is set once it has been."""

    def __init__(self) -> None:
        self._held: dict[Subject, set[asyncio.Event]] = {}

    def split(self, parsed: list[Parsed], is_costly: Callable[[str], bool]) -> list[Group]:
        """First the records that wait for nothing. Then a group for each costly post, and for each that follows one."""
        texts = [each.item.text for each in parsed if isinstance(each.item, Post)]
        if not self._held and not any(map(is_costly, texts)):
            return [Group(parsed)]
        prompt = []
        held = []
        for each in parsed:
            item = each.item
            earlier = self.before(item)
            must_wait = earlier or (isinstance(item, Post) and is_costly(item.text))
            if must_wait and isinstance(item, Post | Deletion):
                delivered = self.hold(item)
                release = partial(self.release, item, delivered)
                held.append(Group([each], is_held=True, earlier=earlier, release=release))
            else:
                prompt.append(each)
        return [Group(prompt), *held]

    def before(self, item: Input | None) -> set[asyncio.Event]:
        """Those that the item must not overtake."""
        if not self._held or not isinstance(item, Post | Deletion):
            return set()
        return {delivered for subject in _follows(item) for delivered in self._held.get(subject, ())}

    def hold(self, item: Post | Deletion) -> asyncio.Event:
        delivered = asyncio.Event()
        for subject in _is_about(item):
            if subject.kind == "posts by":
                self._held.setdefault(subject, set()).add(delivered)
            else:
                self._held[subject] = {delivered}  # it follows the earlier ones itself
        return delivered

    def release(self, item: Post | Deletion, delivered: asyncio.Event) -> None:
        delivered.set()
        for subject in _is_about(item) & self._held.keys():
            self._held[subject].discard(delivered)
            if not self._held[subject]:
                del self._held[subject]


def _is_about(item: Post | Deletion) -> set[Subject]:
    if item.id is None:
        return {_account(item)}
    return _versions(item) | ({_posts_by(item)} if item.author else set())


def _follows(item: Post | Deletion) -> set[Subject]:
    """Two posts by one author may pass each other, but neither may pass the deletion of that account."""
    if item.id is None:
        return {_account(item), _posts_by(item)}
    return _versions(item) | ({_account(item)} if item.author else set())


def _versions(item: Post | Deletion) -> set[Subject]:
    earlier = item.replaces if isinstance(item, Post) else ()
    return {Subject("post", item.source, post) for post in (item.id, *earlier) if post}


def _account(item: Post | Deletion) -> Subject:
    return Subject("account", item.source, item.author or "")


def _posts_by(item: Post | Deletion) -> Subject:
    return Subject("posts by", item.source, item.author or "")
