"""The one way from text to scores, behind every command."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from hatesift_models.batches import batches
from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.fusion import sigmoid
from hatesift_models.labels import HATE
from hatesift_models.network.engine import LANE, Engine
from hatesift_models.network.weights import Array
from hatesift_models.sketch import SKETCH_SIZE, Sketcher
from hatesift_models.stack import Stack
from hatesift_models.targets import TargetModel
from hatesift_models.text.language import is_foreign
from hatesift_models.text.normalise import normalise
from hatesift_models.text.respell import Respeller
from hatesift_models.text.windows import Window, Windower

MAX_TEXT_CHARACTERS = 100_000
BATCHES_IN_FLIGHT = 2  # one is prepared in Python while the other is in the network
_CLOSE_CALL = (0.03, 0.06)  # from another label: all fp32 up to the first distance, all int8 from the second

T = TypeVar("T")
# All about a text, flat: fused scores, the members' mean, the stack's, each member's, aspect, sketch, each target's.
Probabilities = list[float]


class Score(NamedTuple):
    """`label` is `unscored`, with a `reason` and nothing else, when the text cannot be judged."""

    label: str
    manifest: Manifest
    scores: dict[str, float] | None = None
    ensemble: dict[str, float] | None = None
    members: list[float] | None = None
    stacked: float | None = None
    targets: list[str] | None = None
    reason: str | None = None
    aspect: int | None = None
    sketch: list[float] | None = None


class Cache(Protocol):
    def get(self, texts: Sequence[str]) -> dict[str, Probabilities]: ...

    def put(self, scored: dict[str, Probabilities]) -> None: ...


def estimate_tokens(text: str) -> int:
    return 2 + len(text) // 4


class Scorer:
    """Safe to call from several threads. `timer` gives a context to time each stage in."""

    def __init__(
        self,
        bundle: Bundle,
        engine: Engine,
        cache: Cache | None = None,
        timer: Callable[[str], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self.bundle, self.manifest = bundle, bundle.manifest
        self.engine = engine
        self._cache = cache
        self._timer = timer
        self._windower = Windower(engine.tokenizer, bundle.manifest.window)
        self._stack = Stack.from_arrays(bundle.arrays("stack"), engine.place)
        self._sketch = Sketcher.of(bundle, self._stack.sentence_width, engine.place)
        self._respell = Respeller(self._stack.words.rank, engine.tokenizer)
        self._targets = TargetModel(self._stack.words, bundle.arrays("targets")["weights"])

    def score(self, texts: Sequence[str]) -> list[Score]:
        with self._timer("normalise"):
            plain = [normalise(text) for text in texts]
            reasons = list(map(self._reason_to_skip, plain, texts))
            wanted = list(dict.fromkeys(text for text, reason in zip(plain, reasons, strict=True) if reason is None))
        known = self._cache.get(wanted) if self._cache and wanted else {}
        if missing := [text for text in wanted if text not in known]:
            fresh = dict(zip(missing, self._compute(missing).round(6).tolist(), strict=True))
            known |= fresh
            if self._cache:
                self._cache.put(fresh)
        pairs = zip(plain, reasons, strict=True)
        return [
            Score("unscored", self.manifest, reason=why) if why else self._judge(known[text]) for text, why in pairs
        ]

    def stream(self, items: Iterable[T], text: Callable[[T], str]) -> Iterator[list[tuple[T, Score]]]:
        """Any number of items, in order and in bounded memory, a batch at a time."""

        def score(batch: list[T]) -> list[tuple[T, Score]]:
            return list(zip(batch, self.score([text(item) for item in batch]), strict=True))

        with ThreadPoolExecutor(BATCHES_IN_FLIGHT, LANE) as pool:
            groups = batches(items, lambda item: estimate_tokens(text(item)), self.engine.batch_tokens)
            futures = (pool.submit(score, group) for group in groups)
            for (future,) in batches(futures, lambda _: 1, 1):
                yield future.result()

    def is_sound(self) -> bool:
        """Whether a plain sentence gets scores, past the cache. It also warms every part of the model."""
        windows = self._windower.first(["What a lovely day."])
        return all(np.isfinite(self._table(windows, exact)[0]).all() for exact in (False, True))

    def _reason_to_skip(self, text: str, typed: str) -> str | None:
        if not text:
            return "empty"
        return "language" if is_foreign(text, self.manifest.languages, typed) else None

    def _compute(self, texts: Sequence[str]) -> Array:
        with self._timer("tokenise"):
            cuts = self._windower([self._respell(text) for text in texts])
            pairs = ((owner, window) for owner, cut in enumerate(cuts) for window in cut)
            owners, windows = zip(*sorted(pairs, key=lambda pair: len(pair[1].ids)), strict=True)
        table, vectors = self._table(windows, exact=False)
        if self.engine.is_coarse:
            self._look_again(table, windows)
        # Out of its context, and as one of many, a sentence counts only when it is plainly hateful.
        is_excerpt = np.array([window.is_excerpt for window in windows])
        weight = np.where(is_excerpt & (table[:, HATE] < self.manifest.thresholds.alert), -1, table[:, HATE])
        worst_first = np.lexsort((-weight, owners))
        worst = worst_first[np.unique(np.array(owners)[worst_first], return_index=True)[1]]
        # The target model learnt from attacks alone, so a harmless post is given no target.
        targets = np.zeros((len(texts), len(self.manifest.targets)))
        for n in np.flatnonzero(table[worst, HATE] >= self.manifest.thresholds.review):
            targets[n] = sigmoid(self._targets.predict(windows[worst[n]].text))
        return np.hstack([table[worst], self._sketch(vectors)[worst], targets])

    def _table(self, windows: Sequence[Window], exact: bool) -> tuple[Array, Array]:
        with self._timer("network"):
            members, vectors = self.engine([window.ids for window in windows], exact)
        with self._timer("stack"):
            ensemble = members.mean(1, dtype=np.float64)
            stacked = self._stack.predict([window.text for window in windows], vectors)
            fused = self.manifest.fusion(ensemble, stacked)
            return np.column_stack([fused, ensemble, stacked, members[..., HATE]]), vectors

    def _look_again(self, table: Array, windows: Sequence[Window]) -> None:
        """int8 can tip a close call, so those are scored in fp32 too. The blend leaves no jump in the scores."""
        hate, offensive, normal = table[:, :3].T
        above = hate - self.manifest.thresholds.hate
        margin = np.where(above > 0, above, np.minimum(-above, np.abs(offensive - normal) / 2))
        share = np.interp(margin, _CLOSE_CALL, (1, 0))
        if len(close := np.flatnonzero(share)):
            exact, _ = self._table([windows[int(n)] for n in close], exact=True)
            table[close] += share[close, None] * (exact - table[close])

    def _judge(self, row: Probabilities) -> Score:
        manifest, (hate, offensive, normal) = self.manifest, row[:3]
        label = "hate" if hate >= manifest.thresholds.hate else "offensive" if offensive > normal else "normal"
        scores = {"hate": hate, "offensive": offensive, "normal": normal}
        ensemble = {"hate": row[3], "offensive": row[4], "normal": row[5]}
        aspect = 7 + len(manifest.aspects)
        end = aspect + 1 + SKETCH_SIZE
        targets = [target for target, p in zip(manifest.targets, row[end:], strict=True) if p >= 0.5]
        members, sketch = row[7:aspect], row[aspect + 1 : end]
        return Score(label, manifest, scores, ensemble, members, row[6], targets, None, int(row[aspect]), sketch)
