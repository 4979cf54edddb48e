"""`score` and `run` beside the peers. Ours are timed from start to exit, the peers without their start."""

import sys
from pathlib import Path

from benchmarks.measuring import HATESIFT, Usage, measure, table, write_posts

PEERS = {
    "detoxify": ("Detoxify's model, as Detoxify runs it", 480),
    "papers": ("Five DistilBERTs and the stack, in `transformers`", 480),
    "distilbert_int8": ("One DistilBERT, ONNX Runtime int8", 4000),
}


def label_all(command: str, texts: list[str], folder: Path) -> Usage:
    posts, labeled = write_posts(folder / "posts.jsonl", texts), folder / "labeled.jsonl"
    options = ["--out", labeled] if command == "score" else ["--out", folder, "--cache-size", 0]
    usage = measure(*HATESIFT, command, posts, *options)
    if labeled.read_bytes().count(b"\n") != len(texts):
        sys.exit(f"hatesift {command} did not label every post once")
    return usage


def against_peers(texts: list[str], folder: Path, score: Usage) -> None:
    ours = len(texts) / score.seconds
    rows = [("`hatesift score`", ours, "", f"{score.megabytes:,.0f} MB")]
    for peer, (title, count) in PEERS.items():
        usage = measure(
            sys.executable, "-m", "benchmarks.peers", peer, write_posts(folder / "few.jsonl", texts[:count])
        )
        rate = float(usage.printed.split()[-1])
        rows.append((title, rate, f"{ours / rate:.1f}×", f"{usage.megabytes:,.0f} MB"))
    table(["", "Posts a second", "Hatesift's lead", "Peak memory"], *rows)


def run_and_start(texts: list[str], folder: Path, score: Usage) -> None:
    run = label_all("run", texts, folder)
    share = f"{score.cpu_seconds / run.cpu_seconds:.0%}"
    table(
        ["", "Posts a second", "Against `score`, per CPU-second", "Peak memory"],
        ("`hatesift run`", len(texts) / run.seconds, share, f"{run.megabytes:,.0f} MB"),
    )
    starts = {"--help": ["--help"], "score --text": ["score", "--text", texts[0]]}
    seconds = {name: min(measure(*HATESIFT, *words).seconds for _ in range(5)) for name, words in starts.items()}
    table(["", "Start to exit"], *((f"`hatesift {name}`", f"{spent:.2f} s") for name, spent in seconds.items()))
