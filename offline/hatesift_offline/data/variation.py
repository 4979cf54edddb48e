"""Training posts as they also arrive in a feed: misspelt, or buried in other text."""

from collections.abc import Sequence
from random import Random

from hatesift_offline.data.examples import Example

MISSPELT_SHARE = 0.12
BURIED_SHARE = 0.12
# In characters, chosen so that a buried post still ends inside the first window.
_SHORT_POST, _LEAD_IN = 120, 220


def vary(examples: Sequence[Example], random: Random) -> list[Example]:
    """Every class is varied alike, so that a variation itself says nothing about the label."""
    harmless = [example.text for example in examples if example.label in ("normal", "not_hate")]
    varied = []
    for example in examples:
        text, label = example.text, example.label
        if random.random() < MISSPELT_SHARE:
            text = _misspell(text, random)
        if harmless and len(text) <= _SHORT_POST and random.random() < BURIED_SHARE:
            text = _bury(text, harmless, random)
            label = "not_hate" if label == "normal" else label  # the filler may be offensive
        varied.append(example._replace(text=text, label=label))
    return varied


def _misspell(text: str, random: Random) -> str:
    inner = [n for n in range(1, len(text) - 2) if text[n - 1 : n + 2].isalpha()]
    if not inner:
        return text
    n = random.choice(inner)
    head, letter, tail = text[:n], text[n], text[n + 1 :]
    swapped, dropped, split = head + tail[0] + letter + tail[1:], head + tail, f"{head} {letter}{tail}"
    return random.choice([swapped, dropped, split, head + letter + tail.replace(" ", "", 1)])


def _bury(text: str, harmless: Sequence[str], random: Random) -> str:
    before, after = (" ".join(random.choices(harmless, k=3)) for _ in range(2))
    lead_in = random.randrange(_LEAD_IN)
    before, after = before[:lead_in].rpartition(" ")[0], after[: _LEAD_IN + 60 - lead_in].rpartition(" ")[0]
    return f"{before}{random.choice(['. ', ' '])}{text} {after}".lstrip(". ")
