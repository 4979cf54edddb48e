"""The methods' F1 over the folds, with the aspect paper's paired test."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import ttest_rel
from sklearn.metrics import f1_score

from hatesift_models.arrays import Array
from hatesift_offline.reports.report import Cell, Spread, Table

Results = Mapping[str, Sequence[Array]]  # for each method, the `f1_scores` of each fold


def f1_scores(truth: Array, predicted: Array, classes: list[str]) -> Array:
    """That of each class, and then the weighted one."""
    each = f1_score(truth, predicted, labels=classes, average=None, zero_division=0)
    weighted = f1_score(truth, predicted, labels=classes, average="weighted", zero_division=0)
    return np.append(each, weighted)


def f1_rows(results: Results, classes: list[str]) -> list[dict[str, Cell]]:
    by_method = {method: _columns(folds, classes) for method, folds in results.items()}
    best = max((columns["weighted"] for columns in by_method.values()), key=np.mean)
    rows: list[dict[str, Cell]] = []
    for method, columns in by_method.items():
        spreads = {name: _spread(column) for name, column in columns.items()}
        rows.append({"method": method, **spreads, "p": _paired_p(columns["weighted"], best)})
    return rows


def gains_table(results: Results, classes: list[str]) -> Table:
    """Each method against the first, which is the baseline."""
    baseline, *others = results
    before = _columns(results[baseline], classes)
    rows: list[dict[str, Cell]] = []
    for method in others:
        for name, after in _columns(results[method], classes).items():
            gains = after - before[name]
            won = f"{(gains > 0).sum()} of {len(gains)}"
            p = _paired_p(after, before[name])
            rows.append({"method": method, "F1": name, "gain": _spread(gains), "folds won": won, "p": p})
    note = "p is a paired t-test over the folds. A gain with a p above 0.05 may well be chance."
    return Table(f"Gain over {baseline}", rows, note)


def _columns(folds: Sequence[Array], classes: list[str]) -> dict[str, Array]:
    """For each kind of F1, its value in each fold."""
    return dict(zip([*classes, "weighted"], np.transpose(folds), strict=True))


def _spread(values: Array) -> Spread:
    return Spread(float(values.mean()), float(values.std(ddof=1)))


def _paired_p(ours: Array, theirs: Array) -> float | None:
    """None where the gain is the same in every fold, since the test divides by its deviation."""
    gains = ours - theirs
    return None if np.allclose(gains, gains[0]) else float(ttest_rel(ours, theirs).pvalue)
