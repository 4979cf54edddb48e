"""How much doubt the screen may have about a post that it settles, so that it loses next to no abuse."""

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.forecast import ALERTING, EVEN, Forecast, own_thresholds, score_names, score_table
from hatesift_offline.training.screen.teacher import Taught

_MOST_DOUBT = 0.2  # however little the development posts would lose


class Losses:
    """What the screen would lose of some abusive posts, counting only those that the full model finds."""

    def __init__(self, forecast: Forecast, abuse: Taught, lost_share: float) -> None:
        manifest = forecast.manifest
        names = score_names(manifest)
        thresholds = own_thresholds(manifest)
        offensive = names.index("offensive")
        self._known = manifest.languages
        self._languages = abuse.languages
        self._lost_share = lost_share

        alerts = [abuse.scores[:, names.index(name)] >= value for name, value in thresholds if name in ALERTING]
        self._is_alert = np.any(alerts, 0)
        self._is_offensive = ~self._is_alert & (abuse.scores[:, offensive] >= EVEN)
        # An offensive post that the screen settles as offensive is not lost.
        is_safe = self._is_offensive & (score_table(forecast.opinions)[:, offensive] >= EVEN)
        self._doubts = np.where(is_safe, _MOST_DOUBT, forecast.doubts(thresholds))

    def tolerances(self) -> Array:
        """For each of the bundle's languages. One with too little abuse to tell by gets none, and so no screen.

        Several such languages cannot be judged together, since the screen then fails in the weakest of them.
        """
        return np.array([self.tolerance(language) if self._has_enough(language) else 0.0 for language in self._known])

    def tolerance(self, language: str) -> float:
        """The largest under which no more than the share is lost, both of alerts and of offensive posts."""
        among = self._languages == language
        kinds = [self._doubts[among & kind] for kind in (self._is_alert, self._is_offensive)]
        lowest = [np.quantile(kind, self._lost_share, method="lower") for kind in kinds if len(kind)]
        return float(min([*lowest, _MOST_DOUBT]))

    def _has_enough(self, language: str) -> bool:
        found = (self._languages == language) & (self._is_alert | self._is_offensive)
        return bool(found.sum() * self._lost_share >= 1)
