"""The one way from text to scores, behind every command."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from hatesift_models.arrays import Array, equal_spans, library, to_host
from hatesift_models.batches import batches
from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.labels import HATE, LABELS
from hatesift_models.network.engine import Engine
from hatesift_models.opinions import Opinions, probabilities
from hatesift_models.sketch import Sketcher
from hatesift_models.stack import Stack
from hatesift_models.targets import TargetModel
from hatesift_models.text.language import is_foreign, language_among
from hatesift_models.text.respell import respeller
from hatesift_models.text.windows import Window

MAX_TEXT_CHARACTERS = 100_000
BATCHES_IN_FLIGHT = 2  # one is prepared in Python while the other is in the network
# Distances from a threshold. A score is all fp32 up to the first, all int8 from the second, and a blend in between.
_CLOSE_CALL = (0.03, 0.06)
_DIGITS = 6
_TURNS_A_BATCH = 8
_SHORTEST_TURN = 512  # tokens
# Emoji, and the symbols and ligatures that NFKC spells out. Normalising turns each into a few words.
_GROWING = re.compile(r"[\xa9\xae\u203c-\u2bff\u3030\u303d\u3200-\u33ff\ufdf0-\ufdfc\U0001f000-\U0001faff]")
_GROWTH_TOKENS = 5

T = TypeVar("T")
Findings = dict[str, Any]  # a `Score`'s fields by name, but for the manifest


class InAnyLanguage(str):
    """A text whose caller vouches for its language, so that it is never `unscored` for that."""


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
    attributes: dict[str, float] | None = None  # those that the bundle declares
    language: str | None = None  # the one among the bundle's that the text was taken for

    @property
    def spread(self) -> float:
        """From the lowest to the highest probability of hate among the members and the stack."""
        opinions = [*(self.members or ()), self.stacked or 0]
        return max(opinions) - min(opinions)

    def has(self, attribute: str) -> bool:
        """Whether the attribute reaches the bundle's threshold for it."""
        value = (self.attributes or {}).get(attribute)
        return value is not None and value >= self.manifest.attributes[attribute]


class Cache(Protocol):
    def get(self, texts: Sequence[str]) -> dict[str, Findings]: ...

    def put(self, scored: dict[str, Findings]) -> None: ...


def estimate_tokens(text: str) -> int:
    """For the text once it is normalised. It counts bytes, since a Chinese character costs more than a letter."""
    if text.isascii():
        return 2 + len(text) // 4
    return 2 + len(text.encode(errors="replace")) // 4 + _GROWTH_TOKENS * len(_GROWING.findall(text))


