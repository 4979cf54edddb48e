import json
import tomllib

import numpy as np
import pytest
from scipy.stats import ttest_rel

from hatesift_models.errors import HatesiftError
from hatesift_offline.data.examples import Example
from hatesift_offline.experiments import paper_stack
from hatesift_offline.experiments.fold_tables import f1_rows, gains_table
from hatesift_offline.experiments.plan import Experiment
from hatesift_offline.experiments.run import run_experiment
from hatesift_offline.experiments.splits import folds
from hatesift_offline.recipe import PRESETS, Recipe, read_preset
from hatesift_offline.reports.report import Spread
from tests import tiny
from tests.command import hatesift, write_posts

EXAMPLES = [Example(text, label, author=f"a{n % 20}") for n, (text, label) in enumerate(tiny.posts(600))]


@pytest.mark.parametrize("path", sorted(PRESETS.glob("*/*.toml")), ids=lambda path: path.stem)
def test_every_preset_loads(path):
    if path.parent.name == "recipes":
        assert Recipe.of(read_preset("recipes", path.stem)) != Recipe()
    else:
        assert Experiment.load(path.stem, light=False).data == Experiment.load(path.stem, light=True).data


def test_a_tuned_trunk_is_refused_in_a_comparison_of_aspects(tmp_path):
    (tmp_path / "a.toml").write_text('title = "t"\nkind = "folds"\nruns = [{ name = "default" }]')
    with pytest.raises(HatesiftError, match="voids the comparison"):
        Experiment.load(str(tmp_path / "a.toml"), light=False)


@pytest.mark.parametrize("field", ["text", "author"])
def test_folds_keep_copies_or_authors_on_one_side(field):
    examples = EXAMPLES * 2
    splits = folds(examples, Experiment(title="", kind="folds", by_author=field == "author"), 5)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(examples)))
    for parts in splits:
        training, test = ({getattr(examples[n], field) for n in part} for part in parts)
        assert not training & test


def test_the_table_has_deviations_and_a_paired_test_against_the_best():
    good, bad = [0.8, 0.9, 0.7], [0.7, 0.85, 0.6]
    best, other = f1_rows({"a": np.array([good]).T, "b": np.array([bad]).T}, [])
    assert (best["weighted"], best["p"]) == (Spread(pytest.approx(0.8), pytest.approx(0.1)), None)
    assert other["p"] == ttest_rel(bad, good).pvalue


def test_each_f1_is_set_against_the_first_methods_fold_by_fold():
    single = [[0.4, 0.8], [0.5, 0.9], [0.3, 0.7]]
    ensemble = [[0.4, 0.83], [0.5, 0.89], [0.3, 0.74]]
    table = gains_table({"single": single, "ensemble": ensemble}, ["hate"])
    hate, weighted = table.rows
    assert table.title == "Gain over single"
    assert (hate["F1"], hate["folds won"], hate["p"]) == ("hate", "0 of 3", None)
    assert (weighted["gain"].mean, weighted["folds won"]) == (pytest.approx(0.02), "2 of 3")
    assert weighted["p"] == pytest.approx(0.3206, abs=1e-4)  # t is 1.309, with two degrees of freedom


