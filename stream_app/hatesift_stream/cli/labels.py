"""`hatesift labels`."""

import os
import stat
import sys
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Option, Typer

from hatesift_files.compression import ENDINGS
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

labels = Typer(help="Import and export labelled posts.", no_args_is_help=True)

_OTHER_FORMATS = (".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".pq", ".db", ".zip", *ENDINGS)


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

    if out.suffix.lower() in _OTHER_FORMATS:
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


def _open_privately(path: Path) -> BinaryIO:
    """For its owner alone, also if it was there before."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):  # a device or a pipe is not ours to change
        os.fchmod(descriptor, 0o600)
    return open(descriptor, "wb")