def turn_tokens(batch_tokens: int) -> int:
    """As much of the network as one text may take while others wait. A text that needs more is costly."""
    return max(batch_tokens // _TURNS_A_BATCH, _SHORTEST_TURN)


class Scorer:
    """Safe to call from several threads. `timer` gives a context to time each stage in.

    `hate_threshold` takes the place of the bundle's own for the label. It changes no score.
    """

    def __init__(
        self,
        bundle: Bundle,
        engine: Engine,
        cache: Cache | None = None,
        timer: Callable[[str], AbstractContextManager[object]] = nullcontext,
        hate_threshold: float | None = None,
    ) -> None:
        self.bundle = bundle
        self.manifest = bundle.manifest
        self.engine = engine
        self._cache = cache
        self._timer = timer
        self._hate_threshold = self.manifest.thresholds.hate if hate_threshold is None else hate_threshold
        self._normalise = self.manifest.reading.normalise
        self._windower = self.manifest.reading.windower(engine.tokenizer, self.manifest.window)
        self._stack = Stack.from_arrays(bundle.arrays("stack"), engine.place)
        self._sketcher = Sketcher.of(bundle, self._stack.sentence_width, engine.place)
        self._respell = respeller(self._stack.words.rank, engine.tokenizer)
        self._targets = TargetModel(self.manifest.targets, self._stack.words, **bundle.arrays("targets"))

    def score(self, texts: Sequence[str]) -> list[Score]:
        with self._timer("normalise"):
            plain = list(map(self._normalise, texts))
            reasons = list(map(self._reason_to_skip, plain, texts))
            wanted = list(dict.fromkeys(text for text, reason in zip(plain, reasons, strict=True) if reason is None))
        known = self._cache.get(wanted) if self._cache and wanted else {}
        missing = [text for text in wanted if text not in known]
        if missing:
            fresh = dict(zip(missing, self._compute(missing), strict=True))
            known |= fresh
            if self._cache:
                self._cache.put(fresh)
        return [
            Score("unscored", self.manifest, reason=reason) if reason else Score(manifest=self.manifest, **known[text])
            for text, reason in zip(plain, reasons, strict=True)
        ]

    def stream(self, items: Iterable[T], text: Callable[[T], str]) -> Iterator[list[tuple[T, Score]]]:
        """Any number of items, in order and in bounded memory, a batch at a time."""

        def score(batch: list[T]) -> list[tuple[T, Score]]:
            return list(zip(batch, self.score([text(item) for item in batch]), strict=True))

        with ThreadPoolExecutor(BATCHES_IN_FLIGHT, "scoring") as pool:
            groups = batches(items, lambda item: estimate_tokens(text(item)), self.engine.batch_tokens)
            futures = (pool.submit(score, group) for group in groups)
            for (future,) in batches(futures, lambda _: 1, 1):
                yield future.result()

    def windows(self, plain_texts: Sequence[str]) -> list[list[Window]]:
        """Normalised texts as the network reads them."""
        return self._windower([self._respell(text) for text in plain_texts])

    def is_sound(self) -> bool:
        """Whether a plain sentence gets scores, past the cache. It also warms every part of the model."""
        windows = self._windower.first(["What a lovely day."])
        passes = (self._opinions(windows, [None], exact)[0] for exact in (False, True))
        return all(np.isfinite(array).all() for opinions in passes for array in opinions)

    def _reason_to_skip(self, text: str, typed: str) -> str | None:
        if not text:
            return "empty"
        if isinstance(typed, InAnyLanguage):
            return None
        return "language" if is_foreign(text, self.manifest.languages, typed) else None

    def _compute(self, texts: Sequence[str]) -> list[Findings]:
        with self._timer("tokenise"):
            languages = [language_among(text, self.manifest.languages) for text in texts]
            pairs = [(post, window) for post, cut in enumerate(self.windows(texts)) for window in cut]
            pairs.sort(key=lambda pair: len(pair[1].ids))
            posts = np.array([post for post, _ in pairs])
            windows = [window for _, window in pairs]
            window_languages = [languages[post] for post, _ in pairs]
        opinions, vectors = self._in_turns(windows, window_languages, len(texts))
        worst = self._worst_windows(opinions, windows, posts)
        pooled = opinions.take(worst) if self.manifest.format == 1 else opinions.pooled(posts, worst)
        findings = self._findings(pooled, vectors[worst], languages)

        # The target model learnt from attacks alone, so a harmless post is given no target.
        for post in np.flatnonzero(pooled.scores[:, HATE] >= self.manifest.thresholds.review).tolist():
            findings[post]["targets"] = self._targets.find(windows[worst[post]].text, to_host(vectors[worst[post]]))
        return findings

    def _in_turns(
        self, windows: Sequence[Window], languages: Sequence[str | None], text_count: int
    ) -> tuple[Opinions, Array]:
        """An engine serves its callers in order. So a costly text goes to it in parts, and others get in between."""
        ends = np.cumsum([len(window.ids) for window in windows])
        turns = (ends - 1) // (text_count * turn_tokens(self.engine.batch_tokens))
        parts = [self._judge(windows[span], languages[span]) for span in equal_spans(turns)]
        if len(parts) == 1:
            return parts[0]
        opinions, vectors = zip(*parts, strict=True)
        return Opinions(*map(np.concatenate, zip(*opinions, strict=True))), library(vectors[0]).concatenate(vectors)

    def _judge(self, windows: Sequence[Window], languages: Sequence[str | None]) -> tuple[Opinions, Array]:
        opinions, vectors = self._opinions(windows, languages, exact=False)
        if self.engine.is_coarse:
            self._look_again(opinions, windows, languages)
        return opinions, vectors

    def _opinions(
        self, windows: Sequence[Window], languages: Sequence[str | None], exact: bool
    ) -> tuple[Opinions, Array]:
        with self._timer("network"):
            logits, vectors = self.engine([window.ids for window in windows], exact)
        with self._timer("stack"):
            stacked = self._stack.predict([window.text for window in windows], vectors)
            return Opinions.of(probabilities(logits), stacked, languages, self.manifest), vectors

    def _look_again(self, opinions: Opinions, windows: Sequence[Window], languages: Sequence[str | None]) -> None:
        """int8 can tip a close call, so those are scored in fp32 too. The blend leaves no jump in the scores."""
        hate, offensive, normal = opinions.scores.T
        above = hate - self.manifest.thresholds.hate
        margin = np.where(above > 0, above, np.minimum(-above, np.abs(offensive - normal) / 2))
        share = np.interp(margin, _CLOSE_CALL, (1, 0))
        close = np.flatnonzero(share)
        if len(close):
            rows = close.tolist()
            exact, _ = self._opinions([windows[n] for n in rows], [languages[n] for n in rows], exact=True)
            opinions.move_towards(exact, close, share[close])

    def _worst_windows(self, opinions: Opinions, windows: Sequence[Window], posts: Array) -> Array:
        """Each post's most hateful window. An excerpt lacks context, so it counts only when it is plainly hateful."""
        hate = opinions.scores[:, HATE]
        is_excerpt = np.array([window.is_excerpt for window in windows])
        weight = np.where(is_excerpt & (hate < self.manifest.thresholds.alert), -1, hate)
        worst_first = np.lexsort((-weight, posts))
        return np.asarray(worst_first[np.unique(posts[worst_first], return_index=True)[1]])

    def _findings(self, opinions: Opinions, vectors: Array, languages: Sequence[str | None]) -> list[Findings]:
        listed = {name: array.round(_DIGITS).tolist() for name, array in opinions._asdict().items()}
        aspects, sketches = self._sketcher(vectors)
        return [
            {
                "label": self._label(*listed["scores"][post]),
                "scores": dict(zip(LABELS, listed["scores"][post], strict=True)),
                "ensemble": dict(zip(LABELS, listed["ensemble"][post], strict=True)),
                "members": listed["members"][post],
                "stacked": listed["stacked"][post],
                "attributes": dict(zip(self.manifest.attributes, listed["attributes"][post], strict=True)),
                "targets": [],
                "aspect": aspects[post],
                "sketch": sketches[post],
                "language": language,
            }
            for post, language in enumerate(languages)
        ]

    def _label(self, hate: float, offensive: float, normal: float) -> str:
        if hate >= self._hate_threshold:
            return "hate"
        return "offensive" if offensive >= normal else "normal"
