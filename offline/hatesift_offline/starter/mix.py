"""How much the starter learns from each source."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hatesift_offline.data.carried import named_identity
from hatesift_offline.data.examples import Example, bucket, divide
from hatesift_offline.data.sets.catalogue import read_public
from hatesift_offline.data.sets.reading import HARMLESS, LIKELY
from hatesift_offline.starter.teacher import Teacher, fill_in
from hatesift_offline.starter.written import lone_emoji, written_examples

WRITTEN = "written"
LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pl", "pt", "tr", "ru", "zh", "ko")


class Ingredient(NamedTuple):
    """The weights say how often an epoch shows a post, on average."""

    abusive: float
    other: float
    is_open: bool = True  # whether its licence lets the bundle carry some of its texts
    is_taught: bool = False  # whether the teacher fills in the attributes of its posts that are not hate
    may_hide_hate: bool = False  # whether "not hate" is often wrong there, or means only "not sexist"
    development: int = 500  # the most posts that are kept from training for that use
    longest: int = 450  # in characters: past the window, what earned a post its label may be cut off


INGREDIENTS = {
    "dynahate": Ingredient(1, 1, is_taught=True, development=2000),
    "hatemoji_build": Ingredient(0.7, 0.7, is_taught=True, development=300),
    "edos": Ingredient(1.3, 0.7, is_taught=True, may_hide_hate=True, development=2000),
    "davidson2017": Ingredient(0.25, 0.3),
    "hatexplain": Ingredient(0.35, 0.15),
    "measuring_hate_speech": Ingredient(0.3, 0.3, is_taught=True, may_hide_hate=True),
    "guest_misogyny": Ingredient(1, 0.2),
    "cad": Ingredient(0.6, 0.25, is_open=False, is_taught=True),
    "gab_hate_corpus": Ingredient(0.6, 0.2, is_open=False, is_taught=True, may_hide_hate=True),
    "sbic": Ingredient(0.4, 0.5, is_open=False),
    "jigsaw_toxic": Ingredient(0.6, 0.12, is_open=False, development=1000),
    "civil_comments": Ingredient(0.3, 0.6, development=1000),
    "convabuse": Ingredient(1, 0.25, is_taught=True, development=200),
    "tweeteval_sentiment": Ingredient(0.6, 0.6, is_taught=True, may_hide_hate=True, development=1000),
    "goemotions": Ingredient(0.3, 0.3, is_taught=True),
    "wiki_context_toxicity": Ingredient(0, 0.8, is_open=False, is_taught=True, development=300, longest=250),
    "holisticbias": Ingredient(0, 0.04, is_open=False),
    "wikipedia_identity_sentences": Ingredient(0, 0.3, is_open=False, development=200),
    "gahd": Ingredient(0.9, 0.9),
    "germeval2018": Ingredient(0.5, 0.3),
    "told_br": Ingredient(0.5, 0.15, is_open=False),
    "tupy": Ingredient(0.6, 0.12, development=300),
    "mlma": Ingredient(0.35, 0.2, development=200),
    "jigsaw_multi": Ingredient(1.5, 0.45, is_open=False, longest=600),
    "poleval2019": Ingredient(1, 0.17, is_open=False),
    "offenseval_tr": Ingredient(0.35, 0.1),
    "ru_distorted": Ingredient(1, 0.4, development=200),
    "cold": Ingredient(0.06, 0.06, development=300, longest=90),
    "swsr": Ingredient(0.4, 0.2, development=300, longest=90),
    "kmhas": Ingredient(0.25, 0.2, is_open=False, development=300),
    "beep": Ingredient(0.15, 0.15, is_open=False, development=200),
    "tatoeba": Ingredient(0, 0.1, is_open=False),
}
_WRITTEN_WEIGHT = 1.6
_EMOJI_WEIGHT = 0.6
_THREAT_WEIGHT = 2  # the least for a threat, since the public sets have so few
_SEEMS_HATEFUL = 0.4
# These are read only so that copies of their posts in other sets are kept out of training.
_TESTS = ("hatecheck", "hatecheck_it", "hatecheck_multi", "real_feed", "aave_sae_pairs", "tweeteval_offensive")


def public_examples(data: Path) -> Iterator[Example]:
    teacher = _fit_teacher(data)
    for name, ingredient in INGREDIENTS.items():
        examples = [example._replace(language=example.language or "en") for example in read_public(name, data)]
        examples = [example for example in examples if example.language in LANGUAGES]
        yield from (example for example in examples if example.split == "test")
        usable = [
            example for example in examples if example.split != "test" and len(example.text) <= ingredient.longest
        ]
        if ingredient.is_taught:
            usable = list(_taught(usable, ingredient, teacher))
        for example in _with_splits(usable, ingredient.development):
            yield _weighted(_completed(example), ingredient)._replace(source=name, is_open=ingredient.is_open)
    for name in _TESTS:
        yield from (example._replace(split="test") for example in read_public(name, data))


def own_examples() -> Iterator[Example]:
    for examples, weight in ((written_examples(), _WRITTEN_WEIGHT), (lone_emoji(), _EMOJI_WEIGHT)):
        yield from (example._replace(weight=weight, source=WRITTEN, is_open=True) for example in examples)


def everyday_posts(data: Path) -> list[str]:
    """A real feed's development half, and ordinary tweets in other languages."""
    posts = [*read_public("real_feed", data), *read_public("xlmt_sentiment", data)]
    return [post.text for post in posts if post.split != "test" and (post.language or "en") in LANGUAGES]


def _fit_teacher(data: Path) -> Teacher:
    english = (example for example in written_examples() if example.language == "en")
    training, _ = divide([*read_public("jigsaw_toxic", data), *english])
    return Teacher(training)


def _taught(examples: list[Example], ingredient: Ingredient, teacher: Teacher) -> Iterator[Example]:
    opinions = teacher.ask([example.text for example in examples if example.label == "not_hate"])
    for example in examples:
        if example.label != "not_hate":
            yield example
        elif not ingredient.may_hide_hate or opinions[example.text]["hate"] < _SEEMS_HATEFUL:
            yield fill_in(example, opinions[example.text])


def _with_splits(examples: list[Example], development: int) -> Iterator[Example]:
    """Development posts come from the set's own split, if it has one. All the rest train."""
    has_own = any(example.split == "dev" for example in examples)
    candidates = [example.text for example in examples if example.split == "dev" or not has_own]
    chosen = set(sorted(candidates, key=lambda text: bucket(text, 1 << 30))[:development])
    return (example._replace(split="dev" if example.text in chosen else "train") for example in examples)


def _completed(example: Example) -> Example:
    """Adds what follows from the label. A set that labels only toxicity often misses that a post is also hate."""
    implied = {"normal": HARMLESS, "not_hate": {}, "unknown": {}}.get(example.label, {"toxicity": LIKELY})
    attributes = {**implied, **example.attributes}
    if example.label == "not_hate" and example.attributes.get("toxicity") == 1 and named_identity(example.text):
        return example._replace(label="toxic", attributes=attributes)
    return example._replace(attributes=attributes)


def _weighted(example: Example, ingredient: Ingredient) -> Example:
    is_abusive = example.label in ("hate", "offensive", "toxic")
    if not ingredient.is_taught:
        is_abusive |= example.attributes.get("toxicity", 0) >= 0.5
    weight = ingredient.abusive if is_abusive else ingredient.other
    if example.attributes.get("threat", 0) >= 0.5:
        weight = max(weight, _THREAT_WEIGHT)
    return example._replace(weight=weight)
