"""`hatesift`, with faults.

Its model raises on one word, kills the process on another, and is slow on a long text or while a file exists. While
another file exists, `ingest` waits for ever to publish.
"""

import asyncio
import os
import signal
import sys
import time
from pathlib import Path

from hatesift_models.scorer import Scorer
from hatesift_stream.cli.main import main
from hatesift_stream.kafka.publisher import Publisher

POISON, SLOW = "poisonous", "slow"
FATAL = "deadly"
BLOCK, BLOCKED = "block", "blocked"

if __name__ == "__main__":
    score = Scorer.score

    def faulty(scorer, texts):
        if any(POISON in text for text in texts):
            raise RuntimeError("on purpose")
        if any(FATAL in text for text in texts):
            os.kill(os.getpid(), signal.SIGKILL)
        if Path(SLOW).exists() or max(map(len, texts)) > 50_000:
            time.sleep(2)
        return score(scorer, texts)

    async def blocked(publisher, messages):
        Path(BLOCKED).touch()
        await asyncio.Event().wait()

    Scorer.score = faulty
    if "ingest" in sys.argv and Path(BLOCK).exists():
        Publisher.publish = blocked
    main()
