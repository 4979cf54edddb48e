"""Several models' reports as one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from hatesift_offline.reports.report import Cell, Report, Table


def side_by_side(reports: Mapping[str, Report]) -> Report:
    """`reports` are by the model's name. Their tables are joined by title, and their rows by the first column."""
    tables: dict[str, dict[str, Table]] = defaultdict(dict)
    for model, report in reports.items():
        for table in report.tables:
            tables[table.title][model] = table
    plots = [
        replace(plot, title=f"{plot.title}: {model}") for model, report in reports.items() for plot in report.plots
    ]
    return Report(f"Hatesift models {' and '.join(reports)}", tables=list(map(_joined, tables.values())), plots=plots)


def _joined(tables: Mapping[str, Table]) -> Table:
    """A table of single values gets a column for each model. Any other gets a row for each."""
    first = next(iter(tables.values()))
    key = first.columns[0]
    by_key: dict[Cell, dict[str, dict[str, Cell]]] = defaultdict(dict)
    for model, table in tables.items():
        for row in table.rows:
            by_key[row[key]][model] = row
    by_key.pop("model", None)  # the headings say it

    rows: list[dict[str, Cell]] = []
    for name, by_model in by_key.items():
        if first.columns == [key, "value"]:
            rows.append({key: name} | {model: row["value"] for model, row in by_model.items()})
        else:
            rows.extend({key: name, "model": model} | row for model, row in by_model.items())
    return replace(first, rows=rows)
