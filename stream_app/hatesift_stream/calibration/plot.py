"""Precision, recall and volume by threshold, as an SVG picture."""

from collections.abc import Sequence
from typing import NamedTuple

from hatesift_stream.calibration.curve import Curve, Interval

_WIDTH = 760
_HEIGHT = 460
_LEFT = 60
_RIGHT = _WIDTH - 30
_TOP = 70
_BOTTOM = _HEIGHT - 55
_STEPS = 200


class _Line(NamedTuple):
    title: str
    colour: str  # from Okabe and Ito's set, which colour-blind people can tell apart
    values: list[float | None]
    intervals: list[Interval]


def draw(curve: Curve, chosen: float) -> str:
    thresholds = [step / _STEPS for step in range(1, _STEPS)]
    points = [curve.at(threshold) for threshold in thresholds]
    lines = [
        _Line(
            "Precision", "#0072b2", [each.precision for each in points], [each.precision_interval for each in points]
        ),
        _Line("Recall", "#d55e00", [each.recall for each in points], [each.recall_interval for each in points]),
        _Line("Share that reaches moderators", "#009e73", [each.share for each in points], []),
    ]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(_LEFT, 22, f"From {curve.judged:,} judged posts. The bands are 95% intervals.", "start"),
        *_axes(),
    ]
    for number, line in enumerate(lines):
        parts += _curve(line, thresholds)
        parts += _legend(line, _LEFT + 110 * number)
    parts += _marker(chosen)
    return "\n".join([*parts, "</svg>\n"])


def _axes() -> list[str]:
    parts = [_text((_LEFT + _RIGHT) / 2, _HEIGHT - 12, "Threshold on the score of hate", "middle")]
    for tenth in range(11):
        x = _x(tenth / 10)
        y = _y(tenth / 10)
        parts.append(f'<path d="M{_LEFT},{y} H{_RIGHT} M{x},{_TOP} V{_BOTTOM}" stroke="#e4e4e4"/>')
        parts.append(_text(_LEFT - 8, y + 4, f"{tenth * 10}%", "end"))
        parts.append(_text(x, _BOTTOM + 20, f"{tenth / 10:g}", "middle"))
    return parts


def _curve(line: _Line, thresholds: Sequence[float]) -> list[str]:
    """Where a value is unknown, the line has a gap, and the band goes on."""
    steps = []
    pen = "M"
    for threshold, value in zip(thresholds, line.values, strict=True):
        if value is not None:
            steps.append(f"{pen}{_x(threshold)},{_y(value)}")
        pen = "M" if value is None else "L"
    bounded = [pair for pair in zip(thresholds, line.intervals, strict=False) if pair[1] != (0, 1)]
    lower = [f"{_x(threshold)},{_y(low)}" for threshold, (low, _) in bounded]
    upper = [f"{_x(threshold)},{_y(high)}" for threshold, (_, high) in reversed(bounded)]
    return [
        f'<polygon points="{" ".join(lower + upper)}" fill="{line.colour}" opacity="0.15"/>',
        f'<path d="{" ".join(steps)}" fill="none" stroke="{line.colour}" stroke-width="2"/>',
    ]


def _legend(line: _Line, x: float) -> list[str]:
    return [f'<path d="M{x},40 h20" stroke="{line.colour}" stroke-width="3"/>', _text(x + 26, 44, line.title, "start")]


def _marker(threshold: float) -> list[str]:
    x = _x(threshold)
    return [
        f'<path d="M{x},{_TOP} V{_BOTTOM}" stroke="#222" stroke-dasharray="4 4"/>',
        _text(x, _TOP - 6, f"review_threshold = {threshold:g}", "start" if threshold < 0.5 else "end"),
    ]


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def _x(threshold: float) -> float:
    return round(_LEFT + threshold * (_RIGHT - _LEFT), 1)


def _y(share: float) -> float:
    return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)
