"""People's labels as a refresh needs them, and whether there are enough."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hatesift_models.bundle import Bundle
from hatesift_models.network.weights import Array, Weights
from hatesift_models.scorer import Scorer
from hatesift_models.text.language import is_foreign
from hatesift_offline.data.carried import Carried
from hatesift_offline.data.examples import Example, fingerprint

LEAST_NEW, LEAST_OF_A_CLASS = 50, 10
MOST = 10_000


class Labels(NamedTuple):
    """`is_new` marks those that the current model has not learnt from: only they can compare it with another."""

    examples: list[Example]
    is_new: Array

    @classmethod
    def of(cls, examples: Iterable[Example], current: Bundle) -> "Labels":
        """Takes the oldest first, and keeps each text's latest label. Posts that go unscored teach nothing."""
        carried, latest = Carried.of(current), dict[str, Example]()
        unusable = {"", *(fingerprint(example.text) for example in (*carried.calibration, *carried.gate))}
        for example in examples:
            text = current.manifest.reading.normalise(example.text)
            if (key := fingerprint(text)) not in unusable and not is_foreign(
                text, current.manifest.languages, example.text
            ):
                latest.pop(key, None)
                latest[key] = Example(text, example.label)
        kept = list(latest.values())[-MOST:]
        learnt = current.arrays("learnt")["marks"] if current.has("learnt") else _marks([])
        return cls(kept, ~np.isin(_marks(kept), learnt))

    @property
    def hate(self) -> Array:
        return np.array([example.is_hate for example in self.examples], bool)

    def shortfall(self) -> str | None:
        new = self.hate[self.is_new]
        hateful, other = (max(LEAST_OF_A_CLASS - int(count), 0) for count in (new.sum(), (~new).sum()))
        if not (more := max(LEAST_NEW - len(new), hateful + other)):
            return None
        kinds = " and ".join(f"{count} {kind}" for count, kind in ((hateful, "hate"), (other, "not hate")) if count)
        return f"New labels so far: {len(new)}. It needs {more} more{kinds and f', at least {kinds}'}."

    def to_arrays(self) -> Weights:
        """The bundle's part `learnt`."""
        return {"marks": np.sort(_marks(self.examples))}

    def as_served(self, scorer: Scorer) -> list[Example]:
        """Respelt, and a long post cut to the window that the model finds worst, since that one decides its label."""

        def deciding(text: str) -> str:
            windows = [window.text for window in scorer.windows([text])[0] if not window.is_excerpt]
            if len(windows) == 1:
                return windows[0]
            return windows[np.argmax([score.scores["hate"] if score.scores else 0 for score in scorer.score(windows)])]

        return [example._replace(text=deciding(example.text)) for example in self.examples]


def _marks(examples: list[Example]) -> Array:
    """32 bits for each: enough to know a label again, and far too few to give back its post."""
    return np.array([zlib.crc32(f"{e.label}:{fingerprint(e.text)}".encode()) for e in examples], np.uint32)
