"""Arithmetic that the features share."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from reviewcore.system.compiled import inner

OLDEST_DAYS = 3000.0  # ages are cut here, as an item with no time has the age of the epoch
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127  # of a 32-bit float
_FRACTION_MASK = (1 << _FRACTION_BITS) - 1

# A loop that keeps to single precision, constants included, does eight candidates at a time.
single = cast(Callable[[Any], float], np.float32)


@inner
def fast_log(value: float) -> float:
    """Within 0.0001 for values from 1e-30 up. Unlike the library's, it can be inlined and vectorised.

    The float's exponent gives the whole part, and three terms of the series of artanh give the rest.
    """
    bits = np.float32(value).view(np.int32)
    mantissa = np.int32(bits & _FRACTION_MASK | _EXPONENT_BIAS << _FRACTION_BITS).view(np.float32)
    ratio = (mantissa - single(1)) / (mantissa + single(1))
    rest = ratio * (single(2) + ratio * ratio * (single(2 / 3) + ratio * ratio * single(0.434)))
    return single(np.int32((bits >> _FRACTION_BITS) - _EXPONENT_BIAS)) * single(math.log(2)) + single(rest)
