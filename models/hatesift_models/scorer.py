"""The one way from text to scores, behind every command."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from copy import copy
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from hatesift_models.arrays import Array, to_host
from hatesift_models.batches import batches
from hatesift_models.bundle import Bundle, Manifest
from hatesift_models.forecast import Threshold
from hatesift_models.full_model import FullModel, Timer
from hatesift_models.labels import HATE, LABELS
from hatesift_models.network.engine import Engine
from hatesift_models.opinions import Opinions
from hatesift_models.screen import Screen, is_audited
from hatesift_models.sketch import Sketcher
from hatesift_models.targets import TargetModel
from hatesift_models.text.garbling import garble_check
from hatesift_models.text.language import language_among, language_of
from hatesift_models.text.respell import respeller
from hatesift_models.text.windows import Window

MAX_TEXT_CHARACTERS = 100_000
BATCHES_IN_FLIGHT = 2  # one is prepared in Python while the other is in the network
_DIGITS = 6
# Emoji, and the symbols and ligatures that NFKC spells out. Normalising turns each into a few words.
_GROWING = re.compile(r"[\xa9\xae\u203c-\u2bff\u3030\u303d\u3200-\u33ff\ufdf0-\ufdfc\U0001f000-\U0001faff]")
_GROWTH_TOKENS = 5

T = TypeVar("T")
Findings = dict[str, Any]  # a `Score`'s fields by name, but for the manifest


class InAnyLanguage(str):
    """A text whose caller vouches for its language, so that it is never `unscored` for that."""


class InFull(InAnyLanguage):
    """A text that the screen has settled, and that its caller now wants the full model to read."""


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
    def stage(self) -> str | None:
        """Which of the two gave the scores."""
        if self.scores is None:
            return None
        return "screen" if self.members is None else "ensemble"

    @property
    def spread(self) -> float:
        """From the lowest to the highest probability of hate among the members and the stack. 0 without them."""
        opinions = [*(self.members or ()), self.stacked or 0]
        return max(opinions) - min(opinions)

    def has(self, attribute: str) -> bool:
        """Whether the attribute reaches the bundle's threshold for it."""
        value = (self.attributes or {}).get(attribute)
        return value is not None and value >= self.manifest.attributes[attribute]


class Cache(Protocol):
    def get(self, texts: Sequence[str]) -> dict[str, Findings]: ...

    def put(self, scored: dict[str, Findings]) -> None: ...

    def within(self, scope: str) -> "Cache":
        """The same store, whose entries no other scope sees."""


class _Cut(NamedTuple):
    """Some texts as windows that are sorted by length. Each field has an entry for every window."""

    windows: list[Window]
    languages: list[str]
    texts: Array  # the number of the text that the window is from

    def where(self, is_kept: Array) -> "_Cut":
        rows = np.flatnonzero(is_kept).tolist()
        return _Cut([self.windows[n] for n in rows], [self.languages[n] for n in rows], self.texts[rows])


def estimate_tokens(text: str) -> int:
    """For the text once it is normalised. It counts bytes, since a Chinese character costs more than a letter."""
    if text.isascii():
        return 2 + len(text) // 4
    return 2 + len(text.encode(errors="replace")) // 4 + _GROWTH_TOKENS * len(_GROWING.findall(text))


