"""A refresh learns from verdicts. In the tiny language, abuse has found a code word: the letter x."""

import tomllib
from random import Random

import pytest

from hatesift_models.network import cpu_forms
from hatesift_models.network.cpu_build import build
from hatesift_offline.data.examples import Example
from hatesift_offline.recipe import Recipe
from hatesift_offline.refresh import refitting
from hatesift_offline.refresh.old_examples import choose_private, keep_private
from hatesift_offline.training.train import Material, train
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.refresh.once import refresh_once
from hatesift_stream.refresh.versions import registry_of
from hatesift_stream.review import labels, opening, verdicts
from hatesift_stream.review.verdicts import ABUSES, Opinion
from tests import tiny
from tests.desk.making import alert
from tests.desk.serving import visitor
from tests.offline.test_training import serve

NAMED = ("threat", "insult", "sexual_explicit")
# For each attribute, the label of the training posts that have it.
OLD_LABELS = {"threat": "hate", "insult": "offensive", "sexual_explicit": "hate", "profanity": "hate"}


def promote_a_model_with_attributes(settings, backbone, folder):
    examples = [
        Example(text, label, attributes={name: float(label == old) for name, old in OLD_LABELS.items()})
        for text, label in tiny.posts(900)
    ]
    recipe = Recipe.of(tomllib.loads(tiny.recipe(backbone)), {"members": {"count": 2}})
    bundle = train(Material(examples), recipe, "cpu", folder / "training", folder)
    registry = registry_of(settings)
    registry.publish(bundle)
    registry.promote(bundle.manifest.version, None)
    keep_private(registry, bundle.manifest.version, choose_private(examples, [], 0))
    return bundle


def judge_coded_posts(store):
    """They are one pile-on, so that ten are saved at once."""
    draw = Random(0)
    opinions = {"x": Opinion("offensive", abuse=tuple(ABUSES)), "lovely": Opinion("normal")}
    for word in [*opinions] * 60:
        text = " ".join([*draw.sample(tiny.FILLERS, 3), f"the {draw.choice(tiny.THINGS)} is {word}"])
        store.take(alert(text, text, reply_to="p"))
    ana = store.hire("ana")
    for entry in store.waiting() * 12:
        rows = opening.open_item(store.engine, ana, entry.id).rows
        chosen = {row.post.event: opinions[row.post.alert.text.partition(" is ")[2]] for row in rows}
        verdicts.judge(store.engine, ana, entry.id, chosen)


def test_a_refresh_learns_the_abuse_that_verdicts_name(sqlite_store, tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(cpu_forms, "_build", build)
    monkeypatch.setitem(refitting._TUNING, "members", refitting._TUNING["members"] | {"learning_rate": 0.005})
    monkeypatch.setattr(refitting, "_SHOWINGS", 1200)
    settings = sqlite_store.settings
    parent = promote_a_model_with_attributes(settings, tiny_backbone, tmp_path)
    judge_coded_posts(sqlite_store)

    report = refresh_once(settings, full=False)
    assert report.outcome == "promoted", report.reason
    (before,) = serve(parent).score(["the soup is x"])
    after, harmless = serve(registry_of(settings).find(None)).score(["the soup is x", "the soup is lovely"])
    assert not any(map(before.has, NAMED))
    assert tuple(filter(after.has, OLD_LABELS)) == NAMED, "profanity was not named"
    assert not any(map(harmless.has, OLD_LABELS))


@pytest.mark.parametrize(
    ("abuse", "attribute"), [("threat", "threat"), ("insult", "insult"), ("sexual_harassment", "sexual_explicit")]
)
def test_each_abuse_rates_only_its_own_attribute(sqlite_store, abuse, attribute):
    sqlite_store.take(alert(1))
    visitor(sqlite_store).judge("offensive", **{f"abuse-{stable_hash(alert(1)['event_id'])}": abuse})
    assert [label.attributes for label in labels.training_labels(sqlite_store.engine)] == [{attribute: 1}]
