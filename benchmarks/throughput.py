"""`hatesift run` and `hatesift score` beside Detoxify's model: python benchmarks/throughput.py POSTS

All get the same distinct posts and every core, and the cache is off. Hatesift is timed as a whole
command, start-up included. The peer is timed without its start-up, on a random sample, as it is slow.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import orjson
import psutil

from hatesift_models.files.rows import InputFile
from hatesift_models.text.normalise import normalise
from hatesift_stream.events.posts import Post
from hatesift_stream.feeds.reader import Reader

HATESIFT = [sys.executable, "-m", "hatesift_stream"]


def measure(*command: str | Path) -> tuple[float, float, str]:
    """Seconds, the peak memory of the process and its children in MB, and what it printed."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
            time.sleep(0.1)
        if process.returncode:
            sys.exit(f"Failed: {command}")
        return time.perf_counter() - start, peak / 1e6, process.stdout.read()


def write_posts(path: Path, texts: list[str]) -> Path:
    path.write_bytes(b"".join(orjson.dumps({"id": n, "text": text}) + b"\n" for n, text in enumerate(texts)))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--peer-posts", type=int, default=960)
    arguments = parser.parse_args()
    posts = (item for item in Reader().file(InputFile(arguments.posts)) if isinstance(item, Post))
    texts = list({normalise(post.text): post.text for post in posts}.values())
    random.Random(0).shuffle(texts)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        everything = write_posts(folder / "posts.jsonl", texts)
        sample = write_posts(folder / "sample.jsonl", texts[: arguments.peer_posts])
        measure(*HATESIFT, "score", "--text", "The first use builds the CPU form.")
        _, memory, printed = measure(sys.executable, Path(__file__).with_name("detoxify_model.py"), sample)
        rows = {"Detoxify's model": (peer := float(printed), memory)}
        commands = {"score": ["--out", folder / "labeled.jsonl"], "run": ["--out", folder, "--cache-size", "0"]}
        for command, options in commands.items():
            seconds, memory, _ = measure(*HATESIFT, command, everything, *options)
            labeled = (folder / "labeled.jsonl").read_bytes().splitlines()
            if [orjson.loads(line)["id"] for line in labeled] != [str(n) for n in range(len(texts))]:
                sys.exit(f"hatesift {command} did not label every post once")
            rows[f"hatesift {command}"] = (len(texts) / seconds, memory)
        one_post = min(measure(*HATESIFT, "score", "--text", texts[0])[0] for _ in range(3))

    print(f"\n{len(texts):,} distinct posts, {os.cpu_count()} cores. One post, start to exit: {one_post:.1f} s\n")
    print("| | Posts a second | Against the peer | Peak memory |\n|---|---:|---:|---:|")
    for name, (rate, memory) in rows.items():
        print(f"| {name} | {rate:,.1f} | {rate / peer:.1f}× | {memory:,.0f} MB |")


if __name__ == "__main__":
    main()
