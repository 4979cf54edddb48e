"""Options that several commands share."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hatesift_files.rows import Format, InputFile
from hatesift_models.errors import HatesiftError

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from hatesift_stream.settings import Settings

FILE_HELP = "JSON Lines, a JSON array, CSV, TSV, xlsx, Parquet or a post per line, compressed or not. - is stdin."

File = Annotated[Path, Argument(help=FILE_HELP)]
FileFormat = Annotated[Format | None, Option("--format", help="What the file holds, if its name does not say.")]
TextColumn = Annotated[str | None, Option(help="The column or path with the text, or several with commas between.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252. Default: UTF-8.")]
LabelColumn = Annotated[str | None, Option(help="The column or field with the label.")]
LabelMap = Annotated[str | None, Option(help="What the labels mean, as in 0=hate,1=offensive,2=normal.")]
Model = Annotated[
    str | None, Option(help="A version in the registry, or a bundle's folder. Default: the promoted one.")
]
Device = Annotated[str | None, Option(help="auto, cpu or cuda. Default: CUDA when present.")]
Threads = Annotated[int | None, Option(help="CPU threads for the network. Default: one per core.")]
Broker = Annotated[str | None, Option(help="Kafka's host:port, or several with commas between.")]
Redis = Annotated[str | None, Option(help="A redis:// URL.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
CacheSize = Annotated[int | None, Option(help="Texts in the score cache. 0 turns it off.")]


def settings(**flags: Any) -> "Settings":
    from hatesift_stream.settings import Settings

    return Settings.load(**flags)


def database() -> AbstractContextManager["Engine"]:
    from hatesift_stream.db.database import using_database

    return using_database(settings())


def refuse_overwrite(source: InputFile, *outputs: Path) -> None:
    input_path = "/dev/stdin" if source.is_stdin else source.path
    for output in outputs:
        if output.exists() and output.samefile(input_path) and output.is_file():
            raise HatesiftError(f"Writing {output} would destroy the input. Choose another --out.")
