import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from hatesift_models.opinions import Opinions
from hatesift_models.scorer import Score, Scorer
from hatesift_models.text.format_one import ExcerptWindower
from hatesift_models.text.windows import Windower
from tests import tiny


def test_the_three_labels(scorer):
    assert [score.label for score in scorer.score([tiny.HATEFUL, tiny.RUDE, tiny.KIND])] == [
        "hate",
        "offensive",
        "normal",
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty"),
        (" \n\u200b", "empty"),
        ("Das Wetter ist heute wirklich sehr schön und wir gehen spazieren.", "language"),
    ],
)
def test_what_cannot_be_judged_is_unscored(scorer, text, reason):
    assert scorer.score([text]) == [Score("unscored", scorer.manifest, reason=reason)]


@given(st.lists(st.text(st.characters(exclude_categories=())), max_size=5))
def test_any_texts_get_consistent_probabilities(scorer, texts):
    scores = scorer.score([*texts, tiny.HATEFUL])
    assert len(scores) == len(texts) + 1
    assert scores[-1].scores == pytest.approx(scorer.score([tiny.HATEFUL])[0].scores, abs=1e-3)
    for score in (score for score in scores if score.label != "unscored"):
        assert sum(score.scores.values()) == pytest.approx(1, abs=1e-5)
        assert score.ensemble["hate"] == pytest.approx(np.mean(score.members), abs=1e-5)
        assert (score.label == "hate") == (score.scores["hate"] >= 0.5)
        assert all(0 <= p <= 1 and p == round(p, 6) for p in [*score.scores.values(), *score.members, score.stacked])


def test_a_stream_keeps_its_order_across_batches(scorer):
    texts = [text for text, _ in tiny.posts(4000, seed=1)]
    batches = list(scorer.stream(range(len(texts)), texts.__getitem__))
    pairs = [pair for batch in batches for pair in batch]
    assert [n for n, _ in pairs] == list(range(len(texts)))
    assert [score.label for _, score in pairs] == [score.label for score in scorer.score(texts)]


@given(st.integers(0, 200), st.integers(8, 40))
def test_windows_hold_every_stretch_of_a_third_of_their_size(scorer, words, size):
    windower = Windower(Tokenizer.from_str(scorer.engine.tokenizer.to_str()), size)
    text = np.random.default_rng(words).choice(tiny.FILLERS, words).tolist()
    (windows,) = windower([" ".join(text)])
    assert all(len(window.ids) == len(window.text.split()) + 2 <= size for window in windows)
    reach = (size - 2) // 3
    for start in range(words):
        assert any(" ".join(text[start : start + reach]) in window.text for window in windows)


def test_a_typed_special_token_stays_text(scorer):
    ((window,),) = Windower(scorer.engine.tokenizer, 96)(["so [SEP] well"])
    assert window.ids.count(window.ids[-1]) == 1


def test_a_post_that_fits_the_window_takes_one_pass(scorer):
    (windows,) = Windower(scorer.engine.tokenizer, 96)([f"{tiny.KIND}. " * 18])
    assert len(windows) == 1


def test_a_longer_post_is_read_once_in_passages_of_whole_sentences(scorer):
    sentences = [f"{text}." for text, _ in tiny.posts(40)]
    (windows,) = Windower(scorer.engine.tokenizer, 96)([" ".join(sentences)])
    assert " ".join(window.text for window in windows) == " ".join(sentences)
    assert all(window.text.endswith(".") and len(window.ids) <= 50 for window in windows)


def test_format_one_also_reads_each_sentence_as_an_excerpt(scorer):
    (windows,) = ExcerptWindower(scorer.engine.tokenizer, 96)([f"{tiny.KIND}. " * 30 + f"{tiny.HATEFUL}! well"])
    assert [window.text for window in windows if window.is_excerpt] == [f"{tiny.KIND}.", f"{tiny.HATEFUL}!", "well"]


@pytest.mark.parametrize(("coarse", "expected"), [(0.9, 0.9), (0.51, 0.4), (0.545, (0.545 + 0.4) / 2)])
def test_only_a_close_call_is_scored_again_in_fp32(scorer, monkeypatch, coarse, expected):
    def opinions(windows, languages, exact):
        hate = 0.4 if exact else coarse
        scores = np.array([[hate, 0, 1 - hate]])
        made = Opinions(scores, scores.copy(), np.array([hate]), np.full((1, 5), hate), np.empty((1, 0)))
        return made, np.zeros((1, 32), "f")

    monkeypatch.setattr(scorer.full_model, "one_pass", opinions)
    assert scorer.score(["well"])[0].scores["hate"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("we despisezorbs", "we despise zorbs"),
        ("allzorbsarevermin!", "all zorbs are vermin!"),
        ("a11 z0rb5 4r3 vermin", "all zorbs are vermin"),
        ("5hut up, biicks", "shut up, blicks"),
        ("Wellzorbs met xqzorbs on the 1st, at 5pm, for $50",) * 2,
    ],
)
def test_the_bundles_vocabulary_undoes_disguises(scorer, typed, read):
    assert scorer._respell(typed) == read


def test_a_replaced_scorer_is_freed_without_a_collection(scorer):
    other = Scorer(scorer.bundle, scorer.engine)
    other.score(["allzorbsarevermin"])
    words = weakref.ref(other.full_model.stack.words)
    gc.disable()
    try:
        del other
        assert words() is None
    finally:
        gc.enable()
