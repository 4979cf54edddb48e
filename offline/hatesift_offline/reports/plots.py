"""The reports' plots."""

import base64
import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from hatesift_models.arrays import Array
from hatesift_offline.metrics import reliability
from hatesift_offline.reports.report import Plot

_UNIT = (0, 1.02)


def calibration(hate: Array, scores: Array) -> Plot:
    axes = _axes(xlabel="Mean score, by tenth of the scale", ylabel="Share that is hate", xlim=_UNIT, ylim=_UNIT)
    means, shares, _ = zip(*reliability(hate, scores), strict=True)
    axes.plot((0, 1), (0, 1), ":", color="grey", label="perfect")
    axes.plot(means, shares, "o-", label="this model")
    return _finish("Calibration", axes)


def precision_recall(hate: Array, scores: Array, threshold: float) -> Plot:
    axes = _axes(xlabel="Recall", ylabel="Precision", xlim=_UNIT, ylim=_UNIT)
    precision, recall, cuts = precision_recall_curve(hate, scores)
    chosen = cuts.searchsorted(threshold)
    axes.plot(recall, precision, label="every threshold")
    axes.plot(recall[chosen], precision[chosen], "o", label=f"labeled hate, from {threshold}")
    axes.axhline(hate.mean(), linestyle=":", color="grey", label="chance")
    return _finish("Precision and recall", axes)


def aspect_map(title: str, points: Array, aspects: dict[str, Array]) -> Plot:
    axes = _axes(xticks=[], yticks=[])
    for name, inside in aspects.items():
        axes.scatter(points[inside, 0], points[inside, 1], s=5, alpha=0.6, linewidths=0, label=name.replace("$", r"\$"))
    return _finish(title, axes, markerscale=3)


def _axes(**properties: object) -> Axes:
    return Figure((5.5, 4.5), dpi=130, layout="constrained").add_subplot(**properties)


def _finish(title: str, axes: Axes, markerscale: float = 1) -> Plot:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False, markerscale=markerscale)
    image = io.BytesIO()
    axes.figure.savefig(image, format="png")  # type: ignore[union-attr]
    return Plot(title, base64.b64encode(image.getvalue()).decode())
