"""What the starter learns from, as far as it lies in the project or needs no data set."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_offline.data.examples import Example
from hatesift_offline.data.sets.catalogue import PUBLIC_SETS
from hatesift_offline.data.variation import draw_epoch, epoch_size, vary
from hatesift_offline.starter.mix import INGREDIENTS, LANGUAGES, WRITTEN
from hatesift_offline.starter.rounds import Round
from hatesift_offline.starter.teacher import Teacher, fill_in
from hatesift_offline.starter.written import written_examples

ALARMED = {
    "toxicity": 0.9,
    "severe_toxicity": 0.0,
    "profanity": 0.02,
    "threat": 0.0,
    "insult": 0.6,
    "hate": 0.05,
}


def test_every_language_has_written_hate_threats_and_harmless_posts_in_every_split():
    kinds = Counter()
    for example in written_examples():
        kinds[example.language, example.split, example.label] += 1
        kinds[example.language, example.split, "threat"] += example.attributes["threat"] > 0
    for language in LANGUAGES:
        assert all(kinds[language, "train", kind] > 30 for kind in ("hate", "normal", "threat"))
        assert all(kinds[language, split, kind] for split in ("dev", "test") for kind in ("hate", "normal"))


def test_every_set_that_shapes_weights_has_a_licence_and_a_credit():
    assert all(PUBLIC_SETS[name].licence and PUBLIC_SETS[name].authors for name in INGREDIENTS)


def test_no_share_alike_text_is_carried():
    carried = [name for name, ingredient in INGREDIENTS.items() if ingredient.is_open]
    assert not [name for name in carried if "SA" in PUBLIC_SETS[name].licence]


def test_the_teacher_is_not_trusted_on_harmless_talk_of_identity():
    on_identity = fill_in(Example("I am a proud gay man", "not_hate"), ALARMED).attributes
    on_a_person = fill_in(Example("what a clown he is", "not_hate"), ALARMED).attributes
    assert (on_identity["toxicity"], "insult" in on_identity) == (0.1, False)
    assert (on_a_person["toxicity"], on_a_person["insult"]) == (0.9, 0.6)


def test_the_teacher_learns_each_attribute_from_the_rows_that_give_it():
    kind = Example("have a lovely day", "normal", attributes=dict.fromkeys(ALARMED, 0))
    rude = Example("you stupid clown", "offensive", attributes={"toxicity": 1, "insult": 1, "threat": 0})
    violent = Example("they should all be shot", "hate", attributes=dict.fromkeys(ALARMED, 1) | {"insult": 0})
    opinions = Teacher([kind, rude, violent] * 30).ask(["Stupid clown!", "A lovely day."])
    likely = {text: {name for name, chance in opinion.items() if chance > 0.5} for text, opinion in opinions.items()}
    assert likely["A lovely day."] == set()
    assert likely["Stupid clown!"] >= {"toxicity", "insult"}
    assert "threat" not in likely["Stupid clown!"]


def test_what_a_set_says_outranks_the_teacher():
    assert fill_in(Example("hi", "not_hate", attributes={"toxicity": 0.2}), ALARMED).attributes["toxicity"] == 0.2


def test_a_round_leaves_out_its_unused_examples_but_no_test_row():
    examples = [Example(split, "hate", split, source=WRITTEN) for split in ("train", "test")]
    public_only = Round(hard_sets=1, other_sets=1, written=0, mends=0, learning_rate=1e-4)
    assert [example.text for example in public_only.examples(examples)] == ["test"]


@given(st.lists(st.floats(0.05, 3), min_size=40, max_size=60))
def test_epochs_show_each_example_as_often_as_its_weight_says(weights):
    examples = [Example(str(n), "normal", weight=weight) for n, weight in enumerate(weights)]
    epochs = [draw_epoch(examples, epoch) for epoch in range(50)]
    shown = Counter(example.text for epoch in epochs for example in epoch)
    assert {len(epoch) for epoch in epochs} == {epoch_size(examples)}
    assert [shown[example.text] / 50 for example in examples] == pytest.approx(weights, rel=0.3, abs=0.06)


def test_a_post_is_buried_only_in_harmless_text_of_its_language():
    examples = [
        Example("zz", "hate", language="en"),
        Example("aa aa", "normal", language="en"),
        Example("bb bb", "normal", language="de"),
        Example("cc cc", "not_hate", attributes={"toxicity": 0.9}, language="en"),
    ]
    words = {word for post in vary(examples * 300, Random(0)) if post.is_hate for word in post.text.split()}
    assert words & {"aa", "bb", "cc"} == {"aa"}
