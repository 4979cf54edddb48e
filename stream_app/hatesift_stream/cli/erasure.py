"""`hatesift erase`."""

from typing import Annotated

from typer import Exit, Option

from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

_UNMATCHED = 3  # 1 is a failure, and 2 a wrong option
_ADVICE = "check the spelling, --source and the home."


def erase(
    post: Annotated[list[str] | None, Option(help="A post's id. May be repeated.")] = None,
    author: Annotated[list[str] | None, Option(help="An author's id. May be repeated.")] = None,
    source: Annotated[str | None, Option(help="The events' source, such as x. Default: any.")] = None,
    missing_ok: Annotated[bool, Option("--missing-ok", help="Exit 0, and not 3, if an id matches nothing.")] = False,
    broker: options.Broker = None,
    redis: options.Redis = None,
) -> None:
    """Erase a post's text, or all of an author's, from every store. It lists what it cannot reach."""
    from hatesift_models.progress import note
    from hatesift_stream.review.erasing import OUT_OF_REACH, ErasureRequest, erase_everywhere

    request = ErasureRequest(post or [], author or [], source)
    if not (post or author) or not all(name and name.isprintable() for name in (*request.posts, *request.authors)):
        raise HatesiftError("Say what to erase with --post ID or --author ID.")
    receipt = erase_everywhere(options.settings(broker=broker, redis=redis), request)
    for outcome in receipt.outcomes:
        print(f"{outcome.store}: {'FAILED. ' if outcome.failed else ''}{outcome.message}")
    print("Out of reach:", *(f"  - {line}" for line in OUT_OF_REACH), sep="\n")
    if receipt.number:
        print(f"Receipt: entry {receipt.number} of the audit log.")
    for name in receipt.unmatched:
        note(f"hatesift: warning: the database held nothing of {name}. Unless it was erased before, {_ADVICE}")
    if any(outcome.failed for outcome in receipt.outcomes):
        note("hatesift: the erasure is not complete. Run it again when every store answers.")
        raise Exit(1)
    if receipt.unmatched and not missing_ok:
        raise Exit(_UNMATCHED)
