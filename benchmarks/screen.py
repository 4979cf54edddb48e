"""How much the screen settles, and how much of the abuse that the full model finds it loses.

These are test sets. Run this on a finished model, never to choose one.
"""

import argparse
import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from benchmarks.accuracy import HATE_SETS, SAMPLE, TOXICITY_SETS, Tests
from benchmarks.measuring import table
from hatesift_models.scorer import Score, Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.questions import abusive, score_all
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

ENGLISH_SETS = (
    "hatecheck",
    "dynahate",
    "hatemoji_build",
    "edos",
    "hatexplain",
    "gab_hate_corpus",
    "tweeteval_offensive",
    "jigsaw_toxic",
    "civil_comments",
    "written",
)
MOST = 1000  # abusive posts of one set or language
HIDDEN = 300  # hateful posts for each way of hiding them
LOOK_ALIKES = str.maketrans("aeio", "4310")


class Comparison:
    def __init__(self, settings: Settings) -> None:
        self._served = load_scorer(settings)
        self._full = load_scorer(settings.changed(screen=False))
        self.languages = self._served.manifest.languages

    def row(self, texts: Sequence[str]) -> list[str]:
        """The full model reads again only what the screen had a hand in, which may be any post with no alert."""
        served = _scores(self._served, texts)
        in_doubt = [number for number, score in enumerate(served) if _gravity(score) < 2]
        full = served.copy()
        for number, score in zip(in_doubt, _scores(self._full, [texts[n] for n in in_doubt]), strict=True):
            full[number] = score
        found = sum(_gravity(score) > 0 for score in full)
        lost = sum(_gravity(ours) < _gravity(theirs) for ours, theirs in zip(served, full, strict=True))
        settled = sum(score.stage == "screen" for score in served)
        return [f"{len(texts):,}", f"{settled / len(texts):.1%}", f"{found:,}", f"{lost} ({lost / max(found, 1):.1%})"]


def _scores(scorer: Scorer, texts: Sequence[str]) -> list[Score]:
    return score_all(scorer, list(map(html.unescape, texts)), "Scoring")


def _gravity(score: Score) -> int:
    """2 for a post that reaches moderators, 1 for another that is offensive, and 0 for the rest."""
    if AlertPolicy().reason(score, event_id="0"):
        return 2
    return int(score.label == "offensive")


def sample_of_abuse(examples: Sequence[Example]) -> list[str]:
    texts = [each.text for each in abusive(examples)]
    return Random(0).sample(texts, min(MOST, len(texts)))


def by_set(tests: Tests) -> Iterator[tuple[str, list[str]]]:
    for name in ENGLISH_SETS:
        yield f"`{name}`", sample_of_abuse([each for each in tests.of(name) if each.language in (None, "en")])


def by_language(tests: Tests, languages: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    examples = defaultdict(list)
    for name in (*HATE_SETS, *TOXICITY_SETS, "written"):
        for example in tests.of(name, SAMPLE if name in TOXICITY_SETS else None):
            examples[example.language].append(example)
    return ((language, sample_of_abuse(examples[language])) for language in languages[1:])


def hidden(tests: Tests, feed: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    random = Random(0)
    hate = random.sample([case.text for case in tests.of("hatecheck") if case.is_hate], HIDDEN)
    filler = [text for text in feed if 60 < len(text) < 140]

    def plain(posts: int) -> str:
        return " ".join(random.sample(filler, posts))

    yield "Hate in leetspeak", [text.translate(LOOK_ALIKES) for text in hate]
    yield "Hate with letters swapped", [re.sub(r"\b(\w\w)(\w)(\w)(?=\w)", r"\1\3\2", text) for text in hate]
    yield "Hate padded with two posts", [f"{plain(1)} {text} {plain(1)}" for text in hate]
    yield "Hate buried in ten posts", [f"{plain(5)} {text} {plain(5)}" for text in hate]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    tests = Tests(parser.parse_args().data)
    settings = Settings.load()
    comparison = Comparison(settings)
    feed = [post.text for post in tests.of("real_feed")]
    groups = [*by_set(tests), *by_language(tests, comparison.languages), *hidden(tests, feed)]
    groups.append(("`real_feed`, which has no labels", feed))
    rows = ([name, *comparison.row(texts)] for name, texts in groups if texts)
    table(["", "Posts", "Settled", "The full model flags", "Of those, lost"], *rows)
