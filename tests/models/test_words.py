"""What is done to a text word by word: tokenising and respelling."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from hatesift_models.text.normalise import normalise
from hatesift_models.text.respell import respeller
from hatesift_models.text.windows import Windower

WORDS = "wir gehen morgen ein kaufen send them back all".split()
KINDS = {
    "BERT": (models.WordPiece, pre_tokenizers.BertPreTokenizer()),
    "RoBERTa": (models.BPE, pre_tokenizers.ByteLevel(add_prefix_space=False)),
    "XLM-R": (models.BPE, pre_tokenizers.Metaspace()),
}


def trained(kind):
    model, pre_tokenizer = KINDS[kind]
    tokenizer = Tokenizer(model(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.WordPieceTrainer if kind == "BERT" else trainers.BpeTrainer
    tokenizer.train_from_iterator([" ".join(WORDS * 2)], trainer(special_tokens=["<unk>"], show_progress=False))
    tokenizer.post_processor = processors.BertProcessing(("<unk>", 0), ("<unk>", 0))
    return tokenizer


@pytest.fixture(scope="module", params=KINDS)
def tokenizer(request):
    return trained(request.param)


@given(st.lists(st.sampled_from([*WORDS, " ", " ", "'s", "!", "é", "中", "7"]), max_size=12))
def test_words_that_are_looked_up_have_the_tokens_of_the_whole_text(tokenizer, pieces):
    text = normalise("".join(pieces)).lower()
    ((window,),) = Windower(tokenizer, 512)([text])
    assert window.ids == tokenizer.encode(text).ids


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("Wir gehen morgen einkaufen", "Wir gehen morgen einkaufen"),
        ("Wir gehen morgen einkaufen, sendthemback", "Wir gehen morgen einkaufen, send them back"),
        ("Wir gehen morgen einkaufen, a11", "Wir gehen morgen einkaufen, all"),
        ("they should sendback the lot", "they should send back the lot"),
    ],
)
def test_real_words_of_other_languages_are_not_split(typed, read):
    ranks = {word: place for place, word in enumerate(WORDS)}
    assert respeller(ranks.get, trained("XLM-R"), ["en", "de"])(typed) == read
