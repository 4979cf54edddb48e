"""CPU time and memory on small and large inputs of other kinds: python -m benchmarks.sizes DATA [--large N]"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import distinct_texts, extended, table
from benchmarks.throughput import label_all
from hatesift_stream import classify

WORST = {
    "one letter": "a",
    "spaced letters": "a ",
    "mentions": "@a",
    "hashtags": "#aB",
    "entities": "&amp",
    "joined emoji": "👩\u200d",
    "accents": "\u0301",
    "leetspeak": "a1",
    "full stops": ". ",
    "look-alikes": "аa ",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("--large", type=int, default=100_000)
    arguments = parser.parse_args()
    tweets = distinct_texts(arguments.data / "tweeteval_emoji/test_text.txt.gz")
    comments = distinct_texts(arguments.data / "measuring_hate_speech/comments.csv.gz")
    kinds = {
        "Short tweets": (tweets, (1, 1000, arguments.large)),
        "Long posts": ([text for text in comments if len(text) > 400], (1, 1000)),
        "Turkish tweets": (
            distinct_texts(arguments.data / "offenseval_tr/offenseval-tr-training-v1.tsv.gz"),
            (1, 1000, arguments.large),
        ),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for kind, (texts, counts) in kinds.items():
            for count in counts:
                chosen = extended(texts, count)
                run = label_all("run", chosen, Path(folder))
                score = label_all("score", chosen, Path(folder)) if count < arguments.large else None
                rows.append(
                    (
                        kind,
                        f"{count:,}",
                        *(f"{u.cpu_seconds:.1f} s, {u.megabytes:.0f} MB" if u else "" for u in (score, run)),
                    )
                )
    table(["", "Posts", "`score`", "`run`"], *rows)

    def seconds(text: str) -> float:
        start = time.process_time()
        classify(text)
        return time.process_time() - start

    classify("The first call loads the model.")
    sizes = (10_000, 100_000)
    rows = [(name, *(f"{seconds((piece * size)[:size]):.3f} s" for size in sizes)) for name, piece in WORST.items()]
    table(["One text of nothing but", *(f"{size:,} characters" for size in sizes)], *rows)


if __name__ == "__main__":
    main()
