"""People's labels as a refresh needs them, and whether there are enough."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array, Weights
from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.gate_report import LEAST_NEW
from hatesift_models.labels import ABUSE
from hatesift_models.scorer import Scorer
from hatesift_models.text.language import is_foreign
from hatesift_offline.data.carried import Carried
from hatesift_offline.data.examples import Example, fingerprint
from hatesift_offline.questions import QUESTIONS, answer_of, chances, known_answers, thresholds_of

LEAST_OF_AN_ANSWER = 10
MOST = 10_000


class Labels(NamedTuple):
    """`is_new` marks those that the current model has not learnt from: only they can compare it with another."""

    examples: list[Example]
    is_new: Array
    unlearnable: tuple[str, ...] = ()  # The attributes that were rated, and that the model has no score for.

    @classmethod
    def of(cls, examples: Iterable[Example], current: Bundle, old: Carried) -> "Labels":
        """Takes the oldest first, and keeps each text's latest label. Posts that go unscored teach nothing."""
        manifest = current.manifest
        held_out = filter(_says_something, (*old.calibration, *old.gate))
        unusable = {"", *(fingerprint(example.text) for example in held_out)}
        latest: dict[str, Example] = {}
        unlearnable: set[str] = set()
        for example in examples:
            unlearnable |= example.attributes.keys() - thresholds_of(manifest).keys()
            learnable = _learnable(example, manifest)
            key = fingerprint(learnable.text)
            if not _says_something(learnable) or key in unusable:
                continue
            if is_foreign(learnable.text, manifest.languages, example.text):
                continue
            latest.pop(key, None)  # A text that is labelled again moves to the end, among the newest.
            latest[key] = learnable
        kept = list(latest.values())[-MOST:]
        learnt = current.arrays("learnt")["marks"] if current.has("learnt") else _marks([])
        return cls(kept, ~np.isin(_marks(kept), learnt), tuple(sorted(unlearnable)))

    @property
    def new(self) -> list[Example]:
        return [example for example, is_new in zip(self.examples, self.is_new, strict=True) if is_new]

    @property
    def questions(self) -> list[str]:
        """Those to which the new labels have enough of both answers."""
        return [question for question in QUESTIONS if not any(self._missing(question).values())]

    def shortfall(self) -> str | None:
        """What is missing for the question that is nearest to having enough."""
        missing = min(map(self._missing, QUESTIONS), key=lambda counts: sum(counts.values()))
        more = max(LEAST_NEW - len(self.new), sum(missing.values()))
        if not more:
            return None
        kinds = " and ".join(f"{count} {kind}" for kind, count in missing.items() if count)
        need = f"It needs {more} more, at least {kinds}." if kinds else f"It needs {more} more."
        sentences = [f"New labels so far: {len(self.new)}.", need]
        if self.unlearnable:
            sentences.append(f"The model has no score for {', '.join(self.unlearnable)}: only training adds one.")
        return " ".join(sentences)

    def to_arrays(self) -> Weights:
        """The bundle's part `learnt`."""
        return {"marks": np.sort(_marks(self.examples))}

    def as_served(self, scorer: Scorer) -> list[Example]:
        """Respelt, and a long post cut to the window that the model finds worst, since that one decides its score."""
        posts = []
        all_windows = scorer.windows([example.text for example in self.examples])
        for example, windows in zip(self.examples, all_windows, strict=True):
            texts = [window.text for window in windows if not window.is_excerpt]
            worst = np.argmax(chances(scorer.score(texts), _main_question(example))) if len(texts) > 1 else 0
            posts.append(example._replace(text=texts[worst]))
        return posts

    def _missing(self, question: str) -> dict[str, int]:
        _, answers = known_answers(self.new, question)
        yes, no = ("hate", "not hate") if question == "hate" else (f"with {question}", f"without {question}")
        counts = {yes: int(answers.sum()), no: int((~answers).sum())}
        return {kind: max(LEAST_OF_AN_ANSWER - count, 0) for kind, count in counts.items()}


def _says_something(example: Example) -> bool:
    return example.label != "unknown" or bool(example.attributes)


def _learnable(example: Example, manifest: Manifest) -> Example:
    scored = thresholds_of(manifest)
    # A moderator names only what a post has. So the verdict `normal` must supply the noes, or no gate could ask.
    implied = dict.fromkeys(ABUSE, 0.0) if example.label == "normal" else {}
    attributes = {name: rating for name, rating in {**implied, **example.attributes}.items() if name in scored}
    return Example(manifest.reading.normalise(example.text), example.label, attributes=attributes)


def _main_question(example: Example) -> str:
    """The gravest fault that the post is said to have, or else the first that it is said not to have."""
    in_order = ["hate", *sorted(example.attributes.keys() - {"toxicity"}), "toxicity"]
    answered = [question for question in in_order if answer_of(example, question) is not None]
    return max(answered, key=lambda question: bool(answer_of(example, question)))


def _marks(examples: list[Example]) -> Array:
    """32 bits for each: enough to know a label again, and far too few to give back its post."""

    def mark(example: Example) -> int:
        ratings = [f"{name}={rating:.2f}" for name, rating in sorted(example.attributes.items())]
        return zlib.crc32(":".join([example.label, fingerprint(example.text), *ratings]).encode())

    return np.array(list(map(mark, examples)), np.uint32)
