"""Several workers from one command: Python's own work on each post keeps one process from filling a GPU."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import wait

from hatesift_models.network.engine import usable_cores, visible_cards
from hatesift_stream.settings import Settings


def run_workers(settings: Settings, run: Callable[[Settings], None]) -> bool:
    """When one ends, the others are stopped, so that a supervisor sees one worker. True if all ended well."""
    context = multiprocessing.get_context("spawn")
    workers = [
        context.Process(target=_child, args=(run, _share(settings, n), card)) for n, card in enumerate(_cards(settings))
    ]
    for worker in workers:
        worker.start()
    woken, wake = os.pipe()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: os.write(wake, b"."))
    wait([woken, *(worker.sentinel for worker in workers)])
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join()
    return all(worker.exitcode in (0, -signal.SIGTERM) for worker in workers)


def _cards(settings: Settings) -> list[str | None]:
    """One for each worker, dealt out in turn."""
    cards = visible_cards() if settings.device != "cpu" and "score" in settings.roles else []
    return [cards[n % len(cards)] if cards else None for n in range(settings.processes)]


def _share(settings: Settings, n: int) -> Settings:
    changes = {"threads": settings.threads or max(usable_cores() // settings.processes, 1)}
    if n and settings.metrics_port:
        changes["metrics_port"] = settings.metrics_port + n
    return settings.model_copy(update=changes)


def _child(run: Callable[[Settings], None], settings: Settings, card: str | None) -> None:
    if card is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = card  # CUDA reads it when it is first used
    os.setpgid(0, 0)  # Ctrl-C reaches the parent alone, which passes on one signal
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    run(settings)


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
