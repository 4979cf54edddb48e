"""Most feeds send an edit as the same id with another text. A worker tells one by the posts that it has flagged."""

from collections import OrderedDict
from collections.abc import Iterable

from hatesift_stream.events.decisions import Decided

MOST_REMEMBERED = 50_000


class FlaggedPosts:
    """The text's hash of each post that this process has flagged lately, by its source and id."""

    def __init__(self) -> None:
        self._event_ids: OrderedDict[tuple[str, str], str] = OrderedDict()

    def harmless_edits(self, results: Iterable[object]) -> list[Decided]:
        """The new versions of flagged posts that raise no alert, of which the desk would else never hear."""
        edits = []
        for each in results:
            if not isinstance(each, Decided):
                continue
            post = (each.post.source, each.post.id)
            if each.decision.outcome != "pass":
                self._remember(post, each.event_id)
            elif post in self._event_ids and self._event_ids[post] != each.event_id:
                self._remember(post, each.event_id)
                edits.append(each)
        return edits

    def _remember(self, post: tuple[str, str], event_id: str) -> None:
        self._event_ids[post] = event_id
        self._event_ids.move_to_end(post)
        if len(self._event_ids) > MOST_REMEMBERED:
            self._event_ids.popitem(last=False)
