"""Charts as geometry in a box of 100 by 100. The template draws them, and the style sheet colours them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Series(NamedTuple):
    name: str
    colour: str
    values: Sequence[float | None]  # None is a gap


@dataclass(frozen=True)
class Chart:
    title: str
    slots: Sequence[str]
    series: Sequence[Series]
    show: Callable[[float], str] = "{:,.10g}".format
    bars: bool = False
    least_top: float = 1
    limit: float | None = None

    @property
    def width(self) -> float:
        return 100 / len(self.slots)

    @property
    def top(self) -> float:
        """A round number whose half is round too."""
        height = sum if self.bars else max
        columns = zip(*(series.values for series in self.series), strict=True)
        highest = max([self.least_top, *(height([value or 0 for value in column]) for column in columns)])
        unit = 10.0 ** math.floor(math.log10(highest))
        return next(unit * step for step in (1, 2, 4, 6, 8, 10) if unit * step >= highest * 0.9999)

    @property
    def axis(self) -> list[str]:
        """Up to five of the slots' names, evenly spread."""
        last = len(self.slots) - 1
        steps = min(4, last) or 1
        return [self.slots[n] for n in dict.fromkeys(round(step * last / steps) for step in range(steps + 1))]

    def y(self, value: float) -> float:
        return 100 - 100 * value / self.top

    def paths(self) -> Iterator[tuple[str, str]]:
        """Each series' colour and SVG path. A point with no neighbour is a line of no length, which shows as a dot."""
        scale = 100 / self.top
        floors = [100.0] * len(self.slots)
        for series in self.series:
            steps = []
            for n, value in enumerate(series.values):
                if value is None:
                    continue
                x = (n + 0.5) * self.width
                rise = value * scale
                if self.bars:
                    side = 0.8 * self.width
                    steps.append(f"M{x - side / 2:.2f} {floors[n]:.2f}v{-rise:.2f}h{side:.2f}v{rise:.2f}z")
                    floors[n] -= rise
                else:
                    is_first = n == 0 or series.values[n - 1] is None
                    steps.append(f"M{x:.2f} {100 - rise:.2f}h0" if is_first else f"L{x:.2f} {100 - rise:.2f}")
            yield series.colour, "".join(steps)

    def describe(self, slot: int) -> str:
        values = ((series.name, series.values[slot]) for series in self.series)
        parts = [f"{name} {self.show(value)}" for name, value in values if value is not None]
        return f"{self.slots[slot]}: {', '.join(parts) or 'nothing'}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
