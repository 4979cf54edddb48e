import math
import tomllib

import numpy as np
import pytest
import torch
import xgboost

from hatesift_models.errors import HatesiftError
from hatesift_models.fusion import sigmoid
from hatesift_models.stack import BaseLearners, stems
from hatesift_offline.data.examples import ALLOWED, Example
from hatesift_offline.metrics import hate_metrics
from hatesift_offline.recipe import Recipe, Stacking
from hatesift_offline.training import descent
from hatesift_offline.training.calibration import fit_fusion, fit_thresholds
from hatesift_offline.training.stacking import fit_trees, tree_table
from hatesift_offline.training.train import train
from tests import tiny


def run(backbone, folder, count=600):
    examples = [Example(text, label) for text, label in tiny.posts(count)]
    recipe = Recipe.model_validate(tomllib.loads(tiny.recipe(backbone)))
    return train(examples, [], recipe, device="cpu", scratch=folder / "scratch", parent=folder)


def test_an_interrupted_run_resumes_and_gives_the_same_bundle(tiny_backbone, tmp_path, monkeypatch):
    steps, clip = [], torch.nn.utils.clip_grad_norm_

    def count_step(*arguments):
        steps.append(None)
        if len(steps) == 30:
            raise KeyboardInterrupt
        return clip(*arguments)

    monkeypatch.setattr(descent, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", count_step)
    with pytest.raises(KeyboardInterrupt):
        run(tiny_backbone, tmp_path / "a")
    resumed, in_two_parts = run(tiny_backbone, tmp_path / "a"), len(steps)
    whole = run(tiny_backbone, tmp_path / "b")

    assert resumed.checksum == whole.checksum
    assert in_two_parts == len(steps) - in_two_parts + 1
    assert not any((tmp_path / "a" / "scratch").iterdir())


def test_too_little_data_is_refused(tiny_backbone, tmp_path):
    with pytest.raises(HatesiftError, match="Too few examples"):
        run(tiny_backbone, tmp_path, count=12)


def test_members_learn_different_things(scorer):
    assert len(set(scorer.score(["zorbs again"])[0].members)) == 5


def test_not_hate_rewards_offensive_and_normal_alike():
    logits = torch.tensor([[[0.2, 0.5, 0.3]]] * 2).log()
    loss = descent.partial_label_loss(logits, torch.tensor([ALLOWED["not_hate"], ALLOWED["normal"]]))
    assert loss.flatten().tolist() == pytest.approx([-math.log(0.8), -math.log(0.3)])


def test_the_served_trees_give_xgboosts_margins():
    features = np.random.default_rng(0).integers(0, 6, (500, 8)).astype(np.float32)
    booster = fit_trees(features, features[:, 0] * features[:, 1] > 5, Stacking(trees=30), seed=0)
    served = BaseLearners(np.zeros((2, 8)), np.zeros(2), **tree_table(booster)).predict(features)[:, -1]
    assert served == pytest.approx(booster.predict(xgboost.DMatrix(features), output_margin=True), abs=1e-5)


def test_the_stack_reads_stems_without_links_mentions_or_single_letters():
    assert stems("@ Running to http a 2nd Garden!") == ["run", "to", "nd", "garden"]


def test_the_fusion_tames_an_overconfident_ensemble_and_ignores_a_useless_stack():
    draw = np.random.default_rng(0)
    odds = draw.normal(0, 2, 20_000)
    hate, loud = draw.random(len(odds)) < sigmoid(odds), sigmoid(2 * odds)
    ensemble, stacked = np.column_stack([loud, (1 - loud) * 0.25, (1 - loud) * 0.75]), draw.random(len(odds))
    scores = fit_fusion(ensemble, stacked, hate)(ensemble, stacked)
    assert np.abs(scores[:, 0] - sigmoid(odds)).mean() < 0.01
    assert scores[:, 2] == pytest.approx(3 * scores[:, 1], abs=1e-4)

    thresholds = fit_thresholds(scores[:, 0], hate)
    assert thresholds.review < thresholds.hate < thresholds.alert
    assert hate[scores[:, 0] >= thresholds.alert].mean() == pytest.approx(0.9, abs=0.005)


def test_metrics_by_hand():
    scores = np.array([0.9, 0.4, 0.6, 0.1, 0.2])
    figures = hate_metrics(np.array([True, True, False, False, False]), scores > 0.5, scores)
    expected = {
        "accuracy": 0.6,
        "macro_f1": 7 / 12,
        "auc": 5 / 6,
        "precision": 0.5,
        "recall": 0.5,
        "specificity": 2 / 3,
    }
    assert figures == pytest.approx(expected, abs=1e-4)
