"""Commands that renew the model, and choose which one serves."""

import secrets
import shutil
import signal
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options
from hatesift_stream.cli.models import refuse_filled

if TYPE_CHECKING:
    from hatesift_models.gate_report import GateReport
    from hatesift_models.registry import Registry
    from hatesift_stream.settings import Settings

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
    from hatesift_stream.refresh.watcher import Watcher

    settings = options.settings(model=model, device=device, threads=threads)
    # As an exception, it ends the watcher's child and removes scratch files on its way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(0 if watch else 128 + number))
    if watch:
        Watcher(settings, full).run(threading.Event())
    else:
        report = _refresh_once(settings, full)
        print(report.model_dump_json() if as_json else _describe(report))


@models.command("list")
def list_models(as_json: options.AsJson = False) -> None:
    """Show the versions, and which of them serves."""
    import orjson

    from hatesift_offline.reports.report import Cell, Table

    registry = _registry(options.settings())
    manifests, reports = registry.versions(), {report.candidate: report for report in registry.reports()}
    serving, rows = registry.promoted() or manifests[0].version, list[dict[str, Cell]]()
    for manifest in manifests:
        report = reports.get(manifest.version)
        made = f"{report.parent} and {report.labels} labels" if report else "training"
        rows.append(
            {
                "version": manifest.version,
                "state": "serving" if manifest.version == serving else "",
                "from": "the starter" if manifest is manifests[0] else made,
                "members": len(manifest.aspects),
                "gate": _gate_result(report) if report else "",
            }
        )
    print(orjson.dumps(rows).decode() if as_json else Table("Models", rows).text())


@models.command()
def promote(model: Annotated[str, Argument(help="A version, starter, or a bundle's folder to add first.")]) -> None:
    """Make a model the one that serves. Running workers switch to it."""
    from hatesift_models.registry import STARTER

    registry = _registry(options.settings())
    promoted, bundle = registry.promoted(), registry.find(model)
    if bundle.folder != STARTER and (model != bundle.manifest.version or Path(model).is_dir()):
        registry.publish(bundle)
    registry.promote(bundle.manifest.version, promoted)
    print(bundle.manifest.version)


@models.command()
def rollback() -> None:
    """Go back to the model that served before, and print its version."""
    print(_registry(options.settings()).rollback())


@models.command()
def export(
    out: Annotated[Path, Option(help="A new folder for the bundle.")],
    model: Annotated[str | None, Argument(help="A version or a folder. Default: the one that serves.")] = None,
) -> None:
    """Write a bundle that holds its backbone, for hosts with no network."""
    from hatesift_models.bundle import Bundle
    from hatesift_models.network.backbone import Backbone

    settings = options.settings(model=model)
    refuse_filled(out)
    bundle = _registry(settings).find(settings.model)
    parts = bundle.parts | {"backbone": Backbone.of(bundle).to_arrays()}
    print(Bundle.write(out.resolve().parent, bundle.manifest, parts, out.resolve().name).manifest.version)


def _gate_result(report: "GateReport") -> str:
    return "passed" if all(check.passed for check in report.checks) else "in doubt"


def _registry(settings: "Settings") -> "Registry":
    from hatesift_models.registry import Registry

    return Registry(settings.registry_url, settings.cache_dir)


def _refresh_once(settings: "Settings", full: bool) -> "GateReport":
    from hatesift_offline.data.examples import Example
    from hatesift_offline.refresh.run import Refresh
    from hatesift_stream.db.database import using_database
    from hatesift_stream.db.leases import lease
    from hatesift_stream.drift.history import latest_alarm
    from hatesift_stream.refresh.recent import recent_posts
    from hatesift_stream.refresh.watcher import digest
    from hatesift_stream.review.labels import training_labels

    scratch = settings.home / "refreshing"
    job = Refresh(
        _registry(settings),
        scratch / secrets.token_hex(4),  # a refresh that has lost its lease removes only its own files
        settings.cache_dir,
        settings.model,
        full,
        settings.promotion == "manual",
        settings.device,
        settings.threads,
    )
    with using_database(settings) as database, lease(database, "refresh") as held:
        if not held:
            raise HatesiftError("Another refresh is running.")
        shutil.rmtree(scratch, ignore_errors=True)  # what a refresh that was killed has left
        labels = training_labels(database)
        examples = [Example(label.text, label.label, attributes=label.attributes) for label in labels]
        alarm = latest_alarm(database)
        job = replace(job, recent_posts=partial(recent_posts, settings, database, alarm))
        return job.run(examples, labels_digest=digest(labels), alarm=alarm)


def _describe(report: "GateReport") -> str:
    from hatesift_offline.reports.report import Table

    rows = [check.model_dump() | {"passed": "yes" if check.passed else "NO"} for check in report.checks]
    lines = [Table("The gate", rows).text()] if rows else []
    if report.unchecked:
        lines.append(f"Not checked, for want of examples: {', '.join(report.unchecked)}.")
    lines.append(f"{report.outcome.capitalize()}{f' {report.candidate}' if report.candidate else ''}. {report.reason}")
    if report.outcome == "awaiting approval":
        lines.append(f"To approve it: hatesift models promote {report.candidate}")
    return "\n".join(lines)
