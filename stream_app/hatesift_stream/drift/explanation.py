"""What moved, and which posts a moderator's verdict would teach the most about."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.labels import ATTRIBUTES
from hatesift_stream.drift.detector import Finding
from hatesift_stream.drift.samples import Sample
from hatesift_stream.drift.signals import direction, shares, signals, surges
from hatesift_stream.drift.summary import Summary, attribute_table, signal_of, word_cell, words
from hatesift_stream.events.shapes import Event, Moved

ASKED = 40
_CANDIDATES = 80
_WORDS = 12
_EXAMPLES = 10
_LEAST_USES = 3  # a rarer word only shares its cell with the one that surged
_ORDERED = ("scores", "disagreement", "unscored", "attributes")  # their cells go from low to high


def explain(finding: Finding, window: Summary, about: Event, samples: Sequence[Sample]) -> tuple[Moved, list[Sample]]:
    """An alarm's `moved`, and the posts to ask about."""
    used = [words(sample.alert.text or "") for sample in samples]
    shifts = _shifts(finding, window)
    moved = Moved(
        signals=finding.confirmed,
        attributes=[name for name in ATTRIBUTES if _has_moved(attribute_table(about["model"], name), finding, window)],
        rose=[name for name, shift in shifts.items() if shift > 0],
        fell=[name for name, shift in shifts.items() if shift < 0],
        aspect=_grown_aspect(finding.reference, window, about),
        words=_new_words(finding.reference, window, used),
    )
    if not samples:
        return moved, []

    sketches = np.array([sample.sketch for sample in samples])
    drifted = _ranks(_likeness_to_new_posts(finding.reference, window, sketches))
    drifted += [not each.isdisjoint(moved.words) for each in used]
    if moved.attributes:
        # Not by rank, since the few near misses must stand out from the many posts that are next to 0.
        chances = np.array([_highest(sample, moved.attributes) for sample in samples])
        drifted += chances / (chances.max() or 1)
    uncertain = _ranks([sample.alert.chance for sample in samples])  # all are below the threshold

    candidates = np.argsort(-(drifted + uncertain / 4), kind="stable")[:_CANDIDATES]
    asked = [samples[candidates[n]] for n in _far_apart(sketches[candidates])]
    moved.ids = [str(sample.alert.id) for sample in asked[:_EXAMPLES]]
    return moved, asked


def _new_words(reference: Summary, window: Summary, used: list[set[str]]) -> list[str]:
    """A summary has only the words' cells. So the words themselves come from those that the samples used."""
    rises = surges(reference["words"], window["words"])
    uses = Counter(word for each in used for word in sorted(each) if rises[word_cell(word)])
    return [word for word, count in uses.most_common(_WORDS) if count >= _LEAST_USES]


def _shifts(finding: Finding, window: Summary) -> dict[str, float]:
    """By how many cells the mean post has moved up, for each signal or attribute that is over its limit."""
    shifts = {}
    for table, counts in window.items():
        signal = signal_of(table)
        if signal in _ORDERED and _has_moved(table, finding, window):
            growth = shares(counts) - shares(finding.reference[table])
            name = table.rpartition(":")[2] if signal == "attributes" else signal
            shifts[name] = float(growth @ np.arange(len(growth)))
    return shifts


def _grown_aspect(reference: Summary, window: Summary, about: Event) -> str | None:
    table = f"aspects:{about['model']}"
    if table not in reference or table not in window:
        return None
    growth = shares(window[table]) - shares(reference[table])
    aspect: str = about["aspects"][np.argmax(growth)]
    return aspect.removeprefix("all but ")


def _likeness_to_new_posts(reference: Summary, window: Summary, sketches: Array) -> Array:
    likeness = np.zeros(len(sketches))
    for name, table in window.items():
        if signal_of(name) == "vectors" and name in reference:
            likeness += sketches @ direction(reference[name], table)
    return likeness


def _has_moved(table: str, finding: Finding, window: Summary) -> bool:
    return table in window and max(signals(finding.reference, {table: window[table]}).values()) >= 1


def _highest(sample: Sample, attributes: list[str]) -> float:
    """A sample may be from an earlier model, which had other attributes or none."""
    values = sample.alert.attributes or {}
    return max(values.get(name, 0) for name in attributes)


def _ranks(values: Array | list[float]) -> Array:
    order = np.argsort(values, kind="stable")
    return np.argsort(order) / len(order)


def _far_apart(points: Array) -> list[int]:
    """The first point, then each time the one farthest from all that were chosen. Copies are left out."""
    chosen = [0]
    distances = np.full(len(points), np.inf)
    while len(chosen) < ASKED:
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        if not distances.any():
            break
        chosen.append(int(distances.argmax()))
    return sorted(chosen)
