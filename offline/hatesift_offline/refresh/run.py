"""`hatesift refresh`: labels in, and a gate report out. A candidate that passes is published and promoted."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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

    def run(self, examples: Iterable[Example], **cause: object) -> GateReport:
        """`cause` are further fields of the report."""
        with _private(self.scratch):
            promoted = self.registry.promoted()
            parent = self.registry.find(self.model or promoted)
            labels = Labels.of(examples, parent)

            def report(**fields: object) -> GateReport:
                known = {"parent": parent.manifest.version, "labels": len(labels.examples)}
                self.registry.add_report(made := GateReport.model_validate(known | cause | fields))
                return made

            if shortfall := labels.shortfall():
                return report(outcome="waiting for labels", reason=shortfall)
            candidate, checks = self._gated(parent, labels)
            reason = explain(checks)
            findings = {"checks": checks, "unchecked": [] if parent.has("examples") else OLD_SKILLS}
            if not all(check.passed for check in checks):
                return report(outcome="rejected", reason=reason, **findings)

            self.registry.publish(candidate)
            findings["candidate"] = version = candidate.manifest.version
            # Reported first, so that no crash leaves a promotion without its checks.
            passed = report(outcome="awaiting approval", reason=reason, **findings)
            if self.needs_approval:
                return passed
            if promoted not in (None, parent.manifest.version):
                outcome, reason = passed.outcome, f"{reason} It was not compared with the promoted {promoted}."
            else:
                try:
                    self.registry.promote(version, promoted)
                    outcome = "promoted"
                except Conflict:
                    outcome, reason = passed.outcome, f"{reason} Another version was promoted meanwhile."
            return report(when=passed.when, outcome=outcome, reason=reason, **findings)

    def _gated(self, parent: Bundle, labels: Labels) -> tuple[Bundle, list[Check]]:
        import torch  # waiting for labels is spared the seconds that these two take

        from hatesift_offline.refresh.candidate import regenerate

        log.info(
            "Refreshing %s with %d labels, %d of them new",
            parent.manifest.version,
            len(labels.examples),
            labels.is_new.sum(),
        )
        if self.threads:
            torch.set_num_threads(self.threads)
        current = self._scorer(parent, self.cache_dir)
        bundle, *scores = regenerate(
            parent, labels, labels.as_served(parent, current), self.full, resolve_device(self.device), self.scratch
        )
        checks = check_new_labels(labels.hate[labels.is_new], *scores, parent.manifest.thresholds.hate)
        if all(check.passed for check in checks):
            # On the served path, which also proves that workers can load the candidate.
            gate, scorers = Carried.of(parent).gate, (current, self._scorer(bundle, self.scratch))
            served = (
                [score.label for batch in s.stream(gate, lambda e: e.text) for _, score in batch] for s in scorers
            )
            checks += check_old_skills(gate, *served) if gate else []
        return bundle, checks

    def _scorer(self, bundle: Bundle, cache_dir: Path) -> Scorer:
        return Scorer(bundle, load_engine(bundle, self.device, self.threads, cache_dir))


@contextmanager
def _private(folder: Path) -> Iterator[None]:
    """It will hold encodings of users' posts, and may still hold those of a run that was killed."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700, parents=True)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
