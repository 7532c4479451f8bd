"""The kinds of array that pass between the stages of the analysis."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint32]  # characters and hashes
Indices = NDArray[np.int32]
Floats = NDArray[np.float32]
Flags = NDArray[np.uint8]
Roles = NDArray[np.uint32]  # the bits that `lexicon` defines
Labels = NDArray[np.int8]  # aspects; -1 for none
Places = NDArray[np.intp]  # as NumPy's searches give them

# In compiled code int() leaves an unsigned number unsigned, and mixing the two kinds gives a float.
signed = cast(Callable[[Any], int], np.int64)
