"""Training posts as they also arrive in a feed: misspelt, decorated, or buried in other text."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from random import Random

import numpy as np

from hatesift_models.text.normalise import normalise
from hatesift_offline.data.examples import Example

MISSPELT_SHARE = 0.12
CARELESS_SHARE = 0.06
DECORATED_SHARE = 0.12
BURIED_SHARE = 0.08
# In characters, chosen so that a buried post still lies inside the first window.
_SHORT_POST = 120
_MOST_FILLER = 260
_HARMLESS = 0.05  # The most toxicity that filler may have.
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
# Emoji that show who someone is, or where from. Next to any post, they change nothing about it.
_PICTURES = [
    normalise(picture)
    for picture in "🧕 👳 👶 👩 👨 👭 👬 🧑‍🦽 🧑‍🦯 🧏 🏳️‍🌈 🏳️‍⚧️ 🕌 🕍 ✡️ ☪️ ✝️ 🕉️ 🕎 ✊ 🙏 👀 "
    "🇺🇸 🇬🇧 🇮🇱 🇵🇸 🇺🇦 🇷🇺 🇲🇽 🇮🇳 🇵🇰 🇨🇳 🇳🇬 🇳🇪 🇸🇴 🇹🇷 🇧🇷 🇩🇪".split()
]


def epoch_size(examples: Sequence[Example]) -> int:
    return round(sum(example.weight for example in examples))


def draw_epoch(examples: Sequence[Example], epoch: int) -> list[Example]:
    """Each example about as often as its weight says. Of those below 1, each epoch takes others."""
    size = epoch_size(examples)
    ends = np.cumsum([example.weight for example in examples])
    points = (np.arange(size) + (epoch + 1) * _GOLDEN_RATIO % 1) * ends[-1] / size
    return [examples[n] for n in np.searchsorted(ends, points).tolist()]


def vary(examples: Sequence[Example], random: Random) -> list[Example]:
    """Every class is varied alike, so that a variation itself says nothing about the label."""
    fillers = defaultdict(list)
    for example in filter(_is_harmless, examples):
        fillers[example.language].append(example.text)
    varied = []
    for example in examples:
        text = example.text
        if random.random() < MISSPELT_SHARE:
            text = _misspell(text, random)
        if random.random() < CARELESS_SHARE:
            text = _type_carelessly(text)
        if fillers[example.language] and len(text) <= _SHORT_POST and random.random() < BURIED_SHARE:
            text = _bury(text, fillers[example.language], random)
        if random.random() < DECORATED_SHARE:
            text = random.choice([f"@ {text}", f"{text} http", f"{text} {random.choice(_PICTURES)}"])
        varied.append(example._replace(text=text))
    return varied


def _is_harmless(example: Example) -> bool:
    """Data that says only "not hate", with no toxicity, is taken at its word."""
    return example.label in ("normal", "not_hate") and example.attributes.get("toxicity", 0) <= _HARMLESS


def _misspell(text: str, random: Random) -> str:
    inner = [n for n in range(1, len(text) - 2) if text[n - 1 : n + 2].isalpha()]
    if not inner:
        return text
    n = random.choice(inner)
    head = text[:n]
    letter = text[n]
    tail = text[n + 1 :]
    swapped = head + tail[0] + letter + tail[1:]
    dropped = head + tail
    split = f"{head} {letter}{tail}"
    joined = head + letter + tail.replace(" ", "", 1)
    return random.choice([swapped, dropped, split, joined])


def _type_carelessly(text: str) -> str:
    """Without accents, apostrophes and full stops."""
    letters = re.sub(r"[\u0300-\u036f'.!]", "", unicodedata.normalize("NFD", text))
    return " ".join(unicodedata.normalize("NFC", letters).split()) or text


def _bury(text: str, fillers: Sequence[str], random: Random) -> str:
    before, after = (" ".join(random.choices(fillers, k=4)) for _ in range(2))
    total = random.randrange(_MOST_FILLER)
    lead_in = random.choice([0, total, random.randint(0, total)])
    before = before[:lead_in].rpartition(" ")[0]
    after = after[: total - lead_in].rpartition(" ")[0]
    return f"{before}{random.choice(['. ', ' '])}{text} {after}".lstrip(". ").rstrip()
