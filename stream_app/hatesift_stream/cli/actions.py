"""Commands on the outbox: actions and webhooks."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

if TYPE_CHECKING:
    from hatesift_stream.actions.webhooks.webhook import Webhook

actions = Typer(help="See what was done on the platforms, and deal with what failed.", no_args_is_help=True)
webhooks = Typer(help="See what webhooks have refused, and send it again.", no_args_is_help=True)

_NUMBERS = Argument(help="Numbers from `actions list`.", min=1, max=2**63 - 1)


@actions.command("list")
def list_actions(
    only_open: Annotated[bool, Option("--open", help="Only those that need a person.")] = False,
    limit: Annotated[int, Option(help="How many to show.", min=1, max=1_000_000)] = 50,
) -> None:
    """Show the latest actions, newest first."""
    from hatesift_models.progress import note
    from hatesift_stream.actions.log import attention, latest_actions
    from hatesift_stream.events.times import stamp

    with options.database() as engine:
        found = latest_actions(engine, only_open, limit=limit)
        waiting = attention(engine)
    for action in found:
        cause = action.moderator or ("undo" if action.is_undo else f"rule {action.rule}")
        cells = [action.id, stamp(int(action.at)), action.state, action.sink, action.title, action.post["id"], cause]
        print("\t".join(_printable(cell) for cell in [*cells, action.note or ""]).rstrip())
    if not found:
        note("No action needs a person." if only_open else "There has been no action.")
    if waiting.is_paused:
        note(f"Automatic actions are paused, and {waiting.held:,} are held. Use `hatesift actions resume`.")


@actions.command("retry")
def retry_actions(numbers: Annotated[list[int] | None, _NUMBERS] = None) -> None:
    """Send failed actions again: these, or all of them."""
    from hatesift_models.progress import note
    from hatesift_stream.actions.ledger import retry

    with options.database() as engine:
        count = retry(engine, numbers or None)
    note(f"Failed actions to be sent again: {count:,}.")


@actions.command("settle")
def settle_actions(numbers: Annotated[list[int], _NUMBERS]) -> None:
    """Say that actions which failed, or were left to a person, need no more attention."""
    from hatesift_models.progress import note
    from hatesift_stream.actions.ledger import settle

    with options.database() as engine:
        count = settle(engine, numbers)
    note(f"Actions settled: {count:,}.")


@actions.command("undo")
def undo_actions(
    numbers: Annotated[list[int] | None, _NUMBERS] = None,
    rule: Annotated[str | None, Option(help="Take back every action of the rule with this name.")] = None,
) -> None:
    """Take actions back without a verdict, as after a rule that matched too much."""
    from hatesift_models.progress import note
    from hatesift_stream.actions.ledger import take_back

    if not numbers and not rule:
        raise HatesiftError("Say what to take back, with numbers from `hatesift actions list` or with --rule NAME.")
    with options.database() as engine:
        count = take_back(engine, numbers or [], rule)
    note(f"Actions to be taken back: {count:,}.")


@actions.command("resume")
def resume_actions(
    send_held: Annotated[bool, Option("--send-held/--discard-held", help="What becomes of the held actions.")],
) -> None:
    """Let rules act again after the limit has paused them."""
    from hatesift_models.progress import note
    from hatesift_stream.actions.limit import resume

    with options.database() as engine:
        count = resume(engine, send_held)
    note(f"Automatic actions go on. Held actions {'to be sent' if send_held else 'discarded'}: {count:,}.")


@webhooks.command("list")
def list_webhooks() -> None:
    """Show what waits for each webhook, and its latest refusals."""
    from hatesift_stream.actions.webhooks.standing import standing_of

    with options.database() as engine:
        for webhook in _webhooks():
            standing = standing_of(engine, webhook.key)
            state = "disabled" if standing.is_disabled else "enabled"
            print(f"{webhook.title}: {state}, {standing.waiting:,} waiting, {standing.set_aside:,} set aside")
            for refusal in standing.refusals:
                # `repr` escapes whatever could steer a terminal.
                answer = "(erased)" if refusal.answer is None else repr(refusal.answer)
                print(f"  {refusal.message}  HTTP {refusal.status}  {answer}")


@webhooks.command("retry")
def retry_webhooks() -> None:
    """Send again what was set aside, and enable the webhooks that were disabled."""
    from hatesift_models.progress import note
    from hatesift_stream.actions.webhooks.standing import retry

    with options.database() as engine:
        for webhook in _webhooks():
            note(f"{webhook.title} is enabled. Events to be sent again: {retry(engine, webhook.key):,}.")


def _webhooks() -> list["Webhook"]:
    from hatesift_stream.actions.webhooks.webhook import webhooks_of

    found = webhooks_of(options.settings())
    if not found:
        raise HatesiftError("No webhook is set. Give this command the same HATESIFT_WEBHOOKS as the workers.")
    return found


def _printable(value: object) -> str:
    """Ids and answers are written by strangers, and must not steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in str(value))
