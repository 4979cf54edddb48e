"""The screen: a small network that settles the plain cases, so that the full model need not read them."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array, Network
from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.forecast import ALERTING, Forecast, Threshold, own_thresholds
from hatesift_models.network.engine import Engine
from hatesift_models.opinions import Opinions
from hatesift_models.text.windows import Window

AUDITED_SHARE = 0.02  # of the posts that the screen could settle, the full model reads these all the same


class Screening(NamedTuple):
    """A row for each window."""

    opinions: Opinions
    vectors: Array  # estimates of the trunk's, so that drift sees every post
    is_plain: Array
    is_low: Array  # below every threshold


@dataclass(frozen=True)
class Screen:
    network: Network
    manifest: Manifest
    tolerances: dict[str, float]  # by language, the doubt below which a window is plain
    thresholds: frozenset[Threshold]
    on_audit: Callable[[bool], object]  # It is told whether the full model agreed.

    @classmethod
    def of(cls, bundle: Bundle, engine: Engine, on_audit: Callable[[bool], object]) -> "Screen | None":
        """None if the bundle has no screen, or the engine no use for one."""
        if engine.screen is None:
            return None
        manifest = bundle.manifest
        tolerances = dict(zip(manifest.languages, bundle.arrays("screen")["tolerances"].tolist(), strict=True))
        return cls(engine.screen, manifest, tolerances, own_thresholds(manifest), on_audit)

    def heeding(self, thresholds: Iterable[Threshold]) -> "Screen":
        """One that also passes on whatever may lie on either side of these."""
        return replace(self, thresholds=self.thresholds.union(thresholds))

    def would_alert(self, scores: dict[str, float]) -> bool:
        """Whether moderators would hear of a post with these scores, which the screen must then not settle."""
        return any(name in ALERTING and name in scores and scores[name] >= value for name, value in self.thresholds)

    def __call__(self, windows: Sequence[Window], languages: Sequence[str]) -> Screening:
        logits, vectors = self.network([window.ids for window in windows])
        forecast = Forecast.of(logits, self.manifest)
        tolerances = np.array([self.tolerances[language] for language in languages])
        is_plain = forecast.doubts(self.thresholds) < tolerances
        return Screening(forecast.opinions, vectors, is_plain, forecast.is_below(self.thresholds))


def is_audited(text: str) -> bool:
    """The draw goes by the text, so that a post that is read again gets the same scores."""
    return zlib.crc32(text.encode()) < AUDITED_SHARE * 2**32
