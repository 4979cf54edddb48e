"""The openly licensed examples that the starter carries, so that a refresh can keep and check its old skills."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import orjson

from hatesift_models.arrays import Weights
from hatesift_models.bundle import Bundle
from hatesift_offline.data.examples import Example, fingerprint
from hatesift_offline.data.variation import vary

EVERYDAY = "everyday"  # the group of posts from ordinary traffic

_STORED_FIELDS = ("text", "label", "group", "attributes", "language")
_REPLAY, _CALIBRATION, _GATE = 3000, 2000, 2500
_PER_IDENTITY, _EVERYDAY_POSTS = 150, 1200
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
        rows = (list(map(_row, share)) for share in self)
        packed = (np.frombuffer(zlib.compress(orjson.dumps(share), 9), np.uint8) for share in rows)
        return dict(zip(self._fields, packed, strict=True))

    @classmethod
    def of(cls, bundle: Bundle) -> "Carried":
        return cls.from_arrays(bundle.arrays("examples") if bundle.has("examples") else {})

    @classmethod
    def from_arrays(cls, packed: Weights) -> "Carried":
        rows = {name: orjson.loads(zlib.decompress(share.tobytes())) for name, share in packed.items()}
        return cls(**{name: list(map(_example, share)) for name, share in rows.items()})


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
    share = len(shuffled) // 4  # a small split is not used up
    calibration, rest = shuffled[: min(_CALIBRATION, share)], shuffled[min(_CALIBRATION, share) :]
    replay = vary([example for example in sample if example.is_open][:_REPLAY], Random(seed))
    gate: list[Example] = []
    taken = {fingerprint(example.text) for example in (*replay, *calibration)}
    counts: Counter[str | None] = Counter()
    for n, example in enumerate(rest):
        wanted = 0 if example.group is None else _EVERYDAY_POSTS if example.group == EVERYDAY else _PER_IDENTITY
        has_room = len(gate) < 2 * share and (n < min(_GATE, share) or counts[example.group] < wanted)
        if has_room and (key := fingerprint(example.text)) not in taken:
            gate.append(example)
            taken.add(key)
            counts[example.group] += 1
    return Carried(replay, calibration, gate)


def named_identity(text: str) -> str | None:
    named = (name for name, words in _IDENTITIES.items() if re.search(rf"\b({words})\b", text, re.IGNORECASE))
    return next(named, None)


def _group(example: Example) -> str | None:
    return example.group if example.is_hate or example.group else named_identity(example.text)
