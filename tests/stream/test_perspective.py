"""A program written for Perspective, with only its URL and key changed."""

import json
import re

import httplib2
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given
from hypothesis import strategies as st

from hatesift_stream.api.perspective.analysis import _sentences
from tests import tiny
from tests.guides import code_blocks, shell
from tests.site import served

KEY = "a-key"
BOTH = {"TOXICITY": {}, "IDENTITY_ATTACK": {}}
GERMAN = "Heute scheint die Sonne, und wir gehen mit den Kindern in den großen Garten hinter dem Haus."


@pytest.fixture(scope="module")
def api(settings, scorer, tmp_path_factory):
    with served(tmp_path_factory.mktemp("perspective") / "log", "serve", model=settings.model, token=KEY) as client:
        yield client


def google_client(api, key=KEY):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=f"{api.base_url}/$discovery/rest?version=v1alpha1",
        static_discovery=False,
        http=httplib2.Http(proxy_info=None),
    )


@pytest.fixture(scope="module")
def analyze(api):
    client = google_client(api)

    def call(text, attributes=BOTH, **more):
        body = {"comment": {"text": text}, "requestedAttributes": attributes, **more}
        return client.comments().analyze(body=body).execute()

    return call


def values(response):
    return {name: scores["summaryScore"]["value"] for name, scores in response["attributeScores"].items()}


@pytest.mark.parametrize("text", [tiny.HATEFUL, tiny.RUDE, tiny.KIND, "ok tschau lol", "🙂"])
def test_identity_attack_is_hate_and_toxicity_is_hate_or_offensive(analyze, scorer, text):
    scores = scorer.score([text])[0].scores
    response = analyze(text, clientToken="t1", doNotStore=True, context={"entries": []})
    expected = {"IDENTITY_ATTACK": scores["hate"], "TOXICITY": scores["hate"] + scores["offensive"]}
    assert values(response) == pytest.approx(expected, abs=1e-3)
    assert (response["languages"], response["clientToken"]) == (["en"], "t1")


def test_spans_are_sentences_in_utf_16_positions(analyze):
    text = f"{tiny.KIND} 🌷. {tiny.HATEFUL}"
    spans = analyze(text, spanAnnotations=True)["attributeScores"]["IDENTITY_ATTACK"]["spanScores"]
    assert [(span["begin"], span["end"]) for span in spans] == [(0, 25), (25, len(text) + 1)]
    assert [span["score"]["value"] > 0.5 for span in spans] == [False, True]


@given(st.text(st.sampled_from("a .!。\n🌷"), max_size=30))
def test_spans_cover_any_text_without_a_gap(text):
    units = text.encode("utf-16-le")
    spans = list(_sentences(text))
    assert "".join(sentence for _, _, sentence in spans) == text
    assert all(units[2 * begin : 2 * end].decode("utf-16-le") == sentence for begin, end, sentence in spans)


def test_a_score_below_its_threshold_is_left_out(analyze):
    assert values(analyze(tiny.RUDE, {name: {"scoreThreshold": 0.5} for name in BOTH})).keys() == {"TOXICITY"}


@pytest.mark.parametrize(
    ("text", "more", "kind", "message"),
    [
        ("", {}, "COMMENT_EMPTY", "Comment must be non-empty."),
        (" \u200b", {}, "COMMENT_EMPTY", "Comment must be non-empty."),
        ("é" * 10_241, {}, "COMMENT_TOO_LONG", "Value (20482) exceeded limit (20480)."),
        ("a", {"attributes": {}}, "NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes"),
        ("a", {"attributes": {"THREAT": {}}}, "INVALID_REQUEST", "Unknown requested attribute: THREAT"),
        ("a", {"attributes": {"TOXICITY": {"scoreType": "RAW"}}}, "INVALID_REQUEST", "Requested score type RAW"),
        ("a", {"comment": {"text": "a", "type": "HTML"}}, "INVALID_REQUEST", "only 'PLAIN_TEXT'"),
        ("a", {"languages": ["en", "de"]}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "request languages: de"),
        (GERMAN, {}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "request languages: de"),
        (5, {}, "INVALID_REQUEST", "comment.text"),
    ],
    ids=range(10),
)
def test_errors_are_perspectives(analyze, text, more, kind, message):
    with pytest.raises(HttpError) as caught:
        analyze(text, **more)
    error = json.loads(caught.value.content)["error"]
    assert (caught.value.status_code, error["status"], error["details"][0]["errorType"]) == (
        400,
        "INVALID_ARGUMENT",
        kind,
    )
    assert message in error["message"]


def test_a_text_is_scored_as_the_pinned_language(analyze):
    response = analyze(GERMAN, languages=["en"])
    assert (values(response).keys(), response["detectedLanguages"]) == (BOTH.keys(), ["de"])


