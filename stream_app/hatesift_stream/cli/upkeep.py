"""Commands that look after an installation."""

import sys
from typing import Annotated

from typer import Exit, Option, Typer

from hatesift_stream.cli import options

topics = Typer(help="Manage the Kafka topics.", no_args_is_help=True)
dead_letters = Typer(help="List and replay the records that could not be handled.", no_args_is_help=True)


@topics.command("create")
def create_topics(
    broker: options.Broker = None,
    partitions: Annotated[
        int | None, Option(help="Per topic; the most workers that can share it. Default: 12.")
    ] = None,
    replication: Annotated[int | None, Option(help="Default: 3, or as many brokers as there are.")] = None,
) -> None:
    """Create the topics that are missing."""
    import asyncio

    from hatesift_models.progress import note
    from hatesift_stream.kafka.topics import create_topics

    settings = options.settings(broker=broker, partitions=partitions, replication=replication)
    created = asyncio.run(create_topics(settings))
    note(f"Created {', '.join(created)}" if created else "All topics exist.")


@dead_letters.command("list")
def list_dead_letters(broker: options.Broker = None) -> None:
    """Print those that wait, as JSON Lines."""
    import asyncio

    from hatesift_stream.runtime.dead_letters import list_letters

    async def show() -> None:
        async for letter in list_letters(options.settings(broker=broker)):
            sys.stdout.buffer.write(letter + b"\n")

    asyncio.run(show())


@dead_letters.command("replay")
def replay_dead_letters(broker: options.Broker = None) -> None:
    """Read them again with today's settings, and put those that can be read back on their topics."""
    import asyncio

    from hatesift_models.progress import note
    from hatesift_stream.events.routing import Topic
    from hatesift_stream.runtime.dead_letters import replay_letters

    sent = asyncio.run(replay_letters(options.settings(broker=broker)))
    unreadable = sent.pop(Topic.DEAD_LETTER, 0)
    note(f"Replayed: {sent.total():,}. Still unreadable: {unreadable:,}.")


def drops() -> None:
    """Count the events that the queue and the webhooks have dropped, by reason."""
    from hatesift_models.progress import note
    from hatesift_stream.db.drops import EXPLANATIONS, dropped

    with options.database() as engine:
        counts = dropped(engine)
    for (role, reason), count in sorted(counts.items()):
        print(f"{role}\t{reason}\t{count}\t{EXPLANATIONS[reason]}")
    if not counts:
        note("No event has been dropped.")


def doctor() -> None:
    """Try the settings, the servers, the device and the model, and say how to mend what fails."""
    from hatesift_stream.runtime.doctor import examine

    all_well = True
    for part, is_well, finding in examine():
        print(f"{'ok' if is_well else 'FAIL':<5}{part:<10}{finding}", flush=True)
        all_well &= is_well
    if not all_well:
        raise Exit(1)
