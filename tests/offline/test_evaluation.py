"""The model here reads its scores from the text: hate, then toxicity and threat."""

import orjson
import pytest

from hatesift_models.scorer import Score
from hatesift_offline.data.examples import Example
from hatesift_offline.evaluation import Evaluation
from hatesift_offline.reports.comparison import side_by_side
from tests.scores import manifest


class Reciter:
    def __init__(self, version="v1", attributes=None):
        attributes = {"toxicity": 0.5, "threat": 0.8} if attributes is None else attributes
        changes = {"attributes": attributes, "aspects": ["bold", "shy"], "metrics": {}}
        self.manifest = manifest(version).model_copy(update=changes)

    def stream(self, texts, _):
        yield [(text, self._score(text)) for text in texts]

    def _score(self, text):
        if text == "foreign":
            return Score("unscored", self.manifest, reason="language")
        hate, *rest = map(float, text.split())
        scores = {"hate": hate, "offensive": 0, "normal": 1 - hate}
        attributes = dict(zip(self.manifest.attributes, [*rest, 0, 0], strict=False))
        label = "hate" if hate >= 0.5 else "normal"
        return Score(label, self.manifest, scores, scores, [hate, hate / 2], hate, attributes=attributes, language="en")


def rated(text, **attributes):
    return Example(text, "unknown", attributes=attributes)


def row(evaluation, table, name):
    return next(row for row in evaluation.breakdowns()[table] if name in row.values())


def test_an_attribute_is_measured_at_its_threshold_on_the_posts_that_rate_it():
    threats = [rated("0 0 0.9", threat=1), rated("0 0 0.6", threat=0.5), rated("foreign", threat=1)]
    evaluation = Evaluation(Reciter(), [*threats, rated("0 0 0.7", threat=0.4), rated("0 0 0.99", insult=1)])
    assert evaluation.breakdowns() == {
        "attributes": [
            {"attribute": "insult", "posts": 1, "positive": 1},
            {"attribute": "threat", "posts": 4, "positive": 3, "threshold": 0.8}
            | {"auc": 0.3333, "precision": 1, "recall": 0.3333, "f1": 0.5},
        ]
    }
    summary = {"model": "v1", "posts": 5, "hateful": 0, "hate_unknown": 5, "unscored": 1, "auc": None}
    assert evaluation.summary() == summary
    assert "threat" in evaluation.report(with_plots=True).html()


def test_labels_settle_toxicity_where_no_rating_does():
    examples = [Example("0 0.9", label) for label in ("hate", "offensive", "toxic", "normal", "not_hate")]
    examples.append(Example("0 0.1", "offensive", attributes={"toxicity": 0}))
    toxicity = row(Evaluation(Reciter(), examples), "attributes", "toxicity")
    assert (toxicity["posts"], toxicity["positive"], toxicity["precision"]) == (5, 3, 0.75)


def test_to_a_model_without_attributes_whatever_is_not_normal_is_toxic():
    evaluation = Evaluation(Reciter(attributes={}), [Example("0.6", "toxic"), Example("0.2", "normal")])
    assert row(evaluation, "attributes", "toxicity")["f1"] == 1


def test_a_label_that_leaves_hate_open_is_no_false_alarm():
    examples = [Example("0.9", "hate"), Example("0.1", "normal"), Example("0.95", "toxic", group="zorbs")]
    evaluation = Evaluation(Reciter(), examples)
    summary = evaluation.summary()
    assert [summary[name] for name in ("posts", "hate_unknown", "precision", "auc", "weighted_f1")] == [3, 1, 1, 1, 1]
    assert "groups" not in evaluation.breakdowns()


def test_data_without_hate_shows_its_false_alarms():
    evaluation = Evaluation(Reciter(), [Example("0.9", "normal"), *[Example("0.1", "normal")] * 3], ["0.1"] * 200)
    assert (evaluation.summary()["specificity"], evaluation.summary()["auc"]) == (0.75, None)
    assert row(evaluation, "everyday", "hate")["recall"] is None
    assert "gains" not in evaluation.breakdowns()


def test_languages_are_the_datas_or_else_the_models():
    examples = [Example("0.9 0.9", "hate"), Example("0.1", "normal")]
    assert "languages" not in Evaluation(Reciter(), examples).breakdowns()
    turkish = [Example(text, label, language="tr") for text, label in (("foreign", "hate"), ("0.6 0.6", "normal"))]
    languages = Evaluation(Reciter(), examples + turkish).breakdowns()["languages"]
    assert [list(row.values()) for row in languages] == [["en", 2, 0, 1, 1, 1, 0, 1], ["tr", 2, 1, 0, 0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("everyday", "threshold", "recall"),
    [([str(n / 2000) for n in range(1000)], 0.497, 0.6667), (["0.6"] * 10 + ["0"] * 990, 0.6, 0.3333)],
    ids=["five of a thousand pass", "ten equal ones may not pass"],
)
def test_recall_at_the_alert_rate(everyday, threshold, recall):
    evaluation = Evaluation(Reciter(), [Example(text, "hate") for text in ("0.9", "0.6", "0.497")], everyday)
    assert row(evaluation, "everyday", "hate")["threshold"] == threshold
    assert evaluation.summary()["recall_at_alert_rate"] == recall


def test_an_average_that_is_worse_than_its_best_member_shows_a_loss():
    examples = [Example("0.9", "hate"), Example("0.8", "hate"), Example("0.01", "normal"), Example("foreign", "hate")]
    evaluation = Evaluation(Reciter(), examples)
    assert row(evaluation, "gains", "these")["over_best_member"] == pytest.approx(-0.191, abs=0.001)
    assert orjson.loads(orjson.dumps(evaluation.breakdowns())) == evaluation.breakdowns()


def test_models_stand_side_by_side():
    examples = [Example("0.9 0.2", "hate"), Example("0.1 0.1", "normal")]
    models = [Reciter("old", attributes={}), Reciter("new")]
    page = side_by_side({model.manifest.version: Evaluation(model, examples).report(False) for model in models})
    tables = page.data()["tables"]
    assert {"figure": "recall", "old": 1, "new": 1} in tables["Hate against the rest"]
    assert [(row["model"], row["recall"]) for row in tables["Attributes"]] == [("old", 1), ("new", 0)]
