"""Python's collector of cycles. A post makes many objects and no cycle, so most of its work would be wasted."""

import gc

# This is more than a batch has objects alive, so they are freed before any collection has looked at them.
_NEW_OBJECTS_PER_COLLECTION = 20_000


def collect_seldom() -> None:
    """Collections also pass over all that exists by now, such as the imported modules."""
    gc.freeze()
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)


def leave_to_the_exit(large: object) -> None:
    """Puts it in a cycle, so that a command can end without freeing it piece by piece."""
    cycle = [large]
    cycle.append(cycle)
