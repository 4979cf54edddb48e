"""What every process of Hatesift's does around its command."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hatesift_models.errors import HatesiftError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Sets a process up, and ends it with one line if the user can mend what went wrong."""
    # Batches already run side by side, so more threads in the tokenizer would only compete with them.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for package in ("hatesift_stream", "hatesift_offline"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        yield
    except (HatesiftError, OSError) as error:
        from hatesift_models.progress import note

        note(f"hatesift: {error}")
        sys.exit(1)
