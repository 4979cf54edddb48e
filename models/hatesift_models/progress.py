"""Progress on stderr: a bar on a terminal, a line now and then in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, title: str, **options: Any) -> "tqdm[Any]":
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, title, delay=max(interval, 1), mininterval=interval, maxinterval=30, smoothing=0.05, **options)


def note(message: str) -> None:
    """One line on stderr. It may quote a file's name or a cell, so control characters are shown, not obeyed."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
    # A terminal may have a bar on its last line, which this wipes; the bar then draws itself again.
    print(f"\r\x1b[K{line}" if sys.stderr.isatty() else line, file=sys.stderr)
