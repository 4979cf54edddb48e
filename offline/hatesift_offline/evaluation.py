"""A bundle's accuracy on labelled posts, measured on the path that serves it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, precision_recall_fscore_support, roc_auc_score

from hatesift_models.arrays import Array
from hatesift_models.labels import ATTRIBUTES, LABELS
from hatesift_models.scorer import Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.metrics import ensemble_gains, hate_metrics
from hatesift_offline.questions import chances, known_answers, score_all, thresholds_of
from hatesift_offline.reports.report import Cell, Report, Table

FEED_HATE_SHARE = 0.01
ALERT_RATE = 0.005
LEAST_EVERYDAY_POSTS = round(1 / ALERT_RATE)

Rows = list[dict[str, Cell]]


class Evaluation:
    """An unscored post counts as normal, since nobody is alerted to it.

    `hate`, `flagged` and `scores` are those of the posts whose label says if they are hate.
    """

    def __init__(self, scorer: Scorer, examples: Sequence[Example], everyday: Sequence[str] = ()) -> None:
        self._manifest = scorer.manifest
        self._thresholds = thresholds_of(scorer.manifest)
        self._examples = examples
        self._results = score_all(scorer, [example.text for example in examples], "Evaluating")
        self._everyday = score_all(scorer, everyday, "Scoring everyday posts")

        rows, self.hate = known_answers(examples, "hate")
        self._settled = [examples[row] for row in rows]
        self._settled_results = [self._results[row] for row in rows]
        self.flagged = np.array([score.label == "hate" for score in self._settled_results], bool)
        self.scores = chances(self._settled_results, "hate")

    def summary(self) -> dict[str, Any]:
        """Hate against the rest, but for `weighted_f1`, which is over the data's own classes."""
        figures: dict[str, Any] = {
            "model": self._manifest.version,
            "posts": len(self._examples),
            "hateful": int(self.hate.sum()),
            "hate_unknown": len(self._examples) - len(self._settled),
            "unscored": sum(score.label == "unscored" for score in self._results),
            "auc": None,
        }
        if not self._settled:
            return figures
        figures |= hate_metrics(self.hate, self.flagged, self.scores)
        if figures["auc"] is not None and self.flagged.any():
            caught = FEED_HATE_SHARE * self.flagged[self.hate].mean()
            false_alarms = (1 - FEED_HATE_SHARE) * self.flagged[~self.hate].mean()
            figures["precision_at_1_percent"] = _rounded(caught / (caught + false_alarms))
        if self._everyday and self.hate.any():
            figures["recall_at_alert_rate"] = self._on_feed("hate")["recall"]
        _, truth, predicted = self._classes()
        return figures | {"weighted_f1": _rounded(f1_score(truth, predicted, average="weighted"))}

    def breakdowns(self) -> dict[str, Rows]:
        tables = {
            "classes": self._by_class(),
            "attributes": self._by_attribute(),
            "everyday": [self._on_feed(question) for question in self._thresholds if self._everyday],
            "languages": self._by_language(),
            "parts": self._by_part(),
            "gains": self._gains(),
            "functionalities": self._by("functionality"),
            "groups": self._by("group"),
            "targets": self._by_target(),
        }
        return {name: rows for name, rows in tables.items() if rows}

    def report(self, with_plots: bool) -> Report:
        summary = [{"figure": name, "value": value} for name, value in self.summary().items() if value is not None]
        tables = [Table(name.capitalize(), rows, _NOTES.get(name, "")) for name, rows in self.breakdowns().items()]
        first = Table("Posts", summary)
        if self._settled:
            first = Table("Hate against the rest", summary, _NOTES["summary"])
        report = Report(f"Hatesift model {self._manifest.version}", tables=[first, *tables])
        if with_plots and self.hate.any():
            from hatesift_offline.reports import plots  # It takes a second to load matplotlib.

            curve = plots.precision_recall(self.hate, self.scores, self._manifest.thresholds.hate)
            report.plots = [plots.calibration(self.hate, self.scores), curve]
        return report

    def _classes(self) -> tuple[Sequence[str], list[str], list[str]]:
        """The classes, the true ones and the model's. One "not hate" leaves only two that can be told apart."""
        truth = [example.label for example in self._settled]
        if "not_hate" not in truth:
            return LABELS, truth, [score.label.replace("unscored", "normal") for score in self._settled_results]
        classes = ("hate", "not_hate")
        return classes, np.where(self.hate, *classes).tolist(), np.where(self.flagged, *classes).tolist()

    def _by_class(self) -> Rows:
        if not self._settled:
            return []
        classes, truth, predicted = self._classes()
        columns = precision_recall_fscore_support(truth, predicted, labels=list(classes), zero_division=0)
        return [
            _f1_row("class", name, precision, recall, f1, posts)
            for name, precision, recall, f1, posts in zip(classes, *columns, strict=True)
            if posts
        ]

    def _by_attribute(self) -> Rows:
        """One that the model lacks has a row with no figures."""
        table = []
        for attribute in ATTRIBUTES:
            rows, truth = known_answers(self._examples, attribute)
            row: dict[str, Cell] = {"attribute": attribute, "posts": len(rows), "positive": int(truth.sum())}
            if attribute in self._thresholds:
                row |= _at_threshold(truth, chances(self._results, attribute)[rows], self._thresholds[attribute])
            if len(rows):
                table.append(row)
        return table

    def _on_feed(self, question: str) -> dict[str, Cell]:
        """Only a score above the cut counts, so that equal scores cannot carry the share past the rate."""
        everyday = chances(self._everyday, question)
        allowed_above = int(ALERT_RATE * len(everyday))
        cut = np.sort(everyday)[-1 - allowed_above]
        rows, truth = known_answers(self._examples, question)
        positives = chances(self._results, question)[rows[truth]]
        return {
            "score": question,
            "flagged": _share(everyday >= self._thresholds[question]),
            "threshold": float(cut),
            "recall": _share(positives > cut),
        }

    def _by_language(self) -> Rows:
        """By the data's word, or else by the model's. One language that the data does not name needs no table."""
        pairs = zip(self._examples, self._results, strict=True)
        languages = np.array([example.language or score.language or "unknown" for example, score in pairs])
        if len(set(languages) - {"unknown"}) < 2 and not any(example.language for example in self._examples):
            return []
        return [self._language_row(str(name), np.flatnonzero(languages == name)) for name in np.unique(languages)]

    def _language_row(self, language: str, posts: Array) -> dict[str, Cell]:
        examples = [self._examples[post] for post in posts]
        results = [self._results[post] for post in posts]
        rows, hate = known_answers(examples, "hate")
        scores = chances(results, "hate")[rows]
        flagged = scores >= self._thresholds["hate"]
        toxicity_rows, toxic = known_answers(examples, "toxicity")
        return {
            "language": language,
            "posts": len(posts),
            "unscored": sum(score.label == "unscored" for score in results),
            "macro_f1": _rounded(f1_score(hate, flagged, average="macro")) if _has_both(hate) else None,
            "auc": _auc(hate, scores),
            "hate found": _share(flagged[hate]),
            "false alarms": _share(flagged[~hate]),
            "toxicity auc": _auc(toxic, chances(results, "toxicity")[toxicity_rows]),
        }

    def _by_part(self) -> Rows:
        if not self._settled:
            return []
        width = len(self._manifest.aspects) + 2  # For each member, their average and the stack.
        rows = [
            [*score.members, score.ensemble["hate"], score.stacked]
            if score.members and score.ensemble
            else [hate] * width
            for score, hate in zip(self._settled_results, self.scores, strict=True)
        ]
        names = [*(f"member: {aspect}" for aspect in self._manifest.aspects), "average", "stack", "fusion"]
        parts = zip(names, [*np.array(rows).T, self.scores], strict=True)
        return [{"part": name, **hate_metrics(self.hate, scores >= 0.5, scores)} for name, scores in parts]

    def _gains(self) -> Rows:
        """The single model that the members came from is not in a bundle, so only training could compare with it."""
        gains = {}
        has_members = np.array([bool(score.members) for score in self._settled_results], bool)
        if _has_both(self.hate[has_members]):
            members = np.array([score.members for score in self._settled_results if score.members])
            gains["these"] = ensemble_gains(self.hate[has_members], members)
            gains["development"] = self._manifest.metrics.get("gains", {})
        return [{"posts": posts, **figures} for posts, figures in gains.items() if figures]

    def _by(self, field: str) -> Rows:
        values = np.array([getattr(example, field) or "" for example in self._settled])
        rows = []
        for value in filter(None, dict.fromkeys(values.tolist())):
            hate = self.hate[values == value]
            flagged = self.flagged[values == value]
            row: dict[str, Cell] = {field: value, "posts": len(hate), "accuracy": _share(hate == flagged)}
            rows.append(row | {"hate found": _share(flagged[hate]), "false alarms": _share(flagged[~hate])})
        return rows

    def _by_target(self) -> Rows:
        known = [
            (example.targets, score.targets or [])
            for example, score in zip(self._examples, self._results, strict=True)
            if example.targets and example.is_hate and score.label == "hate"
        ]
        rows = []
        for target in self._manifest.targets:
            named = [target in truth for truth, _ in known]
            found = [target in predicted for _, predicted in known]
            if any(named):
                figures = precision_recall_fscore_support(named, found, average="binary", zero_division=0)
                precision, recall, f1, _ = figures
                rows.append(_f1_row("target", target, precision, recall, f1, sum(named)))
        return rows


