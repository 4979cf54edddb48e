"""Following the policy file while it is edited."""

import logging
from collections.abc import Callable
from pathlib import Path

from hatesift_models.bundle import Manifest
from hatesift_models.errors import HatesiftError
from hatesift_models.forecast import Threshold
from hatesift_stream import metrics
from hatesift_stream.policy.decide import LOWEST_FLOOR, AlertPolicy
from hatesift_stream.policy.matching import Matcher
from hatesift_stream.settings.policy import PolicySettings

log = logging.getLogger(__name__)


class LivePolicy:
    """`policy` always has the last good rules. A file that is broken from the start raises `HatesiftError`.

    `serving` gives the manifest of the model that scores at the moment. `heed` is told where decisions turn.
    """

    def __init__(
        self, settings: PolicySettings, serving: Callable[[], Manifest], heed: Callable[[list[Threshold]], object]
    ) -> None:
        self._heed = heed
        self._budget_thresholds = [("hate", LOWEST_FLOOR)] if settings.review_budget else []
        self._serving = serving
        self._checked_model = ""
        self._path = settings.policy
        self._last_seen = _state(self._path)
        self._last_read = self._last_seen
        self.policy = AlertPolicy.of(settings)
        self._announce()

    def reload(self) -> None:
        self._follow_file()
        if self._serving().version != self._checked_model:
            self._warn_of_lacking_scores()

    def _follow_file(self) -> None:
        """Reads a change once the file has stayed the same from one call to the next, so not while it is written."""
        state = _state(self._path)
        has_settled = state == self._last_seen
        self._last_seen = state
        if self._path is None or state == self._last_read or not has_settled:
            return
        self._last_read = state
        try:
            self.policy.rules = Matcher.read(self._path)
        except HatesiftError as error:
            metrics.POLICY_REFUSED.set(1)
            log.error("%s The last good policy stays in force.", error)
        else:
            self._announce()
            log.info("The changed policy %s is now in force.", self._path)

    def _announce(self) -> None:
        self._heed([*self.policy.rule_thresholds, *self._budget_thresholds])
        metrics.POLICY_REFUSED.set(0)
        for rule in self.policy.rules.rules if self.policy.rules else ():
            metrics.RULES.labels(rule.name)  # a rule that has decided nothing shows as 0
        self._warn_of_lacking_scores()

    def _warn_of_lacking_scores(self) -> None:
        manifest = self._serving()
        self._checked_model = manifest.version
        if self.policy.rules:
            for warning in self.policy.rules.lacking_scores(manifest):
                log.warning("%s", warning)


def _state(path: Path | None) -> tuple[int, ...] | None:
    """It follows links, by which Kubernetes swaps a ConfigMap."""
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
