"""`hatesift policy check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from hatesift_files.rows import InputFile
from hatesift_stream.cli import options

if TYPE_CHECKING:
    from hatesift_offline.reports.report import Cell
    from hatesift_stream.calibration.trial import PolicyTrial
    from hatesift_stream.events.posts import Post

policy = Typer(help="Try a policy file before it goes live.", no_args_is_help=True)


@policy.command()
def check(
    file: Annotated[Path, Argument(help="The policy, in TOML.")],
    posts: Annotated[Path | None, Argument(help="Posts to try it on. Without them, the file is only read.")] = None,
    show: Annotated[int, Option(min=0, help="Posts to show for each rule, and for each kind of change.")] = 3,
    as_json: options.AsJson = False,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Show what each rule would catch, and what would change. It raises no alert and takes no action."""
    import orjson

    from hatesift_models.progress import note, progress
    from hatesift_stream.calibration.trial import PolicyTrial, policy_in_force
    from hatesift_stream.policy.matching import Matcher
    from hatesift_stream.refresh.versions import registry_of
    from hatesift_stream.scoring.files import PostsOnly
    from hatesift_stream.scoring.loading import load_scorer
    from hatesift_stream.sources.reader import Reader

    matcher = Matcher.read(file)
    settings = options.settings(model=model, device=device, threads=threads)
    in_force = policy_in_force(settings, file)
    trial = PolicyTrial(in_force, matcher, show)
    readable = PostsOnly(
        Reader.of(settings).file(InputFile(posts, file_format, text_column, encoding)) if posts else ()
    )
    for warning in matcher.lacking_scores(registry_of(settings).find(settings.model).manifest):
        note(warning)
    if posts:
        scorer = load_scorer(settings).heeding([*in_force.rule_thresholds, *matcher.thresholds])
        trial.run(progress(readable, "Scoring", unit="post"), scorer)

    if as_json:
        print(orjson.dumps(_summary(trial)).decode())
    elif posts:
        print(_describe(trial))
    else:
        print(f"{file} is a sound policy. Its rules: {', '.join(rule.name for rule in matcher.rules) or 'none'}.")
    if readable.unreadable:
        raise Exit(1)


def _summary(trial: "PolicyTrial") -> dict[str, Any]:
    rules = [
        {
            "name": rule.name,
            "then": rule.then,
            "action": rule.action,
            "decides": trial.decided[rule.name],
            "matches": trial.matched[rule.name],
            "examples": _briefly(trial.examples_of_rules[rule.name]),
        }
        for rule in trial.rules
    ]
    changes = [
        change._asdict() | {"posts": count, "examples": _briefly(trial.examples_of_changes[change])}
        for change, count in trial.changed.most_common()
    ]
    return {"posts": trial.posts, "rules": rules, "changes": changes}


def _briefly(posts: list["Post"]) -> list[dict[str, str]]:
    return [{"id": post.id, "text": post.text} for post in posts]


def _describe(trial: "PolicyTrial") -> str:
    from hatesift_offline.reports.report import Table, excerpt

    rules: list[dict[str, Cell]] = [
        {
            "rule": rule.name,
            "then": f"{rule.then} and {rule.action}" if rule.action else rule.then,
            "decides": trial.decided[rule.name],
            "lost to earlier rules": trial.matched[rule.name] - trial.decided[rule.name],
        }
        for rule in trial.rules
    ]
    rules.append({"rule": "(no rule)", "then": "the defaults", "decides": trial.posts - trial.decided.total()})
    caught: list[dict[str, Cell]] = [
        {"rule": rule.name, "id": excerpt(post.id), "text": excerpt(post.text)}
        for rule in trial.rules
        for post in trial.examples_of_rules[rule.name]
    ]
    changes: list[dict[str, Cell]] = [
        {"now": change.before, "with this file": change.after, "posts": count}
        for change, count in trial.changed.most_common()
    ]
    changed: list[dict[str, Cell]] = [
        {"now": change.before, "with this file": change.after, "id": excerpt(post.id), "text": excerpt(post.text)}
        for change, _ in trial.changed.most_common()
        for post in trial.examples_of_changes[change]
    ]
    tables = [
        Table(f"What each rule catches, of {trial.posts:,} posts", rules),
        Table("Examples of what is caught", caught),
        Table("What would change", changes),
        Table("Examples of what would change", changed),
    ]
    parts = [table.text() for table in tables if table.rows]
    if not changes:
        parts.append("Nothing would change.")
    return "\n\n".join(parts)
