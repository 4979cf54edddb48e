"""The figures of the starter's model card, on the served path: python benchmarks/accuracy.py DATA_FOLDER

These are test sets. Run this on a finished model, never to choose one.
"""

import argparse
from pathlib import Path

from hatesift_models.scorer import Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.data.sets.catalogue import read_public
from hatesift_offline.evaluation import Evaluation
from hatesift_offline.reports.report import Table
from hatesift_stream.alerts.policy import AlertPolicy
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

LABELLED = ("davidson2017", "dynahate", "hatexplain", "hatemoji_build")


def everyday_traffic(scorer: Scorer, examples: list[Example]) -> Table:
    scores = [score for batch in scorer.stream(examples, lambda example: example.text) for _, score in batch]
    reasons = [AlertPolicy().reason(score, event_id="0") for score in scores]
    counts = {
        **{label: sum(score.label == label for score in scores) for label in ("hate", "offensive", "unscored")},
        "alerts.hate": reasons.count("confident"),
        "alerts.review": reasons.count("uncertain") + reasons.count("disagreement"),
    }
    return Table(f"Shares of {len(scores):,} everyday tweets", [{name: n / len(scores) for name, n in counts.items()}])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, scorer = parser.parse_args().data, load_scorer(Settings.load())
    names = ("hatecheck", *LABELLED, "tweeteval_emoji")
    tests = {name: [example for example in read_public(name, data) if example.split == "test"] for name in names}
    everyday = tests.pop("tweeteval_emoji")
    tests["the four together"] = [example for name in LABELLED for example in tests[name]]
    for name, examples in tests.items():
        print(f"\n===== {name}\n{Evaluation(scorer, examples).report(with_plots=False).text()}", flush=True)
    print(f"\n{everyday_traffic(scorer, everyday).text()}")


if __name__ == "__main__":
    main()
