"""`comments:analyze` with models of other attributes and languages, made to order."""

from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from hatesift_models.scorer import InAnyLanguage
from hatesift_models.text.language import is_foreign, language_among
from hatesift_stream.api.errors import explain_errors
from hatesift_stream.api.perspective.routes import perspective_routes
from hatesift_stream.settings import Settings
from tests.scores import rich_score, score, unscored

RICH = rich_score(0.1, toxicity=0.9, severe_toxicity=0.2, insult=0.3, profanity=0.4, threat=0.8, sexual_explicit=0.05)
VALUES = {
    "TOXICITY": 0.9,
    "SEVERE_TOXICITY": 0.2,
    "IDENTITY_ATTACK": 0.1,
    "INSULT": 0.3,
    "PROFANITY": 0.4,
    "THREAT": 0.8,
    "SEXUALLY_EXPLICIT": 0.05,
}
ENGLISH = "The sun is shining today, and we are going to the garden with the children."
GERMAN = "Heute scheint die Sonne, und wir gehen mit den Kindern in den großen Garten hinter dem Haus."
SPANISH = "Hoy hace sol y vamos con los niños al jardín grande que está detrás de la casa."
FINNISH = "Tänään paistaa aurinko, ja menemme lasten kanssa suureen puutarhaan talon taakse."


def analyze(text, names, answer=RICH, **more):
    def judge(text):
        known = answer.manifest.languages
        if is_foreign(text, known) and not isinstance(text, InAnyLanguage):
            return unscored("language")._replace(manifest=answer.manifest)
        return answer._replace(language=language_among(text, known))

    async def score_texts(texts):
        return list(map(judge, texts))

    app = FastAPI()
    app.include_router(perspective_routes(Settings.load(), SimpleNamespace(score=score_texts)))
    explain_errors(app)
    body = {"comment": {"text": text}, "requestedAttributes": {name: {} for name in names}, **more}
    return TestClient(app).post("/v1alpha1/comments:analyze", json=body).json()


def values(response):
    return {name: scores["summaryScore"]["value"] for name, scores in response["attributeScores"].items()}


@pytest.mark.parametrize(("text", "language"), [(ENGLISH, "en"), (GERMAN, "de"), (SPANISH, "es")])
def test_every_attribute_is_served_in_every_language_of_the_model(text, language):
    response = analyze(text, VALUES)
    assert values(response) == VALUES
    assert response["languages"] == response["detectedLanguages"] == [language]
    assert response["attributeScores"]["THREAT"]["spanScores"][0]["score"]["value"] == 0.8


def test_the_detected_languages_are_the_texts_whatever_was_asked_or_is_known():
    asked = analyze(GERMAN, ["THREAT"], languages=["es-MX"])
    assert (asked["languages"], asked["detectedLanguages"]) == (["es-MX"], ["de"])
    mixed = analyze(f"{FINNISH} {FINNISH} {FINNISH} {ENGLISH} {ENGLISH}", ["THREAT"])
    assert (mixed["languages"], mixed["detectedLanguages"]) == (["en"], ["fi", "en"])


def test_a_pinned_language_has_the_last_word_and_the_true_one_is_still_told():
    response = analyze(FINNISH, VALUES, languages=["en"], spanAnnotations=True)
    assert values(response) == VALUES
    assert (response["languages"], response["detectedLanguages"]) == (["en"], ["fi"])
    assert len(response["attributeScores"]["THREAT"]["spanScores"]) == 1


def test_another_language_gets_perspectives_error():
    (detail,) = analyze(FINNISH, ["THREAT"])["error"]["details"]
    assert detail["languageNotSupportedByAttributeError"] == {"detectedLanguages": ["fi"], "attribute": "THREAT"}


def test_an_attribute_that_the_model_lacks_is_refused_or_dropped():
    error = analyze(ENGLISH, ["TOXICITY", "INSULT"], score(0.1))["error"]
    assert (error["details"][0]["errorType"], error["message"]) == (
        "INVALID_REQUEST",
        "Unknown requested attribute: INSULT",
    )
    dropped = analyze(ENGLISH, VALUES, score(0.1), dropUnsupportedAttributes=True)
    assert values(dropped) == {"TOXICITY": 0.1, "IDENTITY_ATTACK": 0.1}
    assert analyze(ENGLISH, ["SPAM"])["error"]["message"] == "Unknown requested attribute: SPAM"
