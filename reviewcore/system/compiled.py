"""The one way in which the project compiles with Numba."""

import hashlib
import os
from collections.abc import Callable
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted

_numba: Any = numba  # its annotations lack the settings used here

Function = TypeVar("Function", bound=Callable[..., Any])

_OWN_PACKAGES = ("reviewcore.", "features.", "trainers.", "streams.")
# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}
_PLAIN_TYPES = (int, float, str, bytes, range, np.generic)
_CACHE_LINE, _MOST_PREFETCHED = 64, 256  # bytes; the processor follows a longer read by itself
_READ_AND_KEEP_DATA = (0, 3, 1)  # LLVM's hints


def compiled(function: Function) -> Function:
    """Compiles on first call, keeps the result on disk, and runs without the GIL."""
    return _cached(function, nogil=True)


def brief(function: Function) -> Function:
    """The same for a kernel that takes microseconds. It keeps the GIL, which is slow to win back."""
    return _cached(function, nogil=False)


def _cached(function: Function, nogil: bool) -> Function:
    """Numba's cache notices a change only in the function's own file, and would run stale code.

    So the cache's folder is named after the compiled code and the constants that the file imports.
    """
    chosen = _numba.config.CACHE_DIR
    root = Path(chosen or Path(function.__code__.co_filename).parent / "__pycache__").absolute()
    _numba.config.CACHE_DIR = str(root / f"numba-{_fingerprint(function.__globals__)}")
    try:
        return cast(Function, _numba.njit(cache=True, nogil=nogil, **_OPTIONS)(function))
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


def _prefetch(_typing: Any, record: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        start = builder.bitcast(*arguments, cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in _READ_AND_KEEP_DATA]
        ir = _numba.core.cgutils.ir
        kind = ir.FunctionType(ir.VoidType(), [start.type, *(hint.type for hint in hints)])
        instruction = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, min(record.size, _MOST_PREFETCHED), _CACHE_LINE):
            builder.call(instruction, [builder.gep(start, [cgutils.intp_t(offset)]), *hints])

    return _numba.void(record), generate


# Has the processor start to load a record, which compiled code will soon read.
prefetch = cast(Callable[[Any], None], intrinsic(_prefetch))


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
        if isinstance(value, _PLAIN_TYPES):
            digest.update(repr(value).encode())
        elif isinstance(value, np.dtype):
            digest.update(_described(value))
        elif id(value) not in seen:
            seen.add(id(value))
            waiting += _parts(value)
    return digest.hexdigest()[:12]


@cache
def _described(dtype: np.dtype[Any]) -> bytes:
    return repr(dtype).encode()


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
