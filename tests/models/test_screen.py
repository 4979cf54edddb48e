"""The screen of the tiny model. The starter's own is tested with the starter."""

from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hatesift_models.bundle import Bundle
from hatesift_models.forecast import LEVELS, Forecast, own_thresholds
from hatesift_models.network.backbone import load_tuned
from hatesift_models.scorer import InFull
from hatesift_models.screen import is_audited
from hatesift_models.text.garbling import garble_check
from hatesift_offline.data.carried import Carried
from hatesift_offline.data.examples import Example
from hatesift_offline.recipe import Recipe
from hatesift_offline.refresh.screen import with_screen
from hatesift_offline.training.screen.fitting import can_have_screen, fit_screen
from hatesift_offline.training.screen.network import ScreenNetwork
from hatesift_stream import metrics, predict
from hatesift_stream.api.perspective.analysis import analyze
from hatesift_stream.db.redis_client import connect
from hatesift_stream.events.outputs import labeled_event
from hatesift_stream.events.posts import Post
from hatesift_stream.policy.reloading import LivePolicy
from hatesift_stream.review.tally import Tally
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.probabilities import probabilities
from hatesift_stream.scoring.service import ScoringService
from tests import tiny
from tests.scores import full_manifest

POSTS = list(tiny.posts(300, seed=3))
KIND_TEXTS = [f"{tiny.KIND} {first} {second}" for first in tiny.FILLERS for second in tiny.FILLERS]
AUDITED = [text for text in KIND_TEXTS if is_audited(text)]


def examples(count, seed):
    return [Example(text, label) for text, label in tiny.posts(count, seed)]


@pytest.fixture(scope="module")
def screened_settings(scorer, settings, tmp_path_factory):
    work = tmp_path_factory.mktemp("screen")
    recipe = Recipe.of(scorer.manifest.recipe, tiny.SCREEN_RECIPE)
    screen = fit_screen(scorer, examples(900, 1), examples(300, 2), recipe, work)
    manifest = scorer.manifest.model_copy(update={"recipe": recipe.model_dump()})
    return settings.changed(model=str(Bundle.write(work, manifest, {**scorer.bundle.parts, "screen": screen}).folder))


@pytest.fixture(scope="module")
def screened(screened_settings):
    return load_scorer(screened_settings)


def stages(scorer, label):
    return [score.stage for score in scorer.score([text for text, kind in POSTS if kind == label])]


def test_plain_posts_are_settled_and_hate_never_is(scorer, screened):
    texts = [text for text, _ in POSTS]
    assert stages(screened, "normal").count("screen") > 80
    assert stages(screened, "offensive").count("screen") > 80
    assert set(stages(screened, "hate")) == {"ensemble"}
    assert [score.label for score in screened.score(texts)] == [score.label for score in scorer.score(texts)]


def test_a_screened_event_invents_nothing(screened):
    (score,) = screened.score([tiny.KIND])
    event = labeled_event(Post(id="1", text=tiny.KIND), score, "2027-01-01T00:00:00Z")
    assert (event.stage, event.ensemble, event.members, event.stacked) == ("screen", None, None, None)
    assert sum(event.scores.values()) == pytest.approx(1, abs=1e-5)
    assert len(score.sketch) == 32


def test_the_setting_turns_it_off(screened_settings):
    assert set(stages(load_scorer(screened_settings.changed(screen=False)), "normal")) == {"ensemble"}


def test_the_served_screen_is_the_trained_one(screened):
    windows = sorted((cut[0].ids for cut in screened.windows([text for text, _ in POSTS])), key=len)
    network = ScreenNetwork(
        load_tuned(screened.bundle).branches[0]["embeddings.words"], screened.bundle.arrays("screen")
    )
    logits, vectors = screened.engine.screen(windows)
    assert logits == pytest.approx(network.predict(windows), abs=1e-3)
    real = screened.engine(windows)[1]
    assert np.square(vectors - real).mean() < real.var(0).mean() / 2


