"""A report's content, and its three forms."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

_EXCERPT_CHARACTERS = 80


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float


Cell = str | int | float | Spread | None


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Cell]]
    note: str = ""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def text(self) -> str:
        cells = [self.columns, *([show(row.get(column)) for column in self.columns] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        return "\n".join([self.title, *lines])


@dataclass(frozen=True)
class Plot:
    title: str
    png: str  # base64


@dataclass
class Report:
    title: str
    notes: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)

    def data(self) -> dict[str, Any]:
        return {"title": self.title, "notes": self.notes, "tables": {table.title: table.rows for table in self.tables}}

    def text(self) -> str:
        return "\n\n".join(table.text() for table in self.tables)

    def html(self) -> str:
        template = jinja2.Template(Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True)
        return str(template.render(report=self, show=show))


def excerpt(text: str) -> str:
    """Short enough for a table's cell."""
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT_CHARACTERS else f"{line[: _EXCERPT_CHARACTERS - 1]}…"


def show(cell: Cell) -> str:
    match cell:
        case Spread(mean, deviation):
            return f"{mean:.3f} ± {deviation:.3f}"
        case float():
            return f"{cell:.4f}"
        case int():
            return f"{cell:,}"
    return "".join(char if char.isprintable() else "?" for char in cell or "")  # names come from users' files
