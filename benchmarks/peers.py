"""`hatesift score` beside other models, on each file. Name a real feed first, and abusive tweets as the hard case.

Every peer gets the same sample of the same clean text, which is as long on average as the whole file's. Hatesift is a
whole command, and gets all the posts. The time that it takes for one post is taken off, since no peer's start is timed.
"""

import sys
from random import Random

from benchmarks.measuring import label_all, measure, megabytes, scratch, table
from benchmarks.posts import announced_texts, describe, posts_parser, write_posts

STARTS = 3
PEERS = {
    "detoxify": "Detoxify's model, as Detoxify runs it",
    "detoxify_sorted": "The same, on small batches of posts that are sorted by length",
    "papers": "Five DistilBERTs and the stack, in `transformers`",
    "distilbert_int8": "One DistilBERT, ONNX Runtime int8",
}


def main() -> None:
    parser = posts_parser(__doc__, several=True)
    parser.add_argument("--only", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--sample", type=int, default=640, help="how many of the posts each peer gets")
    arguments = parser.parse_args()
    for path in arguments.posts:
        compare(announced_texts(path, arguments.count), arguments.only, arguments.sample)


def compare(texts: list[str], peers: list[str], sample_size: int) -> None:
    sample = sample_by_length(texts, sample_size)
    print(f"The peers' sample: {describe(sample)}", flush=True)
    score = label_all("score", texts)
    start = min(label_all("score", texts[:1]).seconds for _ in range(STARTS))
    our_rate = len(texts) / (score.seconds - start)
    rows = [
        ("`hatesift score`", our_rate, "", megabytes(score.peak_bytes)),
        ("The same, with its start", len(texts) / score.seconds, "", ""),
    ]
    with scratch() as folder:
        posts = write_posts(folder / "sample.jsonl", sample)
        for peer in peers:
            usage = measure(sys.executable, "-m", "benchmarks.peer_models", peer, posts)
            rate = float(usage.printed.split()[-1])
            rows.append((PEERS[peer], rate, f"{our_rate / rate:.1f}×", megabytes(usage.peak_bytes)))
    table(["", "Posts a second", "Hatesift's lead", "Peak memory"], *rows)


def sample_by_length(texts: list[str], size: int) -> list[str]:
    """The middle post of each of `size` bands of length, in a random order. A plain draw can be a tenth too short."""
    by_length = sorted(texts, key=len)
    size = min(size, len(texts))
    sample = [by_length[int((band + 0.5) * len(texts) / size)] for band in range(size)]
    Random(0).shuffle(sample)
    return sample
