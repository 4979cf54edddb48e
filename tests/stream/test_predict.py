"""A program written for Detoxify, with only its import and one call changed."""

import math
from types import SimpleNamespace

import pandas as pd
import pytest

import hatesift_stream
from hatesift_stream import predict
from tests.scores import rich_score, score, unscored

RICH = rich_score(0.1, toxicity=0.9, severe_toxicity=0.2, insult=0.3, profanity=0.4, threat=0.8, sexual_explicit=0.05)
VALUES = {
    "toxicity": 0.9,
    "severe_toxicity": 0.2,
    "obscene": 0.4,
    "threat": 0.8,
    "insult": 0.3,
    "identity_attack": 0.1,
    "sexual_explicit": 0.05,
}


@pytest.fixture(autouse=True)
def made_up_models(monkeypatch):
    def scorer(model):
        answer = score(0.25) if model == "plain" else RICH

        def judge(texts):
            return [answer if text else unscored("empty") for text in texts]

        def stream(texts, _):
            texts = list(texts)
            yield zip(texts, judge(texts), strict=True)

        return SimpleNamespace(manifest=answer.manifest, score=judge, stream=stream)

    monkeypatch.setattr(hatesift_stream, "_scorer", scorer)


def test_several_texts_give_lists_and_one_gives_floats():
    assert list(predict(["a", "b"]).items()) == [(key, [value] * 2) for key, value in VALUES.items()]
    assert predict("a") == predict(["a"]) == VALUES
    assert predict([]) == {key: [] for key in VALUES}


def test_a_series_gives_a_table_with_its_index():
    table = predict(pd.Series(["a", None], index=[7, 3]))
    assert table.loc[7].to_dict() == VALUES
    assert table.loc[3].isna().all()
    assert predict(pd.Series(["a"])).shape == (1, len(VALUES))


def test_nothing_is_invented_for_an_unscored_text_or_a_missing_attribute():
    assert all(map(math.isnan, predict("").values()))
    assert predict("a", model="plain") == {"toxicity": 0.25, "identity_attack": 0.25}
