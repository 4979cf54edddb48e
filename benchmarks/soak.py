"""Memory over a million distinct posts through `hatesift run`, with the cache on: python -m benchmarks.soak MODEL"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import started, table, write_posts

POSTS, STEPS = 1_000_000, 5

with tempfile.TemporaryDirectory() as name:
    folder, seen, memory = Path(name), 0, []
    posts = write_posts(folder / "in.jsonl", (f"{'well ' * (n % 7)}the garden {n:x}" for n in range(POSTS)))
    (labeled := folder / "labeled.jsonl").touch()
    with labeled.open("rb") as output, started("run", posts, "--out", folder, model=sys.argv[1]) as process:
        while process.poll() is None:
            seen += output.read().count(b"\n")
            if len(memory) < STEPS and seen >= POSTS * (len(memory) + 1) / STEPS - 10_000:
                memory.append((f"{seen:,}", f"{process.memory_info().rss / 1e6:,.0f} MB"))
            time.sleep(0.2)
        if seen + output.read().count(b"\n") != POSTS:
            sys.exit("hatesift run did not label every post once")
table(["Posts", "Memory"], *memory)
