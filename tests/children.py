"""Work for spawned processes, in a module that is quick to import."""

import os
import time


def note_card(settings):
    """Stays until all have written, since the first to end stops the others."""
    (settings.home / f"{settings.metrics_port}.draft").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
    (settings.home / f"{settings.metrics_port}.draft").rename(settings.home / f"{settings.metrics_port}.card")
    while len(list(settings.home.glob("*.card"))) < settings.processes:
        time.sleep(0.05)


def meet(share, barrier):
    if share == "raise":
        raise ValueError("the cause")
    if share == "die":
        os._exit(1)
    barrier.wait()
    return share
