"""Commands on the store behind the desk: labels, erasure, moderators and drops."""

import os
import stat
import sys
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Argument, Exit, Option, Typer

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

labels = Typer(help="Import and export labelled posts.", no_args_is_help=True)
moderators = Typer(help="Manage who may sign in to the desk.", no_args_is_help=True)

Name = Annotated[str, Argument(help="The moderator's name, as their verdicts show it.")]


@labels.command("import")
def import_labels(
    file: options.File,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = None,
) -> None:
    """Add a file's labelled posts, for the next refresh: all of them, or none."""
    from hatesift_models.progress import note
    from hatesift_offline.data.labelled import LabelOptions, read_examples
    from hatesift_stream.review.labels import LabelledPost, import_labels

    source = InputFile(file, file_format, text_column, encoding)
    examples = read_examples(source, LabelOptions.parse(label_column, label_map))
    posts = [LabelledPost(row.id, row.text, row.label, row.author, attributes=row.attributes) for row in examples]
    with options.database() as engine:
        done = import_labels(engine, posts)
    known = f" {done.known:,} were there already or are repeats." if done.known else ""
    erased = f" {done.erased:,} are of erased posts, and were left out." if done.erased else ""
    note(f"Imported {done.new:,} of {len(examples):,} labels.{known}{erased}")


@labels.command("export")
def export_labels(
    out: Annotated[Path, Option(help="JSON Lines, or CSV if the name ends in .csv. - is stdout.")],
) -> None:
    """Write the imported labels and the verdicts that stand."""
    import orjson

    from hatesift_files.spreadsheet import TableWriter
    from hatesift_models.labels import ATTRIBUTES
    from hatesift_models.progress import note
    from hatesift_stream.review.labels import labelled_posts

    if out.suffix.lower() in (".gz", ".tsv", ".txt", ".xlsx", ".parquet", ".db"):
        raise HatesiftError(f"Labels are not written as {out.suffix}. End the name in .jsonl or .csv.")
    with options.database() as engine:
        posts = labelled_posts(engine)
    rated = [name for name in ATTRIBUTES if any(name in post.attributes for post in posts)]
    columns = ["id", "text", "label", "author", "moderator", *rated]
    rows = (
        [post.id, post.text, post.label, post.author, post.moderator, *map(post.attributes.get, rated)]
        for post in posts
    )
    with open(sys.stdout.fileno(), "wb", closefd=False) if str(out) == "-" else _open_privately(out) as stream:
        if out.suffix.lower() == ".csv":
            TableWriter(stream, columns).write(rows)
        else:
            stream.writelines(orjson.dumps(dict(zip(columns, row, strict=True))) + b"\n" for row in rows)
    note(f"Exported {len(posts):,} labels.")


def erase(
    post: Annotated[list[str] | None, Option(help="A post's id. May be repeated.")] = None,
    author: Annotated[list[str] | None, Option(help="An author's id. May be repeated.")] = None,
    source: Annotated[str | None, Option(help="The events' source, such as x. Default: any.")] = None,
    broker: options.Broker = None,
    redis: options.Redis = None,
) -> None:
    """Erase a post's text, or all of an author's, from every store. It lists what it cannot reach."""
    from hatesift_models.progress import note
    from hatesift_stream.review.erasing import OUT_OF_REACH, ErasureRequest, erase_everywhere

    request = ErasureRequest(post or [], author or [], source)
    if not (post or author) or not all(name and name.isprintable() for name in (*request.posts, *request.authors)):
        raise HatesiftError("Say what to erase with --post ID or --author ID.")
    receipt = erase_everywhere(options.settings(broker=broker, redis=redis), request)
    for outcome in receipt.outcomes:
        print(f"{outcome.store}: {'FAILED. ' if outcome.failed else ''}{outcome.message}")
    print("Out of reach:", *(f"  - {line}" for line in OUT_OF_REACH), sep="\n")
    if receipt.number:
        print(f"Receipt: entry {receipt.number} of the audit log.")
    for name in receipt.unmatched:
        note(f"hatesift: warning: the database held nothing of {name}. Check the spelling, --source and the home.")
    if any(outcome.failed for outcome in receipt.outcomes):
        note("hatesift: the erasure is not complete. Run it again when every store answers.")
        raise Exit(1)


@moderators.command("add")
def add_moderator(
    name: Name,
    lead: Annotated[bool, Option("--lead", help="They may overturn verdicts and manage the team.")] = False,
) -> None:
    """Add a moderator and print their token, which is shown only this once."""
    from hatesift_stream.review.moderators import add

    with options.database() as engine:
        print(add(engine, name, lead))


@moderators.command("token")
def replace_token(name: Name) -> None:
    """Print a new token for a moderator. Their old one and their sessions end, and their record stays."""
    from hatesift_stream.review.moderators import replace_token

    with options.database() as engine:
        print(replace_token(engine, name))


@moderators.command("link")
def link_moderator(
    name: Name,
    url: Annotated[str | None, Option(help="The server's address. Default: public_url, else localhost.")] = None,
) -> None:
    """Make someone a lead, and print a link that signs them in once."""
    from hatesift_stream.desk.access import one_time_link

    settings = options.settings()
    address = url or settings.public_url or f"http://localhost:{settings.port}"
    with options.database() as engine:
        print(address.rstrip("/") + one_time_link(engine, name))


@moderators.command("list")
def list_moderators() -> None:
    """List the moderators, with their roles."""
    from hatesift_stream.review.moderators import everyone

    with options.database() as engine:
        for person in everyone(engine):
            notes = {"lead": person.lead, "revoked": person.revoked, "kept out of training": not person.trains}
            print(f"{person.name}\t{', '.join(word for word, holds in notes.items() if holds) or 'moderator'}")


@moderators.command("revoke")
def revoke_moderator(name: Name) -> None:
    """End a moderator's token and sessions. Their verdicts stay."""
    from hatesift_models.progress import note
    from hatesift_stream.review.moderators import revoke

    with options.database() as engine:
        revoke(engine, name)
    note(f"Revoked {name}.")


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


def _open_privately(path: Path) -> BinaryIO:
    """For its owner alone, also if it was there before."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):  # a device or a pipe is not ours to change
        os.fchmod(descriptor, 0o600)
    return open(descriptor, "wb")
