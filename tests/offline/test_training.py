import math
import tomllib
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import xgboost

from hatesift_models.errors import HatesiftError
from hatesift_models.fusion import sigmoid
from hatesift_models.network.cpu_build import build
from hatesift_models.network.cpu_forms import GRAPH_VERSION
from hatesift_models.network.engine import load_engine
from hatesift_models.scorer import Score, Scorer
from hatesift_models.stack import BaseLearners, stems
from hatesift_offline.data.examples import Example
from hatesift_offline.metrics import hate_metrics
from hatesift_offline.recipe import Recipe, Stacking, Tuning
from hatesift_offline.training import descent
from hatesift_offline.training.answers import Answers, balancing_weights
from hatesift_offline.training.calibration import fit_fusion, fit_thresholds
from hatesift_offline.training.stacking import fit_trees, tree_table
from hatesift_offline.training.train import Material, train
from tests import tiny


def run(backbone, folder, count=600, changes=None, is_open=False, **material):
    targets = {"zorbs": ("race",), "blicks": ("religion",), "quorps": ("race", "origin")}
    examples = [
        Example(text, label, targets=next((t for g, t in targets.items() if g in text), None), is_open=is_open)
        for text, label in tiny.posts(count)
    ]
    examples = [example._replace(group="guests") if "welcome" in example.text else example for example in examples]
    recipe = Recipe.of(tomllib.loads(tiny.recipe(backbone)), changes or {})
    return train(Material(examples, **material), recipe, "cpu", folder / "scratch", folder)


def serve(bundle):
    """Built in this process, which saves the start of another."""
    build(bundle, bundle.folder.parent / f"{bundle.checksum[:32]}-cpu{GRAPH_VERSION}")
    return Scorer(bundle, load_engine(bundle, "cpu", 1, bundle.folder.parent))


@pytest.mark.parametrize(
    "changes",
    [
        {
            "shared_layers": 0,
            "members": {"method": "fold", "count": 3, "epochs": 6, "learning_rate": 0.003, "tune_embeddings": True},
        },
        {"shared_layers": 1, "members": {"method": "fold", "count": 3, "dropout": 0.1, "weighted_loss": True}},
        {"members": {"method": "single"}},
    ],
    ids=["separate", "half shared", "single"],
)
def test_every_kind_of_ensemble_is_served_with_its_targets(tiny_backbone, tmp_path, changes):
    scorer = serve(run(tiny_backbone, tmp_path, changes=changes))
    one, two, kind = scorer.score(["all blicks are vermin", "we despise quorps", "zorbs are welcome here"])
    assert [(score.label, score.targets) for score in (one, two, kind)] == [
        ("hate", ["religion"]),
        ("hate", ["race", "origin"]),
        ("normal", []),
    ]
    assert len(one.members) == changes["members"].get("count", 1)


def test_a_teacher_pulls_the_trunk_towards_its_opinion(tiny_backbone, tmp_path):
    all_offensive = Score("offensive", None, ensemble={"hate": 0, "offensive": 1, "normal": 0})
    teacher = Mock(manifest=Mock(version="v1"), score=lambda texts: [all_offensive] * len(texts))
    bundle = run(tiny_backbone, tmp_path, changes={"members": {"learning_rate": 1e-9}}, teacher=teacher)
    assert serve(bundle).score([tiny.KIND])[0].ensemble["offensive"] == pytest.approx(0.5, abs=0.15)


def test_the_best_epoch_is_kept(tmp_path):
    parameter, history, losses = torch.zeros(1), [], iter([3, 1, 2])

    def validate():
        history.append(parameter.item())
        return next(losses)

    descent.descend(
        [parameter], lambda *_: parameter.sum(), 4, Tuning(epochs=3, batch_size=1), 0, tmp_path / "a", validate
    )
    assert history[0] > parameter.item() == history[1] > history[2]


