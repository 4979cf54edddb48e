"""Hatesift beside its peers, in one run, on the same distinct posts, with the cache off: `make bench POSTS=…`"""

import argparse
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from benchmarks import api, gpu, throughput, transport, worker
from benchmarks.measuring import HATESIFT, distinct_texts, extended, measure
from hatesift_models.network.engine import resolve_device, usable_cores
from tests.services import servers

PARTS = ("peers", "run", "worker", "api", "transport", "host", "gpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--count", type=int, help="use this many posts, fewer or more than the file has")
    parser.add_argument("--device", help="for the gpu part")
    arguments = parser.parse_args()
    texts = distinct_texts(arguments.posts)
    texts = extended(texts, arguments.count or len(texts))
    print(f"{len(texts):,} distinct posts, {usable_cores()} cores", flush=True)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        measure(*HATESIFT, "score", "--text", "The first use builds the CPU form.")
        score = cache(lambda: throughput.label_all("score", texts, folder))
        broker = cache(lambda: stack.enter_context(servers.kafka(folder)).address())
        device = arguments.device or (resolve_device("auto") == "cuda" and "cuda")
        parts = {
            "peers": lambda: throughput.against_peers(texts, folder, score()),
            "run": lambda: throughput.run_and_start(texts, folder, score()),
            "api": lambda: api.api(texts, folder, score()),
            "host": lambda: gpu.host(texts),
            "gpu": lambda: gpu.gpu(texts, device) if device else print("\nThere is no GPU: CUDA is not measured."),
            "worker": lambda: worker.worker(texts, folder, score(), broker()),
            "transport": lambda: transport.transport(texts, broker()),
        }
        for name, part in parts.items():
            if name in arguments.only:
                part()


if __name__ == "__main__":
    main()
