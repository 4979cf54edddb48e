"""The `hatesift` command."""

import logging
import os
import sys
from collections.abc import Callable

from typer import Typer

from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import desk, models, posts

_COMMANDS: list[Callable[..., None]] = [posts.demo, posts.score, posts.run, posts.worker, posts.ingest]
_COMMANDS += [models.train, models.evaluate, models.experiment, desk.erase]

app = Typer(
    help="Hatesift labels a stream of posts as hate, offensive or normal, and alerts moderators.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, and so posts and secrets
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in _COMMANDS:
    app.command(short_help=str(command.__doc__).partition(". ")[0].rstrip("."))(command)
topics = Typer(help="Manage the Kafka topics.", no_args_is_help=True)
topics.command("create")(posts.create_topics)
app.add_typer(topics, name="topics")
app.add_typer(desk.labels, name="labels")
app.add_typer(desk.moderators, name="moderators")


def main() -> None:
    # Batches already run side by side, so more threads in the tokenizer would only compete with them.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for package in ("hatesift_stream", "hatesift_offline"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app(prog_name="hatesift")
    except (HatesiftError, OSError) as error:
        from hatesift_models.progress import note

        note(f"hatesift: {error}")
        sys.exit(1)
