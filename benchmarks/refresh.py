"""A refresh of the starter, as a user runs it.

A case is SET[:SEED[:FAULT]], such as covid:0:shuffled. HateCheck is a test set: choose nothing by these figures.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import orjson
from sklearn.metrics import f1_score

from benchmarks.measuring import HATESIFT, measure, megabytes, scratch
from hatesift_models.gate_report import GateReport
from hatesift_models.scorer import Score, Scorer
from hatesift_models.text.normalise import normalise
from hatesift_offline.data.examples import Example, fingerprint
from hatesift_offline.data.labelled import read_fields
from hatesift_offline.data.sets.catalogue import read_public
from hatesift_offline.questions import chances
from hatesift_offline.reports.report import Cell, Table
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

LABELS = 1000
MOST_OTHERS = 2000
CASES = ["covid:0", "covid:2", "covid:0:shuffled", "covid:0:noisy", "sexism"]
# Each set's file, the labels that are hate, and those that are left out.
SETS = {
    "covid": ("covid_hate/annotations.csv", ["Hate"], []),
    "waseem": ("waseem2016/tweets.csv", ["racism", "sexism"], []),
    "sexism": ("waseem2016/tweets.csv", ["sexism"], ["racism"]),
}


def draw(data: Path, name: str, seed: int, fault: str) -> tuple[list[Example], list[Example]]:
    """The labels to import, and other posts with their true labels. No text is in both."""
    file, hate, left_out = SETS[name]
    rows = (row for row in read_fields(data / file) if row["label"] not in left_out)
    examples = (Example(row["text"], "hate" if row["label"] in hate else "not_hate") for row in rows)
    posts = list({fingerprint(normalise(example.text)): example for example in examples}.values())
    random = Random(seed)
    random.shuffle(posts)
    labels = [post.label for post in posts[:LABELS]]
    if fault == "shuffled":
        random.shuffle(labels)
    if fault == "noisy":
        labels[::5] = ["normal"] * len(labels[::5])
    return list(map(Example, (post.text for post in posts), labels)), posts[LABELS:][:MOST_OTHERS]


def refresh(labels: Sequence[Example], home: Path, full: bool) -> tuple[GateReport, dict[str, Cell]]:
    """From an empty home and an empty cache."""
    places = {"home": home, "cache_dir": home / "cache"}
    file = home / "labels.json"
    file.write_bytes(orjson.dumps([{"text": label.text, "label": label.label} for label in labels]))
    imported = measure(*HATESIFT, "labels", "import", file, **places)
    refreshed = measure(*HATESIFT, "refresh", "--json", *(["--full"] if full else []), **places)
    return GateReport.model_validate_json(refreshed.printed), {
        "seconds": round(imported.seconds + refreshed.seconds),
        "CPU seconds": round(imported.cpu_seconds + refreshed.cpu_seconds),
        "peak memory": megabytes(refreshed.peak_bytes),
    }


def scores(scorer: Scorer, examples: Sequence[Example]) -> list[Score]:
    return [score for batch in scorer.stream(examples, lambda example: example.text) for _, score in batch]


def outcomes(scorer: Scorer, examples: Sequence[Example]) -> tuple[list[bool], list[bool]]:
    return [example.is_hate for example in examples], [score.label == "hate" for score in scores(scorer, examples)]


def old_skills(scorer: Scorer, data: Path) -> dict[str, Cell]:
    hate, flagged = np.array(outcomes(scorer, read_public("hatecheck", data)))
    feed = [post for post in read_public("real_feed", data) if post.split == "test"]
    everyday = chances(scores(scorer, feed), "hate")
    cuts = dict(scorer.manifest.thresholds)
    return {
        "HateCheck": float((hate == flagged).mean()),
        "hateful": float(flagged[hate].mean()),
        "not": float(1 - flagged[~hate].mean()),
        **{f"feed {name}": float((everyday >= cuts[name]).mean()) for name in ("review", "hate", "alert")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--full", action="store_true")
    arguments = parser.parse_args()
    starter = load_scorer(Settings.load(model="starter"))
    rows: list[dict[str, Cell]] = []
    for case in arguments.cases:
        name, seed, fault, *_ = *case.split(":"), "", ""
        labels, others = draw(arguments.data, name, int(seed or 0), fault)
        with scratch() as home:
            report, costs = refresh(labels, home, arguments.full)
            checks = Table(f"{case}: {report.reason}", [check.model_dump() for check in report.checks])
            row = {"case": case, "outcome": report.outcome, **costs}
            row["F1 before"] = f1_score(*outcomes(starter, others), average="macro")
            if report.outcome == "promoted":
                scorer = load_scorer(Settings.load(home=home, cache_dir=home / "cache"))
                row |= {"F1 after": f1_score(*outcomes(scorer, others), average="macro")}
                row |= {"members": len(scorer.manifest.aspects), **old_skills(scorer, arguments.data)}
        rows.append(row)
        print(checks.text(), Table("", [row]).text(), sep="\n", end="\n\n", flush=True)
    rows.append({"case": "starter", **old_skills(starter, arguments.data)})
    print(Table("Macro F1 is on the set's other posts", rows).text())
