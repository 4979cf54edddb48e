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
    workers = []
    for number, card in enumerate(_cards(settings)):
        workers.append(context.Process(target=_child, args=(run, _share(settings, number), card)))
    for worker in workers:
        worker.start()
    _wait_for_a_signal_or_an_end([worker.sentinel for worker in workers])
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join()
    return all(worker.exitcode in (0, -signal.SIGTERM) for worker in workers)


def _wait_for_a_signal_or_an_end(sentinels: list[int]) -> None:
    woken, wake = os.pipe()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: os.write(wake, b"."))
    wait([woken, *sentinels])


def _cards(settings: Settings) -> list[str | None]:
    """One for each worker, dealt out in turn."""
    wants_cards = settings.device != "cpu" and settings.has_role("score")
    cards = visible_cards() if wants_cards else []
    if not cards:
        return [None] * settings.processes
    return [cards[number % len(cards)] for number in range(settings.processes)]


def _share(settings: Settings, number: int) -> Settings:
    """Each worker gets its part of the cores, and a metrics port of its own."""
    share = settings.changed(threads=settings.threads or max(usable_cores() // settings.processes, 1))
    if number and settings.metrics_port:
        return share.changed(metrics_port=settings.metrics_port + number)
    return share


def _child(run: Callable[[Settings], None], settings: Settings, card: str | None) -> None:
    if card is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = card  # CUDA reads it when it is first used.
    os.setpgid(0, 0)  # Ctrl-C reaches the parent alone, which passes on one signal.
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    run(settings)


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
