"""Hatesift's benchmarks. `python -m benchmarks PART --help` gives a part's options."""

import argparse
import importlib
import sys

# Each part is a module with a `main`, which is imported only when it is chosen.
PARTS = {
    "peers": ("peers", "`score` beside other models"),
    "run": ("run", "`run` beside `score`, and the time to start"),
    "worker": ("worker", "a worker on Kafka and Redis: its rate, memory and latency"),
    "api": ("api", "the HTTP API under load, and a lone request"),
    "transport": ("transport", "the Kafka driver beside Quix Streams, with no model"),
    "host": ("host", "the CPU that a post costs outside the network"),
    "gpu": ("gpu", "the CUDA path"),
    "sizes": ("sizes", "small and large inputs of several kinds"),
    "commands": ("commands", "`calibrate`, `evaluate`, `train` and the like, on a small and a large file"),
    "soak": ("soak", "memory over a million posts"),
    "files": ("files", "the file reader, in each format"),
    "feeds": ("feeds", "the feed readers, for each platform"),
    "policy": ("policy", "a hundred rules with 10,000 words"),
    "queue": ("queue_speed", "the desk's pages over a full queue"),
    "agreement": ("agreement", "the served scores beside those of plain transformers"),
    "accuracy": ("accuracy", "the model card's figures"),
    "screen": ("screen", "what the screen settles, and the abuse that it loses"),
    "drift": ("drift", "the drift detector on planted shifts"),
    "refresh": ("refresh", "refreshes of the starter, with good and bad labels"),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:12}{subject}" for name, (_, subject) in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("part", choices=PARTS, metavar="PART")
    part = parser.parse_args(sys.argv[1:2]).part
    module, _ = PARTS[part]
    # The part parses the rest, and its messages name the whole command.
    sys.argv[:2] = [f"{parser.prog} {part}"]
    importlib.import_module(f"benchmarks.{module}").main()


if __name__ == "__main__":
    main()
