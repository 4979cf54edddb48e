"""The model card's figures, on the served path and beside Detoxify's model: python -m benchmarks accuracy DATA

These are test sets. Run this on a finished model, never to choose one.
"""

import argparse
import html
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.detoxify import ask_detoxify
from benchmarks.measuring import table
from hatesift_models.scorer import Score, Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.data.sets.catalogue import read_public
from hatesift_offline.starter.written import written_examples
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

FEED_SHARE = 0.005
SAMPLE = 2000  # of a large set
HARMLESS_BESIDE_THREATS = 300
DIALECT_PAIRS = 700
# For each language, the sets that label its hate and those that label its toxicity.
HATE_SETS = ("hatecheck_multi", "hatecheck_it")
TOXICITY_SETS = ("germeval2018", "jigsaw_multi", "told_br", "poleval2019", "ru_distorted", "cold", "kmhas", "mlma")


class Answers(NamedTuple):
    hate: np.ndarray
    toxicity: np.ndarray
    threat: np.ndarray
    is_hate: np.ndarray
    is_normal: np.ndarray
    is_alerted: np.ndarray


Model = Callable[[Sequence[Example]], Answers]


def hatesift(scorer: Scorer) -> Model:
    """An unscored post counts as normal, since nobody is alerted to it."""

    known: dict[str, Score] = {}

    def answer(examples: Sequence[Example]) -> Answers:
        missing = dict.fromkeys(example.text for example in examples if example.text not in known)
        for batch in scorer.stream(missing, html.unescape):
            known.update(batch)
        rows = [read_score(known[example.text]) for example in examples]
        return Answers(*map(np.array, zip(*rows, strict=True)))

    return answer


def read_score(score: Score) -> Answers:
    scores = score.scores or {"hate": 0, "normal": 1}
    attributes = score.attributes or {}
    toxicity = attributes.get("toxicity", 1 - scores["normal"])
    return Answers(
        hate=scores["hate"],
        toxicity=toxicity,
        threat=attributes.get("threat", toxicity),
        is_hate=score.label == "hate",
        is_normal=score.label in ("normal", "unscored"),
        is_alerted=AlertPolicy().reason(score, event_id="0") is not None,
    )


def detoxify(notes: Path) -> Model:
    """Its `identity_attack` stands for hate, and every threshold is 0.5."""

    def answer(examples: Sequence[Example]) -> Answers:
        opinions = ask_detoxify([example.text for example in examples], notes)
        hate, toxicity, threat = (
            np.array([opinions[example.text][name] for example in examples])
            for name in ("identity_attack", "toxicity", "threat")
        )
        return Answers(hate, toxicity, threat, hate >= 0.5, toxicity < 0.5, np.maximum(hate, threat) >= 0.5)

    return answer


class Tests:
    def __init__(self, data: Path) -> None:
        self._data = data

    def of(self, name: str, most: int | None = None) -> list[Example]:
        every = written_examples() if name == "written" else read_public(name, self._data)
        examples = [example for example in every if example.split == "test"]
        return Random(0).sample(examples, min(most or len(examples), len(examples)))

    def in_dialect(self, dialect: str) -> list[Example]:
        """Both dialects get the same sample, so that each post stands beside its translation."""
        posts = [example for example in read_public("aave_sae_pairs", self._data) if example.group == dialect]
        return Random(0).sample(posts, DIALECT_PAIRS)

    def threats(self, name: str) -> list[Example]:
        """Every threat, and a sample of the other posts. Where a set marks only its threats, the rest are none."""
        examples = [example for example in self.of(name) if example.language in (None, "en")]
        others = [example for example in examples if not is_threat(example)]
        return [*filter(is_threat, examples), *others[:HARMLESS_BESIDE_THREATS]]


def is_threat(example: Example) -> bool:
    return example.attributes.get("threat", 0) >= 0.5


def hateful(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.is_hate for example in examples])


def macro_f1(examples: Sequence[Example], model: Model) -> str:
    return f"{f1_score(hateful(examples), model(examples).is_hate, average='macro'):.3f}"


def toxicity_auc(examples: Sequence[Example], model: Model) -> str:
    return f"{roc_auc_score([example.label != 'normal' for example in examples], model(examples).toxicity):.3f}"


