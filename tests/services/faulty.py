"""`hatesift`, with a model that cannot score one word, and that is slow while a file exists."""

import time
from pathlib import Path

from hatesift_models.scorer import Scorer
from hatesift_stream.cli.main import main

POISON, SLOW = "poisonous", "slow"

if __name__ == "__main__":
    score = Scorer.score

    def faulty(scorer, texts):
        if any(POISON in text for text in texts):
            raise RuntimeError("on purpose")
        time.sleep(2 * Path(SLOW).exists())
        return score(scorer, texts)

    Scorer.score = faulty
    main()
