"""How far a share that was measured on a sample may be from the truth."""

import math

_Z_SQUARED = 1.96**2


def wilson_interval(part: float, whole: float) -> tuple[float, float]:
    """At 95%. Unlike the textbook interval, it holds for rare events too."""
    if not whole:
        return 0, 1
    centre = part + _Z_SQUARED / 2
    spread = math.sqrt(_Z_SQUARED * (part * (whole - part) / whole + _Z_SQUARED / 4))
    scale = whole + _Z_SQUARED
    return max((centre - spread) / scale, 0), min((centre + spread) / scale, 1)
