"""Commands that score and move posts."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hatesift_models.errors import HatesiftError
from hatesift_models.files.rows import InputFile
from hatesift_stream.cli import options


def demo(
    rate: Annotated[float, Option(min=0.1, help="Posts a second.")] = 4,
    model: options.Model = None,
    device: options.Device = None,
) -> None:
    """Play a small invented feed through the whole pipeline, with a live view."""
    import asyncio

    from hatesift_stream.demo.live import play

    asyncio.run(play(options.settings(model=model, device=device), rate))


def score(
    file: Annotated[Path | None, Argument(help=options.FILE_HELP)] = None,
    text: Annotated[str | None, Option(help="Score this text instead of a file.")] = None,
    out: Annotated[Path | None, Option(help="Write here instead of stdout.")] = None,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Write one labeled event per post as JSON Lines, in order, with no broker."""
    from hatesift_stream.events.posts import Item
    from hatesift_stream.feeds.reader import Reader
    from hatesift_stream.scoring.files import write_scores
    from hatesift_stream.scoring.loading import load_scorer

    if (file is None) == (text is None):
        raise HatesiftError("Give either a file or --text.")
    settings = options.settings(model=model, device=device, threads=threads)
    if file is None:
        typed = str(text).encode(errors="surrogateescape").decode(errors="replace")
        items: Iterable[Item] = filter(None, [Reader().payload({"text": typed}, "text:1")])
    else:
        source = InputFile(file, file_format, text_column)
        options.refuse_overwrite(source, *([out] if out else []))
        items = filter(None, Reader.of(settings).file(source))
    scorer = load_scorer(settings)
    with out.open("wb") if out else nullcontext(sys.stdout.buffer) as stream:
        if write_scores(items, scorer, stream):
            raise Exit(1)


def run(
    file: options.File,
    out: Annotated[Path, Option(help="The folder for <topic>.jsonl.")],
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
    broker: options.Broker = None,
    redis: options.Redis = None,
    cache_size: options.CacheSize = None,
) -> None:
    """Take a file through the broker and the agents, and write each output topic to a file."""
    import asyncio

    from hatesift_models.progress import note
    from hatesift_stream.feeds.reader import Reader
    from hatesift_stream.pipeline.folder import output_paths, run_into

    source, paths = InputFile(file, file_format, text_column), output_paths(out)
    options.refuse_overwrite(source, *paths.values())
    settings = options.settings(
        model=model, device=device, threads=threads, broker=broker, redis=redis, cache_size=cache_size
    )
    written = asyncio.run(run_into(out, filter(None, Reader.of(settings).file(source)), settings))
    for topic, path in paths.items():
        note(f"{written[topic]:>10,}  {path}")


def worker(
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
    broker: options.Broker = None,
    redis: options.Redis = None,
    cache_size: options.CacheSize = None,
    metrics_port: Annotated[int | None, Option(help="The port of /metrics, /healthz and /readyz.")] = None,
) -> None:
    """Score the posts topic until stopped. Start more workers to go faster."""
    import asyncio

    from hatesift_stream.pipeline.worker import work

    flags = {"broker": broker, "redis": redis, "cache_size": cache_size, "metrics_port": metrics_port}
    asyncio.run(work(options.settings(model=model, device=device, threads=threads, **flags)))


def ingest(
    file: options.File,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    broker: options.Broker = None,
) -> None:
    """Put a file's posts on the posts topic."""
    import asyncio

    from hatesift_models.progress import note
    from hatesift_stream.feeds.reader import Reader
    from hatesift_stream.pipeline.ingest import ingest

    settings = options.settings(broker=broker)
    items = filter(None, Reader.of(settings).file(InputFile(file, file_format, text_column)))
    sent = asyncio.run(ingest(items, settings))
    for topic, count in sent.items():
        note(f"{count:>10,}  {settings.topic_prefix}{topic}")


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

    created = asyncio.run(
        create_topics(options.settings(broker=broker, partitions=partitions, replication=replication))
    )
    note(f"Created {', '.join(created)}" if created else "All topics exist.")
