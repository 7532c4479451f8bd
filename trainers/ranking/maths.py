"""Arithmetic that the features share."""

import math

import numpy as np

from reviewcore.system.compiled import inner

OLDEST_DAYS = 3000.0  # ages are cut here, as an item with no time has the age of the epoch
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127  # of a 32-bit float


@inner
def fast_log(value: float) -> float:
    """Within 0.0001 for values from 1e-30 up. Unlike the library's, it can be inlined and vectorised.

    The float's exponent gives the whole part, and three terms of the series of artanh give the rest.
    """
    bits = int(np.float32(value).view(np.int32))
    fraction = (bits & ((1 << _FRACTION_BITS) - 1)) / (1 << _FRACTION_BITS)
    ratio = fraction / (2 + fraction)
    rest = ratio * (2 + ratio * ratio * (2 / 3 + ratio * ratio * 0.434))
    return ((bits >> _FRACTION_BITS) - _EXPONENT_BIAS) * math.log(2) + rest