class Scorer:
    """Safe to call from several threads. `timer` gives a context to time each stage in.

    `hate_threshold` takes the place of the bundle's own for the label. Without a `screen`, the full model reads all.
    """

    def __init__(
        self,
        bundle: Bundle,
        engine: Engine,
        cache: Cache | None = None,
        timer: Timer = nullcontext,
        hate_threshold: float | None = None,
        screen: Screen | None = None,
    ) -> None:
        self.bundle = bundle
        self.manifest = bundle.manifest
        self.engine = engine
        self.full_model = FullModel(bundle, engine, timer)
        self._screen = screen
        self._cache = cache
        self._timer = timer
        self._hate_threshold = self.manifest.thresholds.hate if hate_threshold is None else hate_threshold
        self._normalise = self.manifest.reading.normalise
        self._windower = self.manifest.reading.windower(engine.tokenizer, self.manifest.window)
        stack = self.full_model.stack
        self._sketcher = Sketcher.of(bundle, stack.sentence_width, engine.place)
        self._respell = respeller(stack.words.rank, engine.tokenizer, self.manifest.languages)
        self._is_garbled = garble_check(stack.words.rank)
        self._targets = TargetModel(self.manifest.targets, stack.words, **bundle.arrays("targets"))

    def heeding(self, thresholds: Iterable[Threshold]) -> "Scorer":
        """One whose screen settles no post that the full model may put on the other side of any of these."""
        scorer = copy(self)
        if self._screen:
            scorer._screen = self._screen.heeding(thresholds)
            scorer._cache = self._cache and self._cache.within(str(sorted(scorer._screen.thresholds)))
        return scorer

    def score(self, texts: Sequence[str]) -> list[Score]:
        if self._screen and InFull in map(type, texts):
            return self._score_apart(texts)
        with self._timer("normalise"):
            plain = list(map(self._normalise, texts))
            languages = list(map(self._language, plain, texts))
            wanted = {text: language for text, language in zip(plain, languages, strict=True) if language}
        known = self._cache.get(list(wanted)) if self._cache and wanted else {}
        missing = [text for text in wanted if text not in known]
        if missing:
            fresh = dict(zip(missing, self._compute(missing, [wanted[text] for text in missing]), strict=True))
            known |= fresh
            if self._cache:
                self._cache.put(fresh)
        return [
            Score(manifest=self.manifest, **known[text])
            if language
            else Score("unscored", self.manifest, reason="language" if text else "empty")
            for text, language in zip(plain, languages, strict=True)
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
        languages = self.manifest.languages[:1]
        passes = [self.full_model.one_pass(windows, languages, exact)[0] for exact in (False, True)]
        if self._screen:
            passes.append(self._screen(windows, languages).opinions)
        return all(np.isfinite(array).all() for opinions in passes for array in opinions)

    def _score_apart(self, texts: Sequence[str]) -> list[Score]:
        """Those that are wanted `InFull` also go past the cache, which holds what the screen said of them."""
        unscreened = copy(self)
        unscreened._screen = None
        unscreened._cache = None
        in_full = iter(unscreened.score([text for text in texts if isinstance(text, InFull)]))
        others = iter(self.score([text for text in texts if not isinstance(text, InFull)]))
        return [next(in_full if isinstance(text, InFull) else others) for text in texts]

    def _language(self, text: str, typed: str) -> str | None:
        """None for a text that is empty, or in a language that the bundle does not know."""
        if not text:
            return None
        if isinstance(typed, InAnyLanguage):
            return language_among(text, self.manifest.languages)
        return language_of(text, self.manifest.languages, typed)

    def _compute(self, texts: Sequence[str], languages: Sequence[str]) -> list[Findings]:
        with self._timer("tokenise"):
            pairs = [(number, window) for number, cut in enumerate(self.windows(texts)) for window in cut]
            pairs.sort(key=lambda pair: len(pair[1].ids))
            numbers = [number for number, _ in pairs]
            cut = _Cut([window for _, window in pairs], [languages[n] for n in numbers], np.array(numbers))
        findings = self._screen_first(self._screen, cut, texts) if self._screen else self._in_full(cut)
        return [findings[number] for number in range(len(texts))]

    def _screen_first(self, screen: Screen, cut: _Cut, texts: Sequence[str]) -> dict[int, Findings]:
        with self._timer("screen"):
            opinions, vectors, is_plain, is_low = screen(cut.windows, cut.languages)
            # The trunk sees through some misspelling. The screen does not, and yet has no doubt about it.
            is_plain &= ~np.array([self._is_garbled(window.text) for window in cut.windows])
            is_harmless = is_plain & is_low
            is_settled = ~np.isin(cut.texts, cut.texts[~is_plain])
            screened = self._findings(cut, opinions, vectors)
        audited = [number for number in set(cut.texts[is_settled].tolist()) if is_audited(texts[number])]

        # Of a long text that goes on, the full model is spared the passages that are harmless.
        judged = self._in_full(cut.where(np.isin(cut.texts, audited) | ~(is_settled | is_harmless)))
        for number in audited:
            full = judged[number]
            is_missed = screen.would_alert(full["scores"] | full["attributes"])
            screen.on_audit(full["label"] == screened[number]["label"] and not is_missed)
        # Drift gets the screen's estimate for every post, so that a change in the settled share looks like no change.
        for number, full in judged.items():
            screened[number] = full | {name: screened[number][name] for name in ("aspect", "sketch")}
        return screened

    def _in_full(self, cut: _Cut) -> dict[int, Findings]:
        if not cut.windows:
            return {}
        opinions, vectors = self.full_model.judge(cut.windows, cut.languages, len(set(cut.texts.tolist())))
        return self._findings(cut, opinions, vectors)

    def _findings(self, cut: _Cut, opinions: Opinions, vectors: Array) -> dict[int, Findings]:
        """By the text's number, from the opinions and vectors of its windows."""
        numbers, posts = np.unique(cut.texts, return_inverse=True)
        worst = self._worst_windows(opinions, cut.windows, posts)
        pooled = opinions.take(worst) if self.manifest.format == 1 else opinions.pooled(posts, worst)
        listed = {name: array.round(_DIGITS).tolist() for name, array in pooled._asdict().items()}
        aspects, sketches = self._sketcher(vectors[worst])
        findings = [
            {
                "label": self._label(*listed["scores"][post]),
                "scores": dict(zip(LABELS, listed["scores"][post], strict=True)),
                "attributes": dict(zip(self.manifest.attributes, listed["attributes"][post], strict=True)),
                "targets": [],
                "aspect": aspects[post],
                "sketch": sketches[post],
                "language": cut.languages[window],
            }
            for post, window in enumerate(worst.tolist())
        ]
        if pooled.members.size:
            for post, found in enumerate(findings):
                found["ensemble"] = dict(zip(LABELS, listed["ensemble"][post], strict=True))
                found["members"] = listed["members"][post]
                found["stacked"] = listed["stacked"][post]

        # The target model learnt from attacks alone, so a harmless post is given no target.
        for post in np.flatnonzero(pooled.scores[:, HATE] >= self.manifest.thresholds.review).tolist():
            findings[post]["targets"] = self._targets.find(cut.windows[worst[post]].text, to_host(vectors[worst[post]]))
        return dict(zip(numbers.tolist(), findings, strict=True))

    def _worst_windows(self, opinions: Opinions, windows: Sequence[Window], posts: Array) -> Array:
        """Each post's most hateful window. An excerpt lacks context, so it counts only when it is plainly hateful."""
        hate = opinions.scores[:, HATE]
        is_excerpt = np.array([window.is_excerpt for window in windows], bool)
        weight = np.where(is_excerpt & (hate < self.manifest.thresholds.alert), -1, hate)
        worst_first = np.lexsort((-weight, posts))
        return np.asarray(worst_first[np.unique(posts[worst_first], return_index=True)[1]])

    def _label(self, hate: float, offensive: float, normal: float) -> str:
        if hate >= self._hate_threshold:
            return "hate"
        return "offensive" if offensive >= normal else "normal"
