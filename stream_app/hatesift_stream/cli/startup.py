"""What every process of Hatesift's does around its command."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hatesift_models.errors import HatesiftError

_REPEAT_SECONDS = 10


class _FewRepeats(logging.Filter):
    """While a broker is away, aiokafka logs each of its many attempts a second."""

    def __init__(self) -> None:
        self._shown = float("-inf")

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        is_due = record.created - self._shown >= _REPEAT_SECONDS
        if is_due:
            self._shown = record.created
        return is_due


@contextmanager
def plain_errors() -> Iterator[None]:
    """Sets a process up, and ends it with one line if the user can mend what went wrong."""
    # Batches already run side by side, so more threads in the tokenizer would only compete with them.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    stderr = logging.StreamHandler()
    stderr.addFilter(_FewRepeats())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING, handlers=[stderr])
    for package in ("hatesift_stream", "hatesift_offline"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        yield
    except (HatesiftError, OSError) as error:
        from hatesift_models.progress import note

        note(f"hatesift: {error}")
        sys.exit(1)