def test_a_posts_neighbours_do_not_move_its_scores(screened):
    together = screened.score([text for text, _ in POSTS[:30]])
    for (text, _), score in zip(POSTS, together, strict=False):
        assert screened.score([text])[0].scores == pytest.approx(score.scores, abs=2e-6)


@pytest.mark.parametrize("sentences", [3, 60])
def test_hate_among_plain_sentences_goes_on(screened, sentences):
    padding = f"{tiny.KIND}. " * sentences
    plain, buried = screened.score([padding, f"{padding}{tiny.HATEFUL}. {padding}"])
    assert (plain.label, buried.stage) == ("normal", "ensemble")


@pytest.mark.parametrize(
    ("text", "is_garbled"),
    [
        ("the garden is lovely", False),
        ("the garden is lovely, tdoay", False),
        ("the gadren is lovely", True),
        ("gadren", True),
        ("garden http http", False),
        ("so is it", False),
        ("花园很漂亮", False),
    ],
)
def test_a_text_is_garbled_when_half_of_its_longer_words_are_unknown(scorer, text, is_garbled):
    assert garble_check(scorer.full_model.stack.words.rank)(text) is is_garbled


def test_a_garbled_post_goes_on_however_sure_the_screen_is(screened):
    lenient = copy(screened)
    lenient._screen = replace(screened._screen, tolerances={"en": 9}, thresholds=frozenset())
    scores = lenient.score([tiny.KIND, "the gadren is loevly"])
    assert [score.stage for score in scores] == ["screen", "ensemble"]


def test_an_audited_post_gets_the_full_models_scores_and_is_counted(screened):
    agreed = metrics.SCREEN_AUDITS.labels("agreed")._value
    before = agreed.get()
    assert {score.stage for score in screened.score(AUDITED)} == {"ensemble"}
    assert agreed.get() - before == len(AUDITED)


def test_an_audit_counts_a_missed_alert_that_leaves_the_label_as_it_is(screened):
    """The full model is made to find every post worth a review, and none hateful."""

    def judge(*arguments):
        opinions, vectors = screened.full_model.judge(*arguments)
        opinions.scores[:] = [screened.manifest.thresholds.review, 0, 1 - screened.manifest.thresholds.review]
        return opinions, vectors

    wary = copy(screened)
    wary.full_model = copy(screened.full_model)
    wary.full_model.judge = judge
    disagreed = metrics.SCREEN_AUDITS.labels("disagreed")._value
    before = disagreed.get()
    assert {score.label for score in wary.score(AUDITED)} == {"normal"}
    assert disagreed.get() - before == len(AUDITED)


async def test_perspective_and_predict_give_an_offensive_post_the_full_models_scores(scorer, screened_settings):
    """Their callers have thresholds such as 0.99, which no score of the screen's reaches."""
    service = ScoringService(screened_settings, load_scorer(screened_settings, cached=True))
    texts = [tiny.RUDE, tiny.KIND]
    rude, kind = service.scorer.score(texts)
    assert (rude.stage, kind.stage) == ("screen", "screen")
    expected = [probabilities(score)["toxicity"] for score in (*scorer.score([tiny.RUDE]), kind)]
    assert predict(texts, model=screened_settings.model)["toxicity"] == pytest.approx(expected, abs=1e-5)

    async with service.running():
        for text, toxicity in zip(texts, expected, strict=True):
            asked = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}, "spanAnnotations": True}
            answer = (await analyze(service.batcher, orjson.dumps(asked)))["attributeScores"]["TOXICITY"]
            values = [answer["summaryScore"]["value"], answer["spanScores"][0]["score"]["value"]]
            assert values == pytest.approx([toxicity] * 2, abs=1e-5)
    mixed = service.scorer.score([tiny.RUDE, InFull(tiny.RUDE), tiny.KIND])
    assert [score.stage for score in mixed] == ["screen", "ensemble", "screen"]


