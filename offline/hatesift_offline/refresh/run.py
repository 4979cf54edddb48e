"""`hatesift refresh`: labels in, and a gate report out. A candidate that passes is published and promoted."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from hatesift_models.bundle import Bundle
from hatesift_models.gate_report import Check, GateReport
from hatesift_models.network.engine import Device, load_engine, resolve_device
from hatesift_models.registry import Conflict, Registry
from hatesift_models.scorer import Scorer
from hatesift_offline.data.carried import Carried
from hatesift_offline.data.examples import Example
from hatesift_offline.refresh.gate import OLD_SKILLS, check_new_labels, check_old_skills, explain
from hatesift_offline.refresh.labels import Labels

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Refresh:
    """The caller sees to it that one runs at a time."""

    registry: Registry
    scratch: Path  # emptied before and after
    cache_dir: Path
    model: str | None = None
    full: bool = False
    needs_approval: bool = False
    device: Device = "auto"
    threads: int | None = None

    def run(self, examples: Iterable[Example], labels_digest: str = "", alarm: datetime | None = None) -> GateReport:
        """The last two arguments only go into the report."""
        with _private(self.scratch):
            promoted = self.registry.promoted()
            parent = self.registry.find(self.model or promoted)
            labels = Labels.of(stored := list(examples), parent)
            known = {
                "labels": len(labels.examples),
                "labels_stored": len(stored),
                "labels_digest": labels_digest,
                "alarm": alarm,
            }

            def report(**findings: object) -> GateReport:
                made = GateReport.model_validate({"parent": parent.manifest.version} | known | findings)
                self.registry.add_report(made)
                return made

            if shortfall := labels.shortfall():
                return report(outcome="waiting for labels", reason=shortfall)
            candidate, checks = self._gated(parent, labels)
            findings = {
                "reason": explain(checks),
                "checks": checks,
                "unchecked": [] if parent.has("examples") else OLD_SKILLS,
            }
            if not all(check.passed for check in checks):
                return report(outcome="rejected", **findings)

            self.registry.publish(candidate)
            # Reported first, so that no crash leaves a promotion without its checks.
            passed = report(outcome="awaiting approval", candidate=candidate.manifest.version, **findings)
            if self.needs_approval:
                return passed
            obstacle = self._promote(candidate, parent, promoted)
            change = {"reason": f"{passed.reason} {obstacle}"} if obstacle else {"outcome": "promoted"}
            return report(**dict(passed) | change)

    def _promote(self, candidate: Bundle, parent: Bundle, promoted: str | None) -> str | None:
        """Gives what stood in the way, if anything did."""
        if promoted not in (None, parent.manifest.version):
            return f"It was not compared with the promoted {promoted}."
        try:
            self.registry.promote(candidate.manifest.version, promoted)
        except Conflict:
            return "Another version was promoted meanwhile."
        return None

    def _gated(self, parent: Bundle, labels: Labels) -> tuple[Bundle, list[Check]]:
        import torch  # waiting for labels is spared the seconds that these two take

        from hatesift_offline.refresh.candidate import regenerate

        log.info("Refreshing %s with %d new labels", parent.manifest.version, labels.is_new.sum())
        if self.threads:
            torch.set_num_threads(self.threads)
        current = self._scorer(parent, self.cache_dir)
        posts, device = labels.as_served(current), resolve_device(self.device)
        bundle, before, after = regenerate(parent, labels, posts, self.full, device, self.scratch)
        checks = check_new_labels(labels.hate[labels.is_new], before, after, parent.manifest.thresholds.hate)
        if all(check.passed for check in checks):
            log.info("Checking the candidate as it would be served")
            candidate = self._scorer(bundle, self.scratch)  # which also proves that workers can load it
            if gate := Carried.of(parent).gate:
                checks += check_old_skills(gate, _served(current, gate), _served(candidate, gate))
        return bundle, checks

    def _scorer(self, bundle: Bundle, cache_dir: Path) -> Scorer:
        return Scorer(bundle, load_engine(bundle, self.device, self.threads, cache_dir))


def _served(scorer: Scorer, examples: Iterable[Example]) -> list[str]:
    return [score.label for batch in scorer.stream(examples, lambda example: example.text) for _, score in batch]


@contextmanager
def _private(folder: Path) -> Iterator[None]:
    """It will hold encodings of users' posts, and may still hold those of a run that was killed."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700, parents=True)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
