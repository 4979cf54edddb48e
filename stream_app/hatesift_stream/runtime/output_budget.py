"""The review budget for `hatesift run`, which has no queue. A file ends, so its worst posts are known exactly."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

OVER_BUDGET = "over-budget.jsonl"
Line = tuple[Path, int]


def keep_the_worst(alert_files: Sequence[Path], budget: int, rest: Path) -> dict[Path, int]:
    """Moves all but the `budget` most urgent alerts to `rest`, and gives each file's number of lines afterwards."""
    kept = {line for _, line in heapq.nlargest(budget, _priorities(alert_files), key=lambda pair: pair[0])}
    counts = dict.fromkeys([*alert_files, rest], 0)
    with rest.open("wb") as left_out:
        for path in alert_files:
            draft = path.with_name(f".{path.name}")
            with path.open("rb") as alerts, draft.open("wb") as staying:
                for number, alert in enumerate(alerts):
                    if (path, number) in kept or orjson.loads(alert)["report"]:
                        staying.write(alert)
                        counts[path] += 1
                    else:
                        left_out.write(alert)
                        counts[rest] += 1
            draft.replace(path)
    return counts


def _priorities(alert_files: Sequence[Path]) -> Iterator[tuple[float, Line]]:
    """Users' reports come on top of the budget."""
    for path in alert_files:
        with path.open("rb") as alerts:
            for number, alert in enumerate(map(orjson.loads, alerts)):
                if not alert["report"]:
                    yield alert["priority"], (path, number)
