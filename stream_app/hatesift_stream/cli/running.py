"""Commands that run until they are stopped."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from hatesift_files.rows import Format, InputFile
from hatesift_stream.cli import options
from hatesift_stream.cli.startup import plain_errors

if TYPE_CHECKING:
    from hatesift_stream.runtime.ingest import Parcels
    from hatesift_stream.settings import Settings

SourceName = Annotated[str, Argument(help="A file, jetstream, x, mastodon:INSTANCE, or the URL of such a feed.")]
Host = Annotated[str | None, Option(help="Default: 127.0.0.1. Any but loopback needs HATESIFT_TOKEN.")]
Port = Annotated[int | None, Option(help="Of the desk and the API. Default: 8080.")]


def demo(
    rate: Annotated[float, Option(min=0.1, help="Posts a second.")] = 4,
    stay: Annotated[
        bool | None, Option("--stay/--no-stay", help="Keep the desk open after the feed. Default: in a terminal.")
    ] = None,
    port: Port = None,
    model: options.Model = None,
    device: options.Device = None,
) -> None:
    """Play a small invented feed through the whole system, with a live view and the desk."""
    import asyncio

    from hatesift_stream.demo.live import play

    asyncio.run(play(options.settings(model=model, device=device, port=port), rate, stay))


def up(
    source: SourceName,
    host: Host = None,
    port: Port = None,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Follow a feed, score it and serve the desk, with no server to install."""
    import asyncio

    from hatesift_stream.runtime.web import up

    settings = options.settings(host=host, port=port, model=model, device=device, threads=threads)
    parcels = _open(source, settings, file_format, text_column, encoding)
    asyncio.run(up(settings, parcels))


def serve(
    host: Host = None,
    port: Port = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
    broker: options.Broker = None,
    redis: options.Redis = None,
    cache_size: options.CacheSize = None,
) -> None:
    """Serve the HTTP API and the moderators' desk."""
    import asyncio

    from hatesift_stream.runtime.web import serve

    settings = options.settings(
        host=host,
        port=port,
        model=model,
        device=device,
        threads=threads,
        broker=broker,
        redis=redis,
        cache_size=cache_size,
    )
    asyncio.run(serve(settings))


def worker(
    roles: Annotated[str | None, Option(help="The roles to take, such as score,queue. Default: all.")] = None,
    processes: Annotated[int | None, Option(help="Workers to start on this host. Default: 1.")] = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
    broker: options.Broker = None,
    redis: options.Redis = None,
    cache_size: options.CacheSize = None,
    metrics_port: Annotated[int | None, Option(help="The port of /metrics, /healthz and /readyz.")] = None,
) -> None:
    """Score the posts topic and act on the results, until stopped. Start more workers to go faster."""
    from hatesift_stream.runtime.processes import run_workers

    settings = options.settings(
        roles=roles,
        processes=processes,
        model=model,
        device=device,
        threads=threads,
        broker=broker,
        redis=redis,
        cache_size=cache_size,
        metrics_port=metrics_port,
    )
    if settings.processes == 1:
        _work(settings)
    elif not run_workers(settings, _work_in_child):
        raise Exit(1)


def ingest(
    source: SourceName,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    broker: options.Broker = None,
) -> None:
    """Put a file's posts, or a live feed's, on the posts topic."""
    import asyncio

    from hatesift_models.progress import note
    from hatesift_stream.runtime.ingest import ingest_into_kafka

    settings = options.settings(broker=broker)
    parcels = _open(source, settings, file_format, text_column, encoding)
    sent = asyncio.run(ingest_into_kafka(parcels, settings))
    for topic, count in sent.items():
        note(f"{count:>10,}  {settings.topic_prefix}{topic}")


def _open(name: str, settings: "Settings", kind: Format | None, column: str | None, encoding: str | None) -> "Parcels":
    from hatesift_stream.runtime.ingest import from_feed, from_file
    from hatesift_stream.sources.live import open_feed
    from hatesift_stream.sources.reader import Reader

    feed = open_feed(name, settings)
    if feed:
        return from_feed(feed)
    return from_file(Reader.of(settings).file(InputFile(Path(name), kind, column, encoding)))


def _work(settings: "Settings") -> None:
    import asyncio

    from hatesift_stream.runtime.worker import work

    asyncio.run(work(settings))


def _work_in_child(settings: "Settings") -> None:
    with plain_errors():
        _work(settings)
