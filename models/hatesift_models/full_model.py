"""The trunk, the members and the stack together: all that judges a window which the screen has not settled."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import numpy as np

from hatesift_models.arrays import Array, equal_spans, library
from hatesift_models.bundle import Bundle
from hatesift_models.network.engine import Engine
from hatesift_models.opinions import Opinions, probabilities
from hatesift_models.stack import Stack
from hatesift_models.text.windows import Window

# Distances from a threshold. A score is all fp32 up to the first, all int8 from the second, and a blend in between.
_CLOSE_CALL = (0.03, 0.06)
_TURNS_A_BATCH = 8
_SHORTEST_TURN = 512  # tokens

Timer = Callable[[str], AbstractContextManager[object]]


def turn_tokens(batch_tokens: int) -> int:
    """As much of the network as one text may take while others wait. A text that needs more is costly."""
    return max(batch_tokens // _TURNS_A_BATCH, _SHORTEST_TURN)


class FullModel:
    """Its methods take windows that are sorted by length, and give their opinions and sentence vectors."""

    def __init__(self, bundle: Bundle, engine: Engine, timer: Timer) -> None:
        self.stack = Stack.from_arrays(bundle.arrays("stack"), engine.place)
        self._manifest = bundle.manifest
        self._engine = engine
        self._timer = timer

    def judge(self, windows: Sequence[Window], languages: Sequence[str], text_count: int) -> tuple[Opinions, Array]:
        """An engine serves its callers in order. So a costly text goes to it in parts, and others get in between."""
        ends = np.cumsum([len(window.ids) for window in windows])
        turns = (ends - 1) // (text_count * turn_tokens(self._engine.batch_tokens))
        parts = [self._one_turn(windows[span], languages[span]) for span in equal_spans(turns)]
        if len(parts) == 1:
            return parts[0]
        opinions, vectors = zip(*parts, strict=True)
        return Opinions(*map(np.concatenate, zip(*opinions, strict=True))), library(vectors[0]).concatenate(vectors)

    def one_pass(self, windows: Sequence[Window], languages: Sequence[str], exact: bool) -> tuple[Opinions, Array]:
        with self._timer("network"):
            logits, vectors = self._engine([window.ids for window in windows], exact)
        with self._timer("stack"):
            stacked = self.stack.predict([window.text for window in windows], vectors)
            return Opinions.of(probabilities(logits), stacked, languages, self._manifest), vectors

    def _one_turn(self, windows: Sequence[Window], languages: Sequence[str]) -> tuple[Opinions, Array]:
        opinions, vectors = self.one_pass(windows, languages, exact=False)
        if self._engine.is_coarse:
            self._look_again(opinions, windows, languages)
        return opinions, vectors

    def _look_again(self, opinions: Opinions, windows: Sequence[Window], languages: Sequence[str]) -> None:
        """int8 can tip a close call, so those are scored in fp32 too. The blend leaves no jump in the scores."""
        hate, offensive, normal = opinions.scores.T
        above = hate - self._manifest.thresholds.hate
        margin = np.where(above > 0, above, np.minimum(-above, np.abs(offensive - normal) / 2))
        share = np.interp(margin, _CLOSE_CALL, (1, 0))
        close = np.flatnonzero(share)
        if len(close):
            rows = close.tolist()
            exact, _ = self.one_pass([windows[n] for n in rows], [languages[n] for n in rows], exact=True)
            opinions.move_towards(exact, close, share[close])
