"""Commands that renew the model, and choose which one serves."""

import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from hatesift_files.extras import require_extra
from hatesift_stream.cli import options

if TYPE_CHECKING:
    from hatesift_models.gate_report import GateReport
    from hatesift_models.registry import Registry
    from hatesift_offline.reports.report import Cell
    from hatesift_stream.refresh.versions import Version

models = Typer(help="List, compare, promote, roll back and export models.", no_args_is_help=True)


def refresh(
    full: Annotated[bool, Option("--full", help="Tune the trunk too, which takes several times as long.")] = False,
    watch: Annotated[bool, Option("--watch", help="Keep running, and refresh on drift and on schedule.")] = False,
    as_json: options.AsJson = False,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Retrain the members on people's labels, and promote the result if it passes the gate."""
    require_extra("train", "A refresh")
    settings = options.settings(model=model, device=device, threads=threads)
    # SIGTERM becomes an exception, which ends the watcher's child and removes scratch files on its way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(0 if watch else 128 + number))
    if watch:
        from hatesift_stream.refresh.watcher import Watcher

        Watcher(settings, full).run(threading.Event())
    else:
        from hatesift_stream.refresh.once import refresh_once

        report = refresh_once(settings, full)
        print(report.model_dump_json() if as_json else _describe(report))


@models.command("list")
def list_models(as_json: options.AsJson = False) -> None:
    """Show the versions, and which of them serves."""
    import orjson

    from hatesift_offline.reports.report import Table
    from hatesift_stream.refresh.versions import versions

    rows = [_row(version) for version in versions(_registry())]
    print(orjson.dumps(rows).decode() if as_json else Table("Models", rows).text())


@models.command()
def promote(model: Annotated[str, Argument(help="A version, starter, or a bundle's folder to add first.")]) -> None:
    """Make a model the one that serves. Running workers switch to it."""
    from hatesift_stream.refresh.versions import promote

    print(promote(_registry(), model))


@models.command()
def rollback() -> None:
    """Go back to the model that served before, and print its version."""
    print(_registry().rollback())


@models.command()
def export(
    out: Annotated[Path, Option(help="A new folder for the bundle.")],
    model: Annotated[str | None, Argument(help="A version or a folder. Default: the one that serves.")] = None,
) -> None:
    """Write a bundle that holds its backbone, for hosts with no network."""
    from hatesift_stream.refresh.versions import export, registry_of

    settings = options.settings(model=model)
    print(export(registry_of(settings), settings.model, out))


def _registry() -> "Registry":
    from hatesift_stream.refresh.versions import registry_of

    return registry_of(options.settings())


def _row(version: "Version") -> dict[str, "Cell"]:
    report = version.report
    origin = "training"
    gate = ""
    if report:
        origin = f"{report.parent} and {report.labels} labels"
        gate = "passed" if all(check.passed for check in report.checks) else "in doubt"
    return {
        "version": version.manifest.version,
        "state": "serving" if version.is_serving else "",
        "from": "the starter" if version.is_starter else origin,
        "members": len(version.manifest.aspects),
        "gate": gate,
    }


def _describe(report: "GateReport") -> str:
    from hatesift_offline.reports.report import Table

    rows = [check.model_dump() | {"passed": "yes" if check.passed else "NO"} for check in report.checks]
    lines = [Table("The gate", rows).text()] if rows else []
    if report.unchecked:
        lines.append(f"Not checked, for want of examples: {', '.join(report.unchecked)}.")
    outcome = report.outcome.capitalize()
    if report.candidate:
        outcome += f" {report.candidate}"
    lines.append(f"{outcome}. {report.reason}")
    if report.outcome == "awaiting approval":
        lines.append(f"To approve it: hatesift models promote {report.candidate}")
    return "\n".join(lines)