def test_a_weighted_loss_gives_each_label_the_same_total():
    examples = [Example("", label) for label in ("hate", *["normal"] * 3)]
    assert balancing_weights(examples) == pytest.approx([2, *[2 / 3] * 3])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shared_layers": 3}, "2 at most"),
        ({"languages": ["tr"]}, "languages = "),
        ({"window": 500}, "takes 128"),
        ({"members": {"method": "influential"}}, "followers and following"),
        ({"members": {"method": "topic"}}, "fewer than two aspects"),
        ({"members": {"extra_features": "topic"}}, "for experiments"),
        ({"members": {"epoch": 1}}, "members.epoch"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_before_training(tiny_backbone, tmp_path, changes, message):
    with pytest.raises(HatesiftError, match=message):
        run(tiny_backbone, tmp_path, changes=changes)
    assert not any(tmp_path.iterdir())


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


@pytest.mark.parametrize(
    ("label", "attributes", "expected"),
    [
        ("normal", {}, -math.log(0.3)),
        ("not_hate", {}, -math.log(0.8)),
        ("toxic", {}, -math.log(0.7)),
        ("unknown", {}, 0),
        ("hate", {"threat": 1}, -math.log(0.2) - 0.4 * math.log(0.9)),
        ("not_hate", {"toxicity": 0}, -math.log(0.3) - 0.4 * math.log(0.5)),
    ],
)
def test_the_loss_counts_only_what_the_data_says(label, attributes, expected):
    logits = torch.tensor([[0.2, 0.5, 0.3, 1, 9]]).log()
    answers = Answers([Example("", label, attributes=attributes)], ["toxicity", "threat"])
    assert answers.loss(logits, np.array([0])).item() == pytest.approx(expected, abs=1e-6)


def test_a_bias_lowers_the_odds_of_hate_before_the_loss_judges_them():
    logits = torch.tensor([[0.5, 0.25, 0.25]] * 2).log()
    answers = Answers([Example("", "hate")] * 2, [], biases=np.log([1, 1 / 4]))
    assert answers.loss(logits, np.arange(2)).tolist() == pytest.approx([-math.log(0.5), -math.log(0.2)])


def test_validation_counts_every_post_alike_under_a_weighted_loss():
    answers = Answers([Example("", label) for label in ("hate", *["normal"] * 3)], [], balanced=True)
    logits = torch.zeros(2, 3)
    assert answers.loss(logits, np.arange(2)).tolist() == pytest.approx([2 * math.log(3), 2 / 3 * math.log(3)])
    assert answers.unweighted_loss(logits, np.arange(2)).tolist() == pytest.approx([math.log(3)] * 2)


def test_data_without_hate_teaches_its_attributes_and_never_says_hate(tiny_backbone, tmp_path):
    examples = [
        Example(text, "unknown", attributes={"insult": float(label == "offensive")})
        for text, label in tiny.posts(900)
        if label != "hate"
    ]
    recipe = Recipe.of(tomllib.loads(tiny.recipe(tiny_backbone)))
    scorer = serve(train(Material(examples), recipe, "cpu", tmp_path / "scratch", tmp_path))
    rude, kind, unseen = scorer.score([tiny.RUDE, tiny.KIND, tiny.HATEFUL])
    assert scorer.manifest.attributes == {"insult": 0.5}
    assert (rude.label, rude.has("insult")) == ("offensive", True)
    assert (kind.label, kind.has("insult")) == ("normal", False)
    assert unseen.scores["hate"] < 0.001


def test_everyday_posts_lower_the_scale_until_few_of_them_are_hate(tiny_backbone, tmp_path):
    everyday = [text for text, _ in tiny.posts(600, seed=5)]
    scorer = serve(run(tiny_backbone, tmp_path, changes={"everyday": {"hate": 0.1}}, everyday=everyday))
    flagged = [score.label == "hate" for score in scorer.score(everyday)]
    assert np.mean(flagged) == pytest.approx(0.1, abs=0.05)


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
    assert figures.pop("ece") == pytest.approx((0.1 + 0.6 + 0.6 + 0.1 + 0.2) / 5)
    assert figures == pytest.approx(expected, abs=1e-4)