_NOTES = {
    "summary": "On the posts whose label says if they are hate. precision_at_1_percent is the precision to expect if "
    "1% of a feed were hate and the rest were like this data's other posts. weighted_f1 is over the classes below.",
    "attributes": "At the model's thresholds. Where a post has no rating of toxicity, its label stands in. "
    "An attribute with no threshold is one that the model lacks.",
    "everyday": "flagged is the share of everyday posts at the model's own threshold. recall is that of the labelled "
    f"posts, above the threshold that flags {ALERT_RATE:.1%} of everyday posts.",
    "parts": "Each at a threshold of 0.5. A post that the screen settled has the screen's score in every row.",
    "gains": "How much lower the log loss of the members' average is, with the p of a paired t-test. spread_auc says "
    "how well the members' disagreement points to errors. Posts that the screen settled are left out. "
    "The development posts are those of the model's training.",
    "targets": "On hateful posts that were labeled hate and whose targets the data names.",
}


def _at_threshold(truth: Array, scores: Array, threshold: float) -> dict[str, Cell]:
    flagged = scores >= threshold
    return {
        "threshold": threshold,
        "auc": _auc(truth, scores),
        "precision": _share(truth[flagged]),
        "recall": _share(flagged[truth]),
        "f1": _rounded(f1_score(truth, flagged)) if truth.any() else None,
    }


def _f1_row(kind: str, name: str, precision: float, recall: float, f1: float, posts: int) -> dict[str, Cell]:
    figures = {"precision": _rounded(precision), "recall": _rounded(recall), "f1": _rounded(f1)}
    return {kind: name, "posts": int(posts), **figures}


def _has_both(truth: Array) -> bool:
    return bool(truth.any() and not truth.all())


def _auc(truth: Array, scores: Array) -> float | None:
    return _rounded(roc_auc_score(truth, scores)) if _has_both(truth) else None


def _share(flags: Array) -> float | None:
    return _rounded(flags.mean()) if len(flags) else None


def _rounded(figure: float) -> float:
    return round(float(figure), 4)
