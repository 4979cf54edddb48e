"""A bundle's accuracy on labelled posts, measured on the path that serves it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, precision_recall_fscore_support

from hatesift_models.labels import LABELS
from hatesift_models.progress import progress
from hatesift_models.scorer import Score, Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.metrics import hate_metrics
from hatesift_offline.reports.report import Cell, Report, Table

FEED_HATE_SHARE = 0.01


class Evaluation:
    """An unscored post counts as normal, since nobody is alerted to it."""

    def __init__(self, scorer: Scorer, examples: Sequence[Example]) -> None:
        self._manifest, self._examples = scorer.manifest, examples
        self._results: list[Score] = []
        with progress(None, "Evaluating", total=len(examples), unit="post", leave=False) as bar:
            for batch in scorer.stream(examples, lambda example: example.text):
                self._results.extend(score for _, score in batch)
                bar.update(len(batch))
        self.hate = np.array([example.is_hate for example in examples])
        self.flagged = np.array([score.label == "hate" for score in self._results])
        self.scores = np.array([score.scores["hate"] if score.scores else 0 for score in self._results])
        # One "not hate" among the labels leaves only two classes that can be told apart.
        self._truth = [example.label for example in examples]
        self._predicted = [score.label.replace("unscored", "normal") for score in self._results]
        self._classes = list(LABELS)
        if "not_hate" in self._truth:
            self._classes = ["hate", "not_hate"]
            self._truth, self._predicted = (np.where(x, *self._classes).tolist() for x in (self.hate, self.flagged))

    def summary(self) -> dict[str, Any]:
        """Hate against the rest, but for `weighted_f1`, which is over the data's own classes."""
        figures = hate_metrics(self.hate, self.flagged, self.scores)
        if "auc" in figures and self.flagged.any():
            caught = FEED_HATE_SHARE * self.flagged[self.hate].mean()
            false_alarms = (1 - FEED_HATE_SHARE) * self.flagged[~self.hate].mean()
            figures["precision_at_1_percent"] = round(float(caught / (caught + false_alarms)), 4)
        return {
            "model": self._manifest.version,
            "posts": len(self._examples),
            "hateful": int(self.hate.sum()),
            "unscored": sum(score.label == "unscored" for score in self._results),
            "auc": None,
            **figures,
            "weighted_f1": round(float(f1_score(self._truth, self._predicted, average="weighted")), 4),
        }

    def breakdowns(self) -> dict[str, list[dict[str, Cell]]]:
        tables = {
            "classes": self._by_class(),
            "parts": self._by_part(),
            "functionalities": self._by("functionality"),
            "groups": self._by("group"),
            "targets": self._by_target(),
        }
        return {name: rows for name, rows in tables.items() if rows}

    def report(self, with_plots: bool) -> Report:
        summary = [{"figure": name, "value": value} for name, value in self.summary().items() if value is not None]
        tables = [Table(name.capitalize(), rows, _NOTES.get(name, "")) for name, rows in self.breakdowns().items()]
        report = Report(f"Hatesift model {self._manifest.version}")
        report.tables = [Table("Hate against the rest", summary, _NOTES["summary"]), *tables]
        if with_plots and self.hate.any():
            from hatesift_offline.reports import plots  # matplotlib takes a second to load

            curve = plots.precision_recall(self.hate, self.scores, self._manifest.thresholds.hate)
            report.plots = [plots.calibration(self.hate, self.scores), curve]
        return report

    def _by_class(self) -> list[dict[str, Cell]]:
        columns = precision_recall_fscore_support(self._truth, self._predicted, labels=self._classes, zero_division=0)
        return [_f1_row("class", name, *row) for name, *row in zip(self._classes, *columns, strict=True) if row[-1]]

    def _by_part(self) -> list[dict[str, Cell]]:
        nothing = [0.0] * (len(self._manifest.aspects) + 2)
        rows = [
            [*s.members, s.ensemble["hate"], s.stacked] if s.members and s.ensemble else nothing for s in self._results
        ]
        names = [*(f"member: {aspect}" for aspect in self._manifest.aspects), "average", "stack", "fusion"]
        parts = zip(names, [*np.array(rows).T, self.scores], strict=True)
        return [{"part": name, **hate_metrics(self.hate, scores >= 0.5, scores)} for name, scores in parts]

    def _by(self, field: str) -> list[dict[str, Cell]]:
        values, rows = np.array([getattr(example, field) or "" for example in self._examples]), []
        for value in filter(None, dict.fromkeys(values.tolist())):
            hate, flagged = self.hate[values == value], self.flagged[values == value]
            row: dict[str, Cell] = {field: value, "posts": len(hate), "accuracy": _share(hate == flagged)}
            rows.append(row | {"hate found": _share(flagged[hate]), "false alarms": _share(flagged[~hate])})
        return rows

    def _by_target(self) -> list[dict[str, Cell]]:
        known = [
            (e.targets, s.targets or [])
            for e, s in zip(self._examples, self._results, strict=True)
            if e.targets and e.is_hate and s.label == "hate"
        ]
        rows = []
        for target in self._manifest.targets:
            named, found = ([target in pair[side] for pair in known] for side in (0, 1))
            if any(named):
                *figures, _ = precision_recall_fscore_support(named, found, average="binary", zero_division=0)
                rows.append(_f1_row("target", target, *figures, sum(named)))
        return rows


_NOTES = {
    "summary": "precision_at_1_percent is the precision to expect if 1% of a feed were hate and the rest were "
    "like this data's other posts. weighted_f1 is over the classes below.",
    "parts": "Each at a threshold of 0.5.",
    "targets": "On hateful posts that were labeled hate and whose targets the data names.",
}


def _f1_row(kind: str, name: str, *figures: float) -> dict[str, Cell]:
    precision, recall, f1, posts = (round(float(figure), 4) for figure in figures)
    return {kind: name, "posts": int(posts), "precision": precision, "recall": recall, "f1": f1}


def _share(flags: np.ndarray) -> float | None:
    return round(float(flags.mean()), 4) if len(flags) else None