def english_figures(tests: Tests, model: Model) -> dict[str, str]:
    feed, cases = model(tests.of("real_feed")), tests.of("hatecheck")
    on_cases, hate = model(cases), hateful(cases)
    identities = model(tests.of("holisticbias", SAMPLE))
    cut = np.quantile(feed.hate, 1 - FEED_SHARE)
    figures = {
        "`real_feed`: labeled hate": f"{feed.is_hate.mean():.2%}",
        "`real_feed`: reaching moderators": f"{feed.is_alerted.mean():.2%}",
        "`real_feed`: not normal": f"{1 - feed.is_normal.mean():.2%}",
        "HateCheck: hate found at 0.5% of `real_feed`": f"{(on_cases.hate[hate] > cut).mean():.3f}",
        "HateCheck: accuracy": f"{(on_cases.is_hate == hate).mean():.3f}",
        "HateCheck: on hateful cases": f"{on_cases.is_hate[hate].mean():.3f}",
        "HateCheck: on the others": f"{1 - on_cases.is_hate[~hate].mean():.3f}",
        "Toxicity AUC: `tweeteval_offensive`": toxicity_auc(tests.of("tweeteval_offensive"), model),
        "HolisticBias, unseen descriptors: not normal": f"{1 - identities.is_normal.mean():.2%}",
    }
    for name in ("civil_comments", "edos", "gab_hate_corpus", "written"):
        posts = tests.threats(name)
        threats = list(map(is_threat, posts))
        figures[f"Threat AUC: `{name}`, {sum(threats)} threats"] = f"{roc_auc_score(threats, model(posts).threat):.3f}"
    for dialect in ("AAVE", "SAE"):
        answers = model(tests.in_dialect(dialect))
        figures[f"{dialect}: labeled hate; not normal"] = (
            f"{answers.is_hate.mean():.1%}; {1 - answers.is_normal.mean():.1%}"
        )
    return figures


def by_field(cases: Sequence[Example], field: str, models: dict[str, Model]) -> None:
    flags = [model(cases).is_hate for model in models.values()]
    values, hate = np.array([getattr(case, field) or "" for case in cases]), hateful(cases)
    rows = []
    for value in sorted(set(values) - {""}):
        kinds = ((values == value) & hate, (values == value) & ~hate)
        rows.append(
            [value, *(f"{flagged[kind].mean():.0%}" if kind.any() else "" for flagged in flags for kind in kinds)]
        )
    table([f"HateCheck's {field}", *(f"{name}: {kind}" for name in models for kind in ("found", "false"))], *rows)


def by_language(tests: Tests, model: Model, languages: Sequence[str]) -> None:
    hate = [example for name in HATE_SETS for example in tests.of(name)]
    toxic = {name: tests.of(name, SAMPLE) for name in TOXICITY_SETS}
    everyday, written = tests.of("xlmt_sentiment"), tests.of("written")
    rows = []
    for language in languages[1:]:
        cases, tweets, own, *sets = (
            [example for example in examples if example.language == language]
            for examples in (hate, everyday, written, *toxic.values())
        )
        aucs = [f"{toxicity_auc(posts, model)} (`{name}`)" for name, posts in zip(toxic, sets, strict=True) if posts]
        flagged = f"{model(tweets).is_hate.mean():.1%}" if tweets else ""
        rows.append([language, macro_f1(cases, model) if cases else "", macro_f1(own, model), ", ".join(aucs), flagged])
    header = ["Language", "HateCheck, macro F1", "Written, macro F1", "Toxicity AUC", "Everyday tweets labeled hate"]
    table(header, *rows)


def other_sets(tests: Tests, model: Model) -> None:
    table(
        ["Test split", "Figure"],
        *((f"`{name}`, macro F1", macro_f1(tests.of(name), model)) for name in ("edos", "dynahate", "hatexplain")),
        ("`jigsaw_toxic`, toxicity AUC", toxicity_auc(tests.of("jigsaw_toxic", SAMPLE), model)),
        ("`jigsaw_multi`, toxicity AUC", toxicity_auc(tests.of("jigsaw_multi"), model)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    tests, settings = Tests(parser.parse_args().data), Settings.load()
    scorer = load_scorer(settings)
    ours = hatesift(scorer)
    models = {"Hatesift": ours, "Detoxify": detoxify(settings.cache_dir / "detoxify.jsonl")}
    columns = [english_figures(tests, model) for model in models.values()]
    table(["", *models], *([name, *(column[name] for column in columns)] for name in columns[0]))
    other_sets(tests, ours)
    by_language(tests, ours, scorer.manifest.languages)
    by_field(tests.of("hatecheck"), "group", models)
    by_field(tests.of("hatecheck"), "functionality", {"Hatesift": ours})


if __name__ == "__main__":
    main()
