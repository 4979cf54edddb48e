"""The `hatesift` command."""

from collections.abc import Callable

from typer import Typer

from hatesift_stream.cli import (
    actions,
    calibrate,
    compare,
    erasure,
    labels,
    moderators,
    policy,
    posts,
    registry,
    running,
    training,
    upkeep,
)
from hatesift_stream.cli.startup import plain_errors
from hatesift_stream.collector import collect_seldom

_COMMANDS: list[Callable[..., None]] = [
    running.demo,
    posts.score,
    posts.run,
    running.up,
    running.serve,
    running.worker,
    running.ingest,
    upkeep.doctor,
    calibrate.calibrate,
    training.train,
    training.evaluate,
    training.experiment,
    registry.refresh,
    erasure.erase,
    upkeep.drops,
]
_GROUPS = {
    "topics": upkeep.topics,
    "dead-letters": upkeep.dead_letters,
    "policy": policy.policy,
    "models": registry.models,
    "labels": labels.labels,
    "moderators": moderators.moderators,
    "actions": actions.actions,
    "webhooks": actions.webhooks,
}

app = Typer(
    help="Hatesift labels a stream of posts as hate, offensive or normal, and alerts moderators.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, and so posts and secrets.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in _COMMANDS:
    first_sentence = str(command.__doc__).partition(". ")[0].rstrip(".")
    app.command(short_help=first_sentence)(command)
registry.models.command()(compare.compare)
for name, group in _GROUPS.items():
    app.add_typer(group, name=name)


def main() -> None:
    collect_seldom()
    with plain_errors():
        app(prog_name="hatesift")
