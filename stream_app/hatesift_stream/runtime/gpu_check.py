"""Whether a GPU gives the scores that the CPU gives in full precision.

A GPU has a captured graph for each of a few small batch sizes, and another path for large batches. Each is tried.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from hatesift_models.arrays import Array, to_host
from hatesift_models.errors import HatesiftError
from hatesift_models.network.engine import Engine
from hatesift_models.opinions import probabilities
from hatesift_models.scorer import Scorer
from hatesift_models.stack import Stack
from hatesift_models.text.windows import Window

BATCH_SIZES = (1, 8, 32, 128, 512)
_SCORE_TOLERANCE = 0.02  # Half precision should move a probability by a tenth of this.
_VECTOR_TOLERANCE = 0.05  # As a share of the vector's length.
_WORDS = """
    Shut up, you idiot. What a lovely morning by the harbour, with fresh bread and good friends! Those people are
    vermin and should be driven out. The train was late again, so I read about gardens. I will find you and hurt you.
    Guten Morgen, merci beaucoup, hasta luego.
""".split()


def largest_gap(gpu: Scorer, cpu: Engine) -> float:
    """The most by which a score differs between the two. Raises `HatesiftError` if they disagree."""
    windows = _windows_by_length(gpu)
    cpu_logits, cpu_vectors = cpu([window.ids for window in windows], exact=True)
    gpu_stack = Stack.from_arrays(gpu.bundle.arrays("stack"), gpu.engine.place)
    cpu_stack = Stack.from_arrays(gpu.bundle.arrays("stack"), cpu.place)

    gaps = []
    for size in BATCH_SIZES:
        rows = sorted(islice(cycle(range(len(windows))), size))
        logits, vectors = gpu.engine([windows[row].ids for row in rows])
        member_gap = _gap(probabilities(logits), probabilities(cpu_logits[rows]))
        # Both stacks get the GPU's vectors, since rounding alone can send a post down another branch of a tree.
        texts = [windows[row].text for row in rows]
        stack_gap = _gap(gpu_stack.predict(texts, vectors), cpu_stack.predict(texts, to_host(vectors)))
        vector_gap = _relative_gap(to_host(vectors), cpu_vectors[rows])
        if not (member_gap <= _SCORE_TOLERANCE and stack_gap <= _SCORE_TOLERANCE and vector_gap <= _VECTOR_TOLERANCE):
            raise HatesiftError(
                f"In a batch of {size}, the members' scores differ from the CPU's by {member_gap:.3f}, the stack's by "
                f"{stack_gap:.3f} and the sentence vectors by {vector_gap:.1%}. Set HATESIFT_DEVICE=cpu."
            )
        gaps += [member_gap, stack_gap]
    return max(gaps)


def _windows_by_length(scorer: Scorer) -> Sequence[Window]:
    """Each text starts at another word, and is one word longer than the last."""
    texts = [" ".join(islice(cycle(_WORDS), start, 2 * start + 3)) for start in range(len(_WORDS))]
    plain = [scorer.manifest.reading.normalise(text) for text in texts]
    first_windows = [windows[0] for windows in scorer.windows(plain)]
    return sorted(first_windows, key=lambda window: len(window.ids))


def _gap(found: Array, expected: Array) -> float:
    return float(np.abs(found - expected).max())


def _relative_gap(found: Array, expected: Array) -> float:
    return float((np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)).max())
