"""CPU time and memory on small and large inputs of several kinds."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.measuring import label_all, median_seconds, megabytes, table
from benchmarks.posts import distinct_texts, extended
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


WORST_SIZES = (10_000, 100_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("--counts", type=int, nargs="+", default=[1, 1000, 100_000])
    arguments = parser.parse_args()
    kinds_of_post(arguments.data, arguments.counts)
    awkward_texts()


def kinds_of_post(data: Path, counts: list[int]) -> None:
    """The largest count is left out for long posts, and for `score`, since it would take long and add nothing."""
    smaller = counts[:-1]
    comments = distinct_texts(data / "measuring_hate_speech/comments.csv.gz")
    kinds = {
        "Short tweets": (distinct_texts(data / "tweeteval_emoji/test_text.txt.gz"), counts),
        "Long posts": ([text for text in comments if len(text) > 400], smaller),
        "Turkish tweets": (distinct_texts(data / "offenseval_tr/offenseval-tr-training-v1.tsv.gz"), counts),
    }
    rows = []
    for kind, (texts, own_counts) in kinds.items():
        for count in own_counts:
            chosen = extended(texts, count)
            rows.append((kind, f"{count:,}", cost("score", chosen) if count in smaller else "", cost("run", chosen)))
    table(["", "Posts", "`score`", "`run`"], *rows)


def cost(command: str, texts: list[str]) -> str:
    usage = label_all(command, texts)
    return f"{usage.cpu_seconds:.1f} s, {megabytes(usage.peak_bytes)}"


def awkward_texts() -> None:
    classify("The first call loads the model.")
    rows = []
    for name, piece in WORST.items():
        texts = [(piece * size)[:size] for size in WORST_SIZES]
        rows.append((name, *(f"{median_seconds(partial(classify, text), runs=1):.3f} s" for text in texts)))
    table(["One text of nothing but", *(f"{size:,} characters" for size in WORST_SIZES)], *rows)