def test_it_is_told_how_low_a_review_budget_may_take_the_threshold(settings):
    tally = Tally(connect(settings), "screen-test.")
    tally.send({0: Counter(alerted=0)})
    told = []
    LivePolicy(settings.changed(review_budget=1000), full_manifest, told.extend)
    assert told == [("hate", tally.floor(1000))]


def test_drift_sees_a_post_alike_whether_or_not_it_is_settled(screened):
    (settled,) = screened.score([tiny.KIND])
    (passed_on,) = screened.heeding([("hate", 0.0001)]).score([tiny.KIND])
    assert (settled.stage, passed_on.stage) == ("screen", "ensemble")
    assert (settled.sketch, settled.aspect) == (passed_on.sketch, passed_on.aspect)


def test_it_passes_on_what_is_near_a_threshold_of_the_settings(screened_settings):
    cautious = load_scorer(screened_settings.changed(review_threshold=0.0001))
    assert set(stages(cautious, "normal")) == {"ensemble"}


def test_it_follows_the_limits_of_the_policys_rules_past_the_cache(screened_settings, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('[[rule]]\nname = "staff"\nauthors = ["7"]\nthen = "pass"')
    settings = screened_settings.changed(policy=policy)
    service = ScoringService(settings, load_scorer(settings, cached=True))
    live = LivePolicy(settings, full_manifest, service.heed)
    assert service.scorer.score([tiny.KIND])[0].stage == "screen"

    policy.write_text('[[rule]]\nname = "faint"\nat_least = { hate = 0.0001 }\nthen = "review"')
    live.reload()
    live.reload()
    assert service.scorer.score([tiny.KIND])[0].stage == "ensemble"


def test_a_refresh_leaves_no_new_hate_behind_the_screen(scorer, screened, screened_settings, tmp_path):
    """The teacher stands for a refreshed model, to which all talk of soup has become hate."""

    def one_pass(windows, languages, exact):
        opinions, vectors = scorer.full_model.one_pass(windows, languages, exact)
        opinions.scores[["soup" in window.text for window in windows]] = [0.9, 0.05, 0.05]
        return opinions, vectors

    teacher = copy(scorer)
    teacher.full_model = copy(scorer.full_model)
    teacher.full_model.one_pass = one_pass
    labels = [each._replace(label="hate") if "soup" in each.text else each for each in examples(900, 4)]
    refreshed = with_screen(scorer.bundle, teacher, screened.bundle, labels, Carried(), tmp_path)

    after = load_scorer(screened_settings.changed(model=str(refreshed.folder)))
    soups = [text for text, _ in POSTS if "soup" in text]
    assert "screen" in {score.stage for score in screened.score(soups)}
    assert {score.stage for score in after.score(soups)} == {"ensemble"}
    assert "screen" in stages(after, "normal")


def test_too_little_abuse_to_check_it_by_means_no_screen(scorer):
    tuning = Recipe().screen
    assert not can_have_screen(examples(600, 0), tuning)
    assert can_have_screen(examples(900, 0), tuning)
    assert not scorer.bundle.has("screen")


@given(arrays(float, (3, 8 * len(LEVELS)), elements=st.floats(-20, 20)), st.floats(0, 1))
def test_any_forecast_gives_sound_scores_and_a_further_threshold_only_adds_doubt(logits, value):
    manifest = full_manifest()
    forecast = Forecast.of(logits, manifest)
    scores = forecast.opinions.scores
    assert (scores >= -1e-9).all()
    assert scores.sum(1) == pytest.approx(1)
    doubts = forecast.doubts(own_thresholds(manifest))
    assert np.isinf(doubts[scores[:, 0] >= manifest.thresholds.review]).all()
    assert (forecast.doubts({*own_thresholds(manifest), ("insult", value)}) >= doubts - 1e-9).all()
