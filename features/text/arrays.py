"""The kinds of array that pass between the stages of the analysis."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint32]  # characters and hashes
Indices = NDArray[np.int32]
Floats = NDArray[np.float32]
Flags = NDArray[np.uint8]
Labels = NDArray[np.int8]  # aspects; -1 for none
