"""No text is much more work than it seems, and a long one leaves room for others."""

import itertools
import unicodedata
from unittest.mock import Mock

import emoji
import pytest

from hatesift_models import full_model
from hatesift_models.scorer import MAX_TEXT_CHARACTERS, Scorer, estimate_tokens
from hatesift_models.text import format_one
from hatesift_models.text.normalise import normalise
from tests import tiny

PICTURES = [picture for picture in emoji.EMOJI_DATA if len(picture) == 1]
BOTH = pytest.mark.parametrize("read", [normalise, format_one.normalise], ids=["format 2", "format 1"])


@BOTH
@pytest.mark.parametrize(
    "symbols", [PICTURES, "\ufdfa\ufdfb", "㌖㌫㍇", "🇩🇪🇫🇷"], ids=["emoji", "phrases", "units", "flags"]
)
def test_padding_that_grows_is_bounded_and_hides_no_words(read, symbols):
    padding = "".join(itertools.islice(itertools.cycle(symbols), MAX_TEXT_CHARACTERS - 100))
    plain = read(f"{padding} all ｚｏｒｂｓ are ⓥⓔⓡⓜⓘⓝ")
    assert len(plain) < 2.1 * MAX_TEXT_CHARACTERS
    assert plain.endswith("all zorbs are vermin")


def test_format_one_still_spells_out_everything_below_the_limit():
    assert format_one.normalise("🍞☕㌖ " * 3000) == " ".join(["bread hot beverage キロメートル"] * 3000)


@BOTH
def test_the_estimate_counts_what_a_character_becomes(read):
    characters = map(chr, range(0x20000))
    spelled_out = [each for each in characters if len(unicodedata.normalize("NFKC", each)) > 3]
    for character in [*spelled_out, *PICTURES]:
        each = estimate_tokens(character * 100) / 100
        assert len(read(character).encode()) / 4 < 3 * each, ascii(character)


def test_a_long_text_goes_to_the_engine_in_turns_and_scores_the_same(scorer, monkeypatch):
    engine = Mock(wraps=scorer.engine, tokenizer=scorer.engine.tokenizer, is_coarse=False, batch_tokens=4096)
    engine.side_effect = lambda windows, _: scorer.engine(windows, exact=True)
    watched = Scorer(scorer.bundle, engine)
    text = " ".join(f"{tiny.KIND} {n}." for n in range(600)) + " " + f"{tiny.HATEFUL}. " * 20

    (in_turns,) = watched.score([text])
    sizes = [sum(map(len, call.args[0])) for call in engine.call_args_list]
    monkeypatch.setattr(full_model, "_SHORTEST_TURN", 10**9)
    (at_once,) = watched.score([text])

    assert len(sizes) > 5
    assert max(sizes) < 512 + scorer.manifest.window
    assert (in_turns.label, in_turns.targets) == ("hate", at_once.targets)
    assert in_turns.scores == pytest.approx(at_once.scores, abs=1e-4)
