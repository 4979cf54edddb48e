"""Commands that score a file and end."""

import gc
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options
from hatesift_stream.collector import collect_seldom, leave_to_the_exit


def score(
    file: Annotated[Path | None, Argument(help=options.FILE_HELP)] = None,
    text: Annotated[str | None, Option(help="Score this text instead of a file.")] = None,
    out: Annotated[
        Path | None, Option(help="Write here instead of stdout. A table if it ends in .csv, .tsv, .xlsx or .parquet.")
    ] = None,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Write one labeled event per post as JSON Lines, in order, with no broker."""
    from hatesift_stream.events.posts import Input
    from hatesift_stream.scoring.files import check_name, write_scores, writing
    from hatesift_stream.scoring.loading import load_scorer
    from hatesift_stream.sources.reader import Reader

    if (file is None) == (text is None):
        raise HatesiftError("Give either a file or --text.")
    if out:
        check_name(out)
    settings = options.settings(model=model, device=device, threads=threads)
    if file is None:
        # Bytes in an argument that are not UTF-8 arrive as lone surrogates, which JSON cannot hold.
        typed = str(text).encode(errors="surrogateescape").decode(errors="replace")
        items: Iterable[Input | None] = [Reader().payload({"text": typed}, "text:1")]
    else:
        source = InputFile(file, file_format, text_column, encoding)
        if out:
            options.refuse_overwrite(source, out)
        items = Reader.of(settings).file(source)
    scorer = load_scorer(settings)
    collect_seldom()
    with writing(out, list(scorer.manifest.attributes), settings.pass_through) as write:
        unreadable = write_scores(items, scorer, write, quietly=out is None and sys.stdout.isatty())
    leave_to_the_exit(scorer.engine.tokenizer)  # Freeing a multilingual one takes a quarter of a second.
    gc.freeze()  # The exit then frees no cycles. A command with a database must not do this: it would stay open.
    if unreadable:
        raise Exit(1)


def run(
    file: options.File,
    out: Annotated[Path, Option(help="The folder for <topic>.jsonl.")],
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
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
    from hatesift_stream.events.routing import Topic
    from hatesift_stream.runtime.output_budget import OVER_BUDGET, keep_the_worst
    from hatesift_stream.runtime.output_folder import output_paths, run_into
    from hatesift_stream.sources.reader import Reader

    source = InputFile(file, file_format, text_column, encoding)
    paths = output_paths(out)
    options.refuse_overwrite(source, *paths.values(), out / OVER_BUDGET)
    settings = options.settings(
        model=model, device=device, threads=threads, broker=broker, redis=redis, cache_size=cache_size
    )
    written = asyncio.run(run_into(out, Reader.of(settings).file(source), settings))
    lines = {path: written[topic] for topic, path in paths.items()}
    if settings.review_budget:
        lines |= keep_the_worst([paths[Topic.HATE], paths[Topic.REVIEW]], settings.review_budget, out / OVER_BUDGET)
    for path, count in lines.items():
        note(f"{count:>10,}  {path}")