def batched(client, texts):
    """Each text's answer or error, by a long id that the client has to fold."""
    answers = {}
    batch = client.new_batch_http_request(lambda name, answer, error: answers.update({name: answer or error}))
    for number, text in enumerate(texts):
        request = client.comments().analyze(body={"comment": {"text": text}, "requestedAttributes": BOTH})
        batch.add(request, request_id=f"{number:060}")
    batch.execute()
    return [answers[f"{number:060}"] for number in range(len(texts))]


def test_a_batch_answers_each_request_as_if_it_came_alone(api, analyze):
    hateful, empty, *kind = batched(google_client(api), [tiny.HATEFUL, "", *[f"{tiny.KIND} é\r\n\r\n--"] * 98])
    assert values(hateful) == pytest.approx(values(analyze(tiny.HATEFUL)), abs=1e-2)
    assert (empty.status_code, empty.reason) == (400, "Comment must be non-empty.")
    assert [values(answer)["TOXICITY"] < 0.5 for answer in kind] == [True] * 98


def test_the_discovery_document_needs_no_key_but_a_batchs_requests_do(api):
    for key in (None, "wrong"):
        assert [error.status_code for error in batched(google_client(api, key), [tiny.KIND])] == [401]


CALL = 'POST /v1alpha1/comments:analyze HTTP/1.1\r\n\r\n{comment: {text: "soup"}, requestedAttributes: {TOXICITY: {}}}'


def post_batch(api, calls, end="--b--", content_type="multipart/mixed; boundary=b"):
    body = "".join(f"--b\r\nContent-Type: application/http\r\n\r\n{call}\r\n" for call in calls) + end
    return api.post(f"/batch?key={KEY}", content=body, headers={"Content-Type": content_type})


def test_a_batchs_own_key_counts_for_its_requests_and_reaches_no_other_route(api):
    answer = post_batch(api, [CALL, "GET /metrics HTTP/1.1", CALL.replace("analyze", "analyze?key=wrong"), ""])
    assert re.findall(r"HTTP/1.1 (\d+)", answer.text) == ["200", "404", "401", "404"]


@pytest.mark.parametrize(
    "change", [{"calls": []}, {"calls": [CALL] * 1001}, {"end": ""}, {"content_type": "text/plain"}]
)
def test_a_malformed_batch_gets_400(api, change):
    assert post_batch(api, **{"calls": [CALL]} | change).status_code == 400


def test_an_unsupported_language_may_be_dropped_but_is_never_called_safe(analyze):
    response = analyze(GERMAN, dropUnsupportedAttributes=True)
    assert (response["attributeScores"], response["detectedLanguages"]) == ({}, ["de"])


@pytest.mark.parametrize(
    "body",
    [
        '{comment: {text: "zorbs 🌷"}, languages: ["en-GB"], requestedAttributes: {TOXICITY:{}} }',
        '{"comment": {"text": "zorbs 🌷"}, "requested_attributes": {"TOXICITY": {}}, "do_not_store": true}',
    ],
)
def test_bare_keys_and_snake_case_are_read_without_a_content_type(api, analyze, body):
    response = api.post(f"/v1alpha1/comments:analyze?key={KEY}", content=body)
    assert values(response.json()) == values(analyze("zorbs 🌷", {"TOXICITY": {}}))


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"{a:" * 50_000, b"{a: '\xff'}", b"{a: 1" + b"0" * 5000 + b"}"], ids=range(5)
)
def test_a_body_that_is_no_request_gets_400(api, body):
    assert api.post(f"/v1alpha1/comments:analyze?key={KEY}", content=body).status_code == 400


def test_the_guide_from_the_first_request_to_the_new_thresholds(api, settings, tmp_path, monkeypatch, capsys):
    def here(block):
        return block.replace("http://127.0.0.1:8080", str(api.base_url))

    monkeypatch.chdir(tmp_path)
    for name, value in {"HATESIFT_TOKEN": KEY, "HATESIFT_MODEL": settings.model, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    start, request, calibration = code_blocks("guides/perspective.md", "sh")
    google_program, detoxify_program = code_blocks("guides/perspective.md", "python")

    assert start.endswith("hatesift serve\n")  # the fixture has done this
    scores = values(json.loads(shell(here(request))))
    exec(here(google_program), {})
    exec(detoxify_program.replace('"])', f'"], model="{settings.model}")', 1), {})
    from_google, from_predict = map(json.loads, capsys.readouterr().out.splitlines())
    assert [from_google, from_predict[0]] == pytest.approx([scores["TOXICITY"]] * 2, abs=1e-2)

    rows = [f"{text},{0.9 if label == 'hate' else 0.1}" for text, label in tiny.posts(90)]
    (tmp_path / "old.csv").write_text("\n".join(["text,IDENTITY_ATTACK", *rows]))
    assert "hate" in shell(calibration).lower()
