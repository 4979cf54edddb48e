"""The commands that work on a labelled file, beside `score`, on a small and a large one: Waseem and Hovy's tweets."""

import argparse
from contextlib import chdir
from pathlib import Path
from random import Random

import orjson

from benchmarks.measuring import HATESIFT, measure, megabytes, prepare_the_model, scratch, table
from hatesift_offline.data.labelled import read_fields
from hatesift_stream.settings import Settings

HATEFUL = ("racism", "sexism")
POLICY = """
[[rule]]
name = "spam"
words = ["cheap followers"]
then = "alert"

[[rule]]
name = "rude"
at_least = { insult = 0.7 }
then = "review"
"""
COMMANDS = {
    "score": "posts.json --out scores.jsonl",
    "policy check": "policy.toml posts.json",
    "calibrate": "posts.json --share 0.1 --plot curves.svg",
    "evaluate": "posts.json --report report.html",
    "labels import": "posts.json",
    "train": "posts.json --out trained",
    "models compare": "starter trained posts.json",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("--counts", type=int, nargs="+", default=[300, 10_000])
    arguments = parser.parse_args()
    rows = read_fields(arguments.data / "waseem2016/tweets.csv")
    posts = [{"text": row["text"], "label": "hate" if row["label"] in HATEFUL else "normal"} for row in rows]
    Random(0).shuffle(posts)
    prepare_the_model()
    columns = [costs(posts[:count]) for count in arguments.counts]
    header = ["CPU time and peak memory", *(f"{count:,} posts" for count in arguments.counts)]
    table(header, *zip((f"`{command}`" for command in COMMANDS), *columns, strict=True))


def costs(posts: list[dict[str, str]]) -> list[str]:
    cache_dir = Settings.load().cache_dir
    with scratch() as folder, chdir(folder):
        Path("posts.json").write_bytes(orjson.dumps(posts))
        Path("policy.toml").write_text(POLICY)
        usages = [
            measure(*HATESIFT, *command.split(), *arguments.split(), home=folder / "home", cache_dir=cache_dir)
            for command, arguments in COMMANDS.items()
        ]
    return [f"{usage.cpu_seconds:.1f} s, {megabytes(usage.peak_bytes)}" for usage in usages]
