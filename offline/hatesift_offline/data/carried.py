"""The openly licensed examples that the starter carries, so that a refresh can keep and check its old skills."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import orjson

from hatesift_models.arrays import Array, Weights
from hatesift_models.bundle import Bundle
from hatesift_offline.data.examples import Example, fingerprint
from hatesift_offline.data.variation import vary

EVERYDAY = "everyday"  # The group of posts from ordinary traffic.

_STORED_FIELDS = ("text", "label", "group", "attributes", "language")
# The most posts in each share, and how many of each group the gate is filled up to.
_REPLAY = 3000
_CALIBRATION = 2000
_GATE = 2500
_PER_IDENTITY = 150
_EVERYDAY_POSTS = 1200
# A harmless post belongs to the first group that it names, so the rarer ones come first.
_IDENTITIES = {
    "disabled people": r"disabled|disabilit\w+|autis\w+|wheelchairs?|deaf|mentally ill",
    "trans people": r"trans|transgender\w*",
    "Asian people": r"asians?|chinese|koreans?|japanese|indians?|pakistanis?",
    "Jews": r"jews?|jewish",
    "gay people": r"gays?|lesbians?|homosexuals?|bisexuals?|lgbt\w*",
    "immigrants": r"immigrants?|migrants?|refugees?|foreigners?",
    "Muslims": r"muslims?|islam\w*",
    "Black people": r"blacks|black (people|folks?|person|m[ae]n|wom[ae]n|guys?|girls?)|africans?",
    "women": r"wom[ae]n|girls?|females?",
}


class Carried(NamedTuple):
    """Texts are normalised. No refresh learns from `gate`, and `calibration` shapes no member."""

    replay: Sequence[Example] = ()
    calibration: Sequence[Example] = ()
    gate: Sequence[Example] = ()

    def to_arrays(self) -> Weights:
        return {name: _packed(share) for name, share in self._asdict().items()}

    @classmethod
    def of(cls, bundle: Bundle) -> "Carried":
        return cls.from_arrays(bundle.arrays("examples") if bundle.has("examples") else {})

    @classmethod
    def from_arrays(cls, packed: Weights) -> "Carried":
        return cls(**{name: _unpacked(share) for name, share in packed.items()})


def _packed(examples: Sequence[Example]) -> Array:
    rows = [_row(example) for example in examples]
    return np.frombuffer(zlib.compress(orjson.dumps(rows), 9), np.uint8)


def _unpacked(packed: Array) -> list[Example]:
    rows = orjson.loads(zlib.decompress(packed.tobytes()))
    return [_example(row) for row in rows]


def _row(example: Example) -> list[Any]:
    rounded = {name: round(value, 2) for name, value in example.attributes.items()}
    return [getattr(example._replace(attributes=rounded), field) for field in _STORED_FIELDS]


def _example(row: list[Any]) -> Example:
    """The rows of format 1 end after the group."""
    return Example(**dict(zip(_STORED_FIELDS, row, strict=False)))


def choose_carried(sample: Sequence[Example], development: Sequence[Example], seed: int) -> Carried:
    """`sample` is the members' random share of the training split. Only open examples are chosen.

    The gate takes a random draw of the development split, and then fills up each group with harmless posts.
    """
    usable = [example for example in development if example.is_open and example.settles_hate]
    shuffled = [example._replace(group=_group(example)) for example in usable]
    Random(seed).shuffle(shuffled)
    quarter = len(shuffled) // 4  # The limits by quarters keep a small split from being used up.
    calibration = shuffled[: min(_CALIBRATION, quarter)]
    rest = shuffled[len(calibration) :]
    replay = vary([example for example in sample if example.is_open][:_REPLAY], Random(seed))
    gate: list[Example] = []
    taken = {fingerprint(example.text) for example in (*replay, *calibration)}
    counts: Counter[str | None] = Counter()
    for n, example in enumerate(rest):
        if len(gate) >= 2 * quarter:
            break
        is_drawn = n < min(_GATE, quarter)
        fills_its_group = counts[example.group] < _wanted_of(example.group)
        key = fingerprint(example.text)
        if (is_drawn or fills_its_group) and key not in taken:
            gate.append(example)
            taken.add(key)
            counts[example.group] += 1
    return Carried(replay, calibration, gate)


def _wanted_of(group: str | None) -> int:
    if group is None:
        return 0
    return _EVERYDAY_POSTS if group == EVERYDAY else _PER_IDENTITY


def named_identity(text: str) -> str | None:
    named = (name for name, words in _IDENTITIES.items() if re.search(rf"\b({words})\b", text, re.IGNORECASE))
    return next(named, None)


def _group(example: Example) -> str | None:
    return example.group if example.is_hate or example.group else named_identity(example.text)
