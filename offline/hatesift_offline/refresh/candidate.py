"""A new bundle from the current one and people's labels, with its scores on labels that it had not seen."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array, Weights
from hatesift_models.bundle import Bundle, DataCredit, Manifest
from hatesift_models.fusion import Fusion, log_odds
from hatesift_models.labels import HATE
from hatesift_offline.data.carried import Carried
from hatesift_offline.data.examples import Example
from hatesift_offline.metrics import hate_metrics
from hatesift_offline.questions import answer_of, known_answers
from hatesift_offline.refresh.labels import Labels
from hatesift_offline.refresh.refitting import Refitter, Votes, origin_arrays
from hatesift_offline.refresh.trial import Sheet, Trial
from hatesift_offline.training.aspects import aspect_centres
from hatesift_offline.training.calibration import fit_fusion, match_flags
from hatesift_offline.training.ensemble import member_parts

FOLDS = 3
_INHERITED = ("targets", "examples", "backbone")
_CREDIT = DataCredit(name="your labels")

log = logging.getLogger(__name__)


class Candidate(NamedTuple):
    bundle: Bundle
    trial: Trial  # On the new labels, each scored by a fit that had not seen it.

    def lowered(self, step: float) -> Bundle:
        """A bundle beside this one, whose bias is lower by `step`."""
        manifest = self.bundle.manifest
        fusion = _with_bias(manifest.fusion, manifest.fusion.bias - step)
        changes = {"fusion": fusion, "metrics": _metrics(self.trial.lowered(step), manifest)}
        return Bundle.write(self.bundle.folder.parent, manifest.model_copy(update=changes), self.bundle.parts)


def regenerate(
    parent: Bundle, old: Carried, labels: Labels, posts: Sequence[Example], full: bool, device: str, work: Path
) -> Candidate:
    """`posts` are the labels' texts as the network is to read them."""
    refitter = Refitter(parent, old, posts, device, work)
    new = np.flatnonzero(labels.is_new)
    held_out = _cross_validate(refitter, new, _folds(labels), full)
    log.info("Fitting on all %d labels", len(posts))
    model = refitter.fit(refitter.labels, full)

    fusion = parent.manifest.fusion
    if old.calibration:
        before = refitter.votes(refitter.current, refitter.calibration)
        after = refitter.votes(model, refitter.calibration)
        if "hate" in labels.questions and any(example.is_hate for example in old.calibration):
            fusion = _reweighed(fusion, Votes.joined([held_out, after]), [*labels.new, *old.calibration])
        fusion = _on_the_old_scale(fusion, after, before, parent.manifest)
    changes = {
        "aspect_method": refitter.recipe.members.method,
        "aspects": [lesson.name for lesson in refitter.lessons],
        "fusion": fusion,
        "data": list(dict.fromkeys([*parent.manifest.data, _CREDIT])),
    }
    manifest = parent.manifest.model_copy(update=changes)
    current = _sheet(refitter.votes(refitter.current, new), parent.manifest)
    trial = Trial(labels.new, current, _sheet(held_out, manifest))
    manifest = manifest.model_copy(update={"metrics": _metrics(trial, manifest)})

    parts: dict[str, Weights | Path] = {
        **{part: parent.parts[part] for part in _INHERITED if parent.has(part)},
        "trunk": parent.parts["trunk"] if model.trunk is refitter.current.trunk else model.trunk,
        **member_parts(model.members, side_by_side=parent.has("members")),
        "stack": model.stack.to_arrays(),
        "aspects": aspect_centres(refitter.lessons, model.vectors[: len(posts) + len(refitter.replay)]),
        "origin": origin_arrays(refitter.origin),
        "learnt": labels.to_arrays(),
    }
    return Candidate(Bundle.write(work, manifest, parts), trial)


def _folds(labels: Labels) -> list[Array]:
    """Rows of the new labels, dealt out so that every fold has its share of each combination of answers."""
    questions = labels.questions
    kinds = np.array([str([answer_of(example, question) for question in questions]) for example in labels.new])
    shuffled = np.random.default_rng(0).permutation(len(kinds))
    by_kind = shuffled[np.argsort(kinds[shuffled], kind="stable")]
    return [by_kind[fold::FOLDS] for fold in range(FOLDS)]


def _cross_validate(refitter: Refitter, new: Array, folds: Sequence[Array], full: bool) -> Votes:
    votes = []
    for number, held in enumerate(folds, 1):
        log.info("Cross-validating %d members: fold %d of %d", len(refitter.lessons), number, FOLDS)
        model = refitter.fit(np.setdiff1d(refitter.labels, new[held]), full)
        votes.append(refitter.votes(model, new[held]))
    return Votes.joined(votes).take(np.argsort(np.concatenate(folds)))


def _reweighed(fusion: Fusion, votes: Votes, examples: Sequence[Example]) -> Fusion:
    """New weights for the members and the stack. The biases for languages and for `offensive` stay."""
    rows, hate = known_answers(examples, "hate")
    even = fusion.model_copy(update={"ensemble": 0.5, "stacked": 0.5, "bias": 0})
    return fit_fusion(votes.mean[rows], votes.stacked[rows], hate, even)


def _on_the_old_scale(fusion: Fusion, after: Votes, before: Votes, parent: Manifest) -> Fusion:
    """With the bias at which as many old posts are flagged as before, however far a feed had lowered the scale."""
    earlier = parent.fusion(before.mean, before.stacked)[:, HATE]
    gap = np.mean(log_odds(earlier) - log_odds(fusion(after.mean, after.stacked)[:, HATE]))
    near = _with_bias(fusion, fusion.bias + float(gap))
    return match_flags(near, after.mean, after.stacked, earlier, parent.thresholds.hate)


def _with_bias(fusion: Fusion, bias: float) -> Fusion:
    return fusion.model_copy(update={"bias": bias})


def _sheet(votes: Votes, manifest: Manifest) -> Sheet:
    return Sheet.of_opinions(votes.opinions(manifest), manifest)


def _metrics(trial: Trial, manifest: Manifest) -> dict[str, dict[str, float]]:
    rows, hate = known_answers(trial.examples, "hate")
    scores = trial.candidate.chances["hate"][rows]
    return {"fusion": hate_metrics(hate, scores >= manifest.thresholds.hate, scores)} if hate.any() else {}
