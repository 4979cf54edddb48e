"""How a bundle reads a text, by the name of the normaliser in its manifest."""

from collections.abc import Callable
from typing import NamedTuple

from hatesift_models.text import format_one
from hatesift_models.text.normalise import NORMALISER, normalise
from hatesift_models.text.windows import Windower


class Reading(NamedTuple):
    normalise: Callable[[str], str]
    windower: type[Windower]


READINGS = {
    NORMALISER: Reading(normalise, Windower),
    format_one.NORMALISER: Reading(format_one.normalise, format_one.ExcerptWindower),
}
