"""The one way in which the project compiles with Numba."""

import hashlib
import os
from collections.abc import Callable
from enum import EnumType
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic, is_jitted

_numba: Any = numba  # its annotations lack the settings used here

Function = TypeVar("Function", bound=Callable[..., Any])

_OWN_PACKAGES = ("reviewcore.", "features.", "trainers.", "streams.")
# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """Compiles on first call, keeps the result on disk, and runs without the GIL.

    Numba's cache notices a change only in the function's own file, and would run stale code after an
    upgrade. So the cache's folder is named after the compiled code and the constants that the file imports.
    """
    chosen = _numba.config.CACHE_DIR
    root = Path(chosen or Path(function.__code__.co_filename).parent / "__pycache__").absolute()
    _numba.config.CACHE_DIR = str(root / f"numba-{_fingerprint(function.__globals__)}")
    try:
        return cast(Function, _numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        _numba.config.CACHE_DIR = chosen


def inner(function: Function) -> Function:
    """For a function that only compiled code calls, and that makes no array. It compiles and runs quicker."""
    return cast(Function, _numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """For glue of a line or two, which is not worth compiling by itself."""
    return cast(Function, _numba.njit(inline="always", **_OPTIONS)(function))


def monomorphic(kernel: Function) -> Function:
    """For a caller that always gives the same types. It skips Numba's look at them, which can be slow."""
    dispatcher: Any = kernel
    entry = None

    def call(*arguments: object) -> object:
        nonlocal entry
        entry = entry or dispatcher.compile(tuple(map(_numba.typeof, arguments)))
        return entry(*arguments)

    return cast(Function, call)


def attribute_getter(name: str) -> Callable[[Any], Any]:
    """`lambda owner: owner.NAME` for compiled code, at no cost in compiling or running."""

    def typed(typing: Any, owner: Any) -> Any:
        def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return target.get_getattr(owner, name)(target, builder, owner, *arguments, name)

        return typing.resolve_getattr(owner, name)(owner), generate

    return cast(Callable[[Any], Any], intrinsic(typed))


def _count_bits(_typing: Any, word: Any) -> Any:
    return word(word), lambda _target, builder, _signature, arguments: builder.ctpop(*arguments)


# The set bits of an integer, by the processor's own instruction. It is for compiled code.
count_bits = cast(Callable[[int], int], intrinsic(_count_bits))


def is_cached(kernel: Any) -> bool:
    """Whether a `compiled` function is on disk. True where its folder is read-only, as nothing tells."""
    folder = Path(kernel.stats.cache_path)
    return any(folder.glob(f"*.{kernel.__name__}-*.nbc")) or not os.access(folder, os.W_OK)


def _fingerprint(namespace: dict[str, Any]) -> str:
    """Of all that compiled code can reach from a module's names."""
    digest, seen = hashlib.sha256(b"%d" % bool(_numba.config.BOUNDSCHECK)), set()
    waiting = _public(namespace)
    while waiting:
        value = waiting.pop()
        if isinstance(value, int | float | str | bytes | range | np.generic | np.dtype):
            digest.update(repr(value).encode())
        elif id(value) not in seen:
            seen.add(id(value))
            waiting += _parts(value)
    return digest.hexdigest()[:12]


def _parts(value: Any) -> list[Any]:
    if is_jitted(value):
        function = value.py_func
        named = map(function.__globals__.get, function.__code__.co_names)
        enclosed = (cell.cell_contents for cell in function.__closure__ or ())
        return [function.__code__, function.__defaults__, *named, *enclosed]
    if isinstance(value, ModuleType) and value.__name__.startswith(_OWN_PACKAGES):
        return _public(vars(value))
    if isinstance(value, CodeType):
        return [value.co_code, *value.co_names, *value.co_consts]
    if isinstance(value, np.ndarray):
        return [value.dtype, *value.shape, value.tobytes()]
    return list(value) if isinstance(value, tuple | EnumType) else []


def _public(namespace: dict[str, Any]) -> list[Any]:
    return [value for name, value in namespace.items() if not name.startswith("__")]
