"""`hatesift refresh`: labels in, and a gate report out. A candidate that passes is published and promoted."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from hatesift_models.bundle import Bundle
from hatesift_models.gate_report import Check, GateReport
from hatesift_models.network.engine import Device, load_engine, resolve_device
from hatesift_models.registry import Conflict, Registry
from hatesift_models.scorer import Scorer
from hatesift_offline.data.carried import EVERYDAY, Carried
from hatesift_offline.data.examples import Example, fingerprint
from hatesift_offline.questions import score_all, thresholds_of
from hatesift_offline.refresh.gate import Gate, all_pass, check_new_labels, explain
from hatesift_offline.refresh.labels import Labels
from hatesift_offline.refresh.old_examples import old_examples
from hatesift_offline.refresh.trial import Sheet, Trial

_NO_OLD_EXAMPLES = "There are no old examples to show what it has forgotten, so a person must approve it."
_MORE_ALARMS = "Those posts have no labels, and may hold hate that the current model misses, so a person must decide."

log = logging.getLogger(__name__)


class Findings(NamedTuple):
    candidate: Bundle | None  # None if it is rejected.
    checks: list[Check]
    remarks: Sequence[str] = ()
    needs_person: bool = False
    unchecked: Sequence[str] = ()


@dataclass(frozen=True)
class Refresh:
    """The caller sees to it that one runs at a time."""

    registry: Registry
    scratch: Path  # It is emptied before and after.
    cache_dir: Path
    model: str | None = None
    full: bool = False
    needs_approval: bool = False
    device: Device = "auto"
    threads: int | None = None
    recent_posts: Callable[[], Sequence[str]] = tuple  # Fetches a fair sample of the feed, if that is needed.

    def run(self, examples: Iterable[Example], labels_digest: str = "", alarm: datetime | None = None) -> GateReport:
        """The last two arguments only go into the report."""
        with _private(self.scratch):
            promoted = self.registry.promoted()
            parent = self.registry.find(self.model or promoted)
            old = old_examples(self.registry, parent)
            stored = list(examples)
            labels = Labels.of(stored, parent, old)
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

            shortfall = labels.shortfall()
            if shortfall:
                return report(outcome="waiting for labels", reason=shortfall)
            found = self._gated(parent, old, labels)
            reason = " ".join([explain(found.checks), *found.remarks])
            findings = {"reason": reason, "checks": found.checks, "unchecked": found.unchecked}
            candidate = found.candidate
            if candidate is None:
                return report(outcome="rejected", **findings)

            self.registry.publish(candidate)
            # Reported first, so that no crash leaves a promotion without its checks.
            passed = report(outcome="awaiting approval", candidate=candidate.manifest.version, **findings)
            if self.needs_approval or found.needs_person:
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

    def _gated(self, parent: Bundle, old: Carried, labels: Labels) -> Findings:
        import torch  # These imports take seconds, which a refresh that only waits for labels is spared.

        from hatesift_offline.refresh.candidate import regenerate
        from hatesift_offline.refresh.screen import with_screen

        log.info("Refreshing %s with %d new labels", parent.manifest.version, labels.is_new.sum())
        if labels.unlearnable:
            log.warning("Ratings of %s are left out: the model has no such score.", ", ".join(labels.unlearnable))
        if self.threads:
            torch.set_num_threads(self.threads)
        current = self._scorer(parent, self.cache_dir)
        posts = labels.as_served(current)
        candidate = regenerate(parent, old, labels, posts, self.full, resolve_device(self.device), self.scratch)
        thresholds = thresholds_of(parent.manifest)
        checks = check_new_labels(candidate.trial, labels.questions, thresholds)
        if not all_pass(checks):
            return Findings(None, checks)

        log.info("Checking the candidate")
        scorers = [current, self._scorer(candidate.bundle, self.scratch)]  # This also proves that workers can load it.
        kept = _unseen(old.gate, labels, parent)
        feed = _unseen([Example(text, "unknown") for text in self.recent_posts()], labels, parent)
        gate = Gate(thresholds, labels.questions, candidate.trial, _trial(kept, scorers), _trial(feed, scorers))
        lowering = gate.correction()
        checks = gate.checks(lowering)
        unchecked = _unchecked(old, feed)
        if not all_pass(checks) and not gate.fails_only_on_the_feed():
            return Findings(None, checks, unchecked=unchecked)

        doubts = [] if all_pass(checks) else [_MORE_ALARMS]
        if not old.gate:
            doubts.append(_NO_OLD_EXAMPLES)
        mends = [f"Its bias was first lowered by {lowering}, to hold down its false alarms."] if lowering else []
        passed = candidate.lowered(lowering) if lowering else candidate.bundle
        # The teacher has the higher bias, which only makes the screen pass on more.
        screened = with_screen(passed, scorers[1], parent, posts, old, self.scratch)
        return Findings(screened, checks, [*mends, *doubts], bool(doubts), unchecked)

    def _scorer(self, bundle: Bundle, cache_dir: Path) -> Scorer:
        return Scorer(bundle, load_engine(bundle, self.device, self.threads, cache_dir))


def _trial(examples: Sequence[Example], scorers: Sequence[Scorer]) -> Trial:
    texts = [example.text for example in examples]
    sheets = (Sheet.of_scores(score_all(scorer, texts, "Checking"), scorer.manifest) for scorer in scorers)
    return Trial(examples, *sheets)


def _unseen(examples: Sequence[Example], labels: Labels, parent: Bundle) -> list[Example]:
    """One of each text, so that no wave of copies decides, and none that the candidate has learnt from."""
    distinct = {fingerprint(parent.manifest.reading.normalise(example.text)): example for example in examples}
    learnt = {fingerprint(example.text) for example in labels.examples}
    return [example for key, example in distinct.items() if key not in learnt]


def _unchecked(old: Carried, feed: Sequence[Example]) -> list[str]:
    groups = {example.group for example in old.gate}
    evidence = {
        "old skills": old.gate,
        "false alarms per identity group": groups - {None, EVERYDAY},
        "false alarms on everyday posts": feed or EVERYDAY in groups,
    }
    return [name for name, posts in evidence.items() if not posts]


@contextmanager
def _private(folder: Path) -> Iterator[None]:
    """It will hold encodings of users' posts, and may still hold those of a run that was killed."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700, parents=True)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
