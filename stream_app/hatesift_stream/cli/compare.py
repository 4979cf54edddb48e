"""`hatesift models compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

if TYPE_CHECKING:
    from hatesift_offline.reports.report import Cell
    from hatesift_stream.calibration.comparison import Assessment, Comparison
    from hatesift_stream.events.posts import Post
    from hatesift_stream.settings import Settings

ModelName = Annotated[str, Argument(help="A version, starter, or a bundle's folder.")]
_READ_SECONDS = 120


def compare(
    a: ModelName,
    b: ModelName,
    file: Annotated[Path | None, Argument(help="A file of posts. Default: the latest posts on the topic.")] = None,
    latest: Annotated[int, Option(min=1, max=100_000, help="How many of the topic's posts to take.")] = 1000,
    show: Annotated[int, Option(min=0, help="How many of the posts that differ to show.")] = 20,
    as_json: options.AsJson = False,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    threads: options.Threads = None,
    broker: options.Broker = None,
) -> None:
    """Show the posts on which two models differ. It changes nothing that is live."""
    import orjson

    from hatesift_models.progress import progress
    from hatesift_stream.calibration.comparison import Comparison
    from hatesift_stream.policy.decide import AlertPolicy
    from hatesift_stream.scoring.files import PostsOnly
    from hatesift_stream.scoring.loading import load_scorer
    from hatesift_stream.sources.reader import Reader

    settings = options.settings(device=device, threads=threads, broker=broker)
    policy = AlertPolicy.of(settings)
    comparison = Comparison(policy, show)
    if file:
        posts = PostsOnly(Reader.of(settings).file(InputFile(file, file_format, text_column, encoding)))
    else:
        posts = PostsOnly(_from_the_topic(settings, latest))
    first = load_scorer(settings.changed(model=a)).heeding(policy.rule_thresholds)
    second = load_scorer(settings.changed(model=b)).heeding(policy.rule_thresholds)
    comparison.run(progress(posts, "Scoring", unit="post"), first, second)

    versions = {"a": first.manifest.version, "b": second.manifest.version}
    print(orjson.dumps(versions | _summary(comparison)).decode() if as_json else _describe(comparison, versions))
    if posts.unreadable:
        raise Exit(1)


def _from_the_topic(settings: "Settings", count: int) -> list["Post"]:
    import asyncio
    from datetime import UTC, datetime

    from aiokafka.errors import KafkaError

    from hatesift_stream.sources.latest import latest_posts

    if not settings.broker:
        raise HatesiftError("Name a file of posts, or give --broker for the latest posts on the topic.")
    try:
        return asyncio.run(asyncio.wait_for(latest_posts(settings, count, datetime.now(UTC)), _READ_SECONDS))
    except (KafkaError, TimeoutError) as error:
        raise HatesiftError(f"Cannot read posts from {settings.broker}: {str(error) or 'it is too slow'}.") from None


def _summary(comparison: "Comparison") -> dict[str, Any]:
    return {
        "posts": comparison.posts,
        "differing": comparison.differing,
        "labels": [{"a": a, "b": b, "posts": count} for (a, b), count in comparison.labels.most_common()],
        "outcomes": [{"a": a, "b": b, "posts": count} for (a, b), count in comparison.outcomes.most_common()],
        "differences": [
            {"id": each.post.id, "text": each.post.text, "a": each.first._asdict(), "b": each.second._asdict()}
            for each in comparison.differences
        ],
    }


def _describe(comparison: "Comparison", versions: dict[str, str]) -> str:
    from hatesift_offline.reports.report import Table, excerpt

    summary = _summary(comparison)
    differences: list[dict[str, Cell]] = [
        {
            "id": excerpt(each.post.id),
            "a": _briefly(each.first),
            "b": _briefly(each.second),
            "text": excerpt(each.post.text),
        }
        for each in comparison.differences
    ]
    tables = [
        Table("Labels", summary["labels"]),
        Table("Decisions", summary["outcomes"]),
        Table("The posts that differ most, with the label, the score of hate and the decision", differences),
    ]
    heading = (
        f"a is {versions['a']}, and b is {versions['b']}. "
        f"They differ on {comparison.differing:,} of {comparison.posts:,} posts."
    )
    return "\n\n".join([heading, *(table.text() for table in tables if table.rows)])


def _briefly(assessment: "Assessment") -> str:
    hate = "" if assessment.hate is None else f" {assessment.hate:.2f}"
    return f"{assessment.label}{hate}, {assessment.outcome}"
