"""Judges one window after another. It knows neither Redis nor Kafka."""

from dataclasses import dataclass, field
from typing import NamedTuple

from hatesift_stream.drift.signals import signals
from hatesift_stream.drift.summary import Summary, merge, signal_of, size

_REFERENCE_POSTS = 10_000  # the reference grows to this size and then stands still, so that a slow change adds up


class Finding(NamedTuple):
    signals: dict[str, float]
    confirmed: list[str]  # over the limit in this window and the one before: an alarm, if there are any
    reference: Summary  # what the window was compared with


@dataclass
class Detector:
    windows: int = 0
    suspects: list[str] = field(default_factory=list)
    reference: Summary = field(default_factory=dict)

    def judge(self, window: Summary) -> Finding:
        """After an alarm the changed feed is the reference, so a lasting change raises only one."""
        measured = signals(self.reference, window)
        over = [name for name, value in measured.items() if value >= 1]
        confirmed = [name for name in over if name in self.suspects]
        finding = Finding(signals=measured, confirmed=confirmed, reference=self.reference)
        self.windows += 1
        self.suspects = [] if finding.confirmed else over
        if finding.confirmed:
            self.reference = window
        elif not over:
            self._learn(window)
        return finding

    def _learn(self, window: Summary) -> None:
        """A signal's table for a new model takes the place of the old model's."""
        present = {signal_of(name) for name in window}
        kept = {
            name: table for name, table in self.reference.items() if name in window or signal_of(name) not in present
        }
        growing = {
            name: table
            for name, table in window.items()
            # Moderators' tables overlap from one window to the next, so the first one stays as it is.
            if name not in kept or (size(kept[name]) < _REFERENCE_POSTS and not name.startswith("moderators"))
        }
        self.reference = merge([kept, growing])