def test_cross_validation_on_a_users_file_writes_a_page_and_json(tiny_backbone, tmp_path):
    (tmp_path / "mine.toml").write_text(f"""
        title = "Mine"
        kind = "folds"
        folds = 2
        recipe = "frozen-trunk"
        changes = {{ backbone = "{tiny_backbone}", members = {{ epochs = 1, batch_size = 8, learning_rate = 0.01 }} }}
        runs = [
            {{ name = "text", changes.members.method = "single" }},
            {{ name = "followers", changes.members = {{ method = "single", extra_features = "influential" }} }},
            {{ name = "topics", changes.members.method = "topic", styles = true }},
        ]""")
    # The labels follow the follower counts and have nothing to do with the text.
    posts = [
        {"text": e.text, "label": n % 2, "followers": 5000 * (n % 2), "following": 9, "topic": ["<i>", "b"][n % 4 // 2]}
        for n, e in enumerate(EXAMPLES)
    ]
    hatesift("experiment", "mine.toml", "--data", write_posts(tmp_path / "a.jsonl", posts), cwd=tmp_path)

    tables = json.loads((tmp_path / "mine.json").read_text())["tables"]
    text, followers, _ = (row["weighted"]["mean"] for row in tables["F1 on 600 posts"])
    assert text < 0.6 < 0.9 < followers
    assert [row["posts"] for row in tables["topics: writing style"]] == [300, 300]
    page = (tmp_path / "mine.html").read_text()
    assert page.count("data:image/png") == 1
    assert "<i>" not in page
    assert 'src="http' not in page


def small(plan, backbone):
    """The plan's own methods and rates, on the tiny backbone, for one epoch of two folds and with no plots."""
    briefly = {"epochs": 1}
    runs = []
    for run in plan.runs:
        recipe = plan.recipe_of(run)
        changes = {"backbone": str(backbone), "members": briefly, "stack": {"word_dimensions": 8, "trees": 5}}
        changes["trunk"] = briefly if recipe.trunk.epochs else {}
        runs.append(
            run.model_dump() | {"changes": Recipe.of(recipe.model_dump(), changes).model_dump(), "styles": False}
        )
    return Experiment.of(plan.model_dump(), {"runs": runs, "folds": 2, "sentence_encoder": str(backbone)})


def weighted_f1(report):
    return {row["method"]: row["weighted"].mean for row in report.tables[0].rows}


@pytest.mark.parametrize(
    ("preset", "method", "field", "values"),
    [
        ("aspects", "Single-Text-Topic", "topics", [("garden",), ("train",)]),
        ("influential", "Single-Text-Influential", "followers", [3, 5000]),
    ],
)
def test_an_extra_feature_is_learnt_at_the_papers_small_rate(preset, method, field, values, tiny_backbone, tmp_path):
    """Only the feature tells the classes apart."""
    examples = [
        example._replace(label=["hate", "normal"][n % 2], author=f"a{n % 21}", following=9, **{field: values[n % 2]})
        for n, example in enumerate(EXAMPLES)
    ]
    plan = small(Experiment.load(preset, light=False), tiny_backbone)
    plan = plan.model_copy(update={"runs": [run for run in plan.runs if run.name in ("Single-Text", method)]})
    f1 = weighted_f1(run_experiment(plan, examples, [], "cpu", tmp_path))
    assert f1["Single-Text"] < 0.6 < 0.95 < f1[method]


@pytest.mark.parametrize("path", sorted(PRESETS.glob("experiments/*.toml")), ids=lambda path: path.stem)
def test_every_full_preset_runs_for_a_few_steps(path, tiny_backbone, tmp_path):
    plan = small(Experiment.load(path.stem, light=False), tiny_backbone)
    examples = [
        example._replace(topics=(tiny.THINGS[n % 4],), followers=n, following=9)
        for n, example in enumerate(EXAMPLES[: 100 if plan.kind == "folds" else 500])
    ]
    report = run_experiment(plan, examples, EXAMPLES[-30:] if plan.also_test else [], "cpu", tmp_path)
    names = [next(iter(row.values())) for row in report.tables[0].rows]
    assert names == [run.name for run in plan.runs]


def test_the_stacking_tables_with_smote_on_the_training_split_alone(tiny_backbone, tmp_path, monkeypatch):
    resampled, resample = [], paper_stack.SMOTE.fit_resample
    monkeypatch.setattr(
        paper_stack.SMOTE, "fit_resample", lambda s, x, y: resampled.append(len(x)) or resample(s, x, y)
    )
    plan = {
        "title": "Stacks",
        "kind": "holdout",
        "smote": True,
        "sentence_encoder": str(tiny_backbone),
        "combinations": [["SVM", "LR", "XGB"], ["KNN", "NB", "RF", "E-tree"]],
        "runs": [{"name": "own", "changes": tomllib.loads(tiny.recipe(tiny_backbone))}],
    }
    report = run_experiment(Experiment.of(plan), EXAMPLES, [], "cpu", tmp_path)

    tables = report.data()["tables"]
    assert report.notes[-1].startswith(f"{resampled.pop()} training")
    assert not resampled
    assert len(tables["Single classifiers"]) == 7
    for title in ("Hatesift", "Stacking with features", "Standard stacking", "Majority vote"):
        assert tables[title][0]["positive F1"] > 0.7  # flagging everything gives 0.5
