"""What was read from a source, on its way to the posts topic."""

from hatesift_stream.events.posts import DeadLetter, Input
from hatesift_stream.events.routing import Message, Topic, route_dead_letter
from hatesift_stream.sources.marked import encode


def route_input(item: Input) -> Message:
    """Keyed by id, so that an edit or a deletion follows its post."""
    if isinstance(item, DeadLetter):
        return route_dead_letter(item)
    return Message(topic=Topic.POSTS, key=str(item.id or item.author).encode(), value=encode(item))
