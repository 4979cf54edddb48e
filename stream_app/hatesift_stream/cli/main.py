"""The `hatesift` command."""

from collections.abc import Callable

from typer import Typer

from hatesift_stream.cli import actions, calibrate, compare, desk, models, policy, posts, registry, services, upkeep
from hatesift_stream.cli.process import plain_errors

_COMMANDS: list[Callable[..., None]] = [services.demo, posts.score, posts.run, services.up, services.serve]
_COMMANDS += [services.worker, services.ingest, upkeep.doctor, calibrate.calibrate]
_COMMANDS += [models.train, models.evaluate, models.experiment, registry.refresh, desk.erase, desk.drops]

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
topics.command("create")(upkeep.create_topics)
app.add_typer(topics, name="topics")
dead_letters = Typer(help="List and replay the records that could not be handled.", no_args_is_help=True)
dead_letters.command("list")(upkeep.list_dead_letters)
dead_letters.command("replay")(upkeep.replay_dead_letters)
app.add_typer(dead_letters, name="dead-letters")
app.add_typer(policy.policy, name="policy")
registry.models.command()(compare.compare)
app.add_typer(registry.models, name="models")
app.add_typer(desk.labels, name="labels")
app.add_typer(desk.moderators, name="moderators")
app.add_typer(actions.actions, name="actions")
app.add_typer(actions.webhooks, name="webhooks")


def main() -> None:
    with plain_errors():
        app(prog_name="hatesift")
