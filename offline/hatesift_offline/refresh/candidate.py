"""A new bundle from the current one and people's labels, with its scores on labels that it had not seen."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from hatesift_models.bundle import Bundle, DataCredit
from hatesift_models.labels import HATE
from hatesift_models.network.weights import Array, Weights
from hatesift_offline.data.examples import Example
from hatesift_offline.metrics import hate_metrics
from hatesift_offline.refresh.labels import Labels
from hatesift_offline.refresh.learner import Learner, origin_arrays
from hatesift_offline.training.aspects import aspect_centres
from hatesift_offline.training.calibration import fit_fusion, match_flags
from hatesift_offline.training.ensemble import member_parts

FOLDS = 3
_INHERITED = ("targets", "examples", "backbone")
_CREDIT = DataCredit(name="your labels")

log = logging.getLogger(__name__)


class Candidate(NamedTuple):
    bundle: Bundle
    current_scores: Array  # both for the new labels
    held_out_scores: Array


def regenerate(
    parent: Bundle, labels: Labels, posts: Sequence[Example], full: bool, device: str, work: Path
) -> Candidate:
    """`posts` are the labels' texts as the network is to read them."""
    learner, old = Learner(parent, posts, device, work), parent.manifest
    new, calibration = np.flatnonzero(labels.is_new), learner.calibration
    hate = learner.hate[new]

    mean, stacked = np.zeros((len(new), len(old.labels))), np.zeros(len(new))
    for fold, (_, held) in enumerate(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(new, hate), 1):
        log.info("Cross-validating %d members: fold %d of %d", len(learner.lessons), fold, FOLDS)
        model = learner.fit(np.setdiff1d(learner.labels, new[held]), full)
        mean[held], stacked[held] = learner.opinions(model, new[held])
    log.info("Fitting on all %d labels", len(posts))
    model = learner.fit(learner.labels, full)

    unseen = np.append(new, calibration)
    current = old.fusion(*learner.opinions(learner.current, unseen))[:, HATE]
    if len(calibration):
        on_old = learner.opinions(model, calibration)
        start = old.fusion.model_copy(update={"ensemble": 0.5, "stacked": 0.5, "bias": 0})
        fusion = fit_fusion(np.vstack([mean, on_old[0]]), np.append(stacked, on_old[1]), learner.hate[unseen], start)
        fusion = match_flags(fusion, *on_old, current[len(new) :], old.thresholds.hate)
    else:
        fusion = fit_fusion(mean, stacked, hate, near=old.fusion)
    scores = fusion(mean, stacked)[:, HATE]

    manifest = old.model_copy(
        update={
            "aspect_method": learner.recipe.members.method,
            "aspects": [lesson.name for lesson in learner.lessons],
            "fusion": fusion,
            "data": list(dict.fromkeys([*old.data, _CREDIT])),
            "metrics": {"fusion": hate_metrics(hate, scores >= old.thresholds.hate, scores)},
        }
    )
    parts: dict[str, Weights | Path] = {
        **{part: parent.parts[part] for part in _INHERITED if parent.has(part)},
        "trunk": parent.parts["trunk"] if model.trunk is learner.current.trunk else model.trunk,
        **member_parts(model.members, side_by_side=parent.has("members")),
        "stack": model.stack.to_arrays(),
        "aspects": aspect_centres(learner.lessons, model.vectors[: len(posts) + len(learner.replay)]),
        "origin": origin_arrays(learner.origin),
        "learnt": labels.to_arrays(),
    }
    return Candidate(Bundle.write(work, manifest, parts), current[: len(new)], scores)
