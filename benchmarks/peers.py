"""`hatesift score` beside other models, on each file. Name a real feed first, and abusive tweets as the hard case.

Every peer gets the same random sample of the same clean text. Hatesift gets all the posts, since it is timed from start
to exit. The peers are timed without their start.
"""

import sys

from benchmarks.measuring import label_all, measure, megabytes, scratch, table
from benchmarks.posts import announced_texts, describe, posts_parser, write_posts

PEERS = {
    "detoxify": "Detoxify's model, as Detoxify runs it",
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
    sample = texts[:sample_size]
    print(f"The peers' sample: {describe(sample)}", flush=True)
    score = label_all("score", texts)
    our_rate = len(texts) / score.seconds
    rows = [("`hatesift score`", our_rate, "", megabytes(score.peak_bytes))]
    with scratch() as folder:
        posts = write_posts(folder / "sample.jsonl", sample)
        for peer in peers:
            usage = measure(sys.executable, "-m", "benchmarks.peer_models", peer, posts)
            rate = float(usage.printed.split()[-1])
            rows.append((PEERS[peer], rate, f"{our_rate / rate:.1f}×", megabytes(usage.peak_bytes)))
    table(["", "Posts a second", "Hatesift's lead", "Peak memory"], *rows)
