"""The one way in which the project compiles with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiles on first call, keeps the result on disk, and runs without the GIL.

    Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
    """
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload, unused-ignore]
