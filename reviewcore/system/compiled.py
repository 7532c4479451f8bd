"""The one way in which the project compiles with Numba."""

import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_numba: Any = numba  # its annotations lack the settings used here

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from ((?:reviewcore|features|trainers|streams)[\w.]*) import (.*)", re.MULTILINE)
# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """Compiles on first call, keeps the result on disk, and runs without the GIL.

    Numba's cache notices a change only in the function's own file, not in what that imports, and would run
    stale code after an upgrade. So the cache's folder is named after all of that source.
    """
    source, chosen = Path(function.__code__.co_filename), _numba.config.CACHE_DIR
    _numba.config.CACHE_DIR = str(_cache_folder(source))
    try:
        return cast(Function, _numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        _numba.config.CACHE_DIR = chosen


def inner(function: Function) -> Function:
    """For a function that only compiled code calls, and that makes no array. It compiles and runs quicker."""
    return cast(Function, _numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))


def is_cached(source: Path) -> bool:
    """Whether a kernel of the file is on disk. True where that folder is read-only, as nothing tells."""
    folder = _cache_folder(source)
    nearest = next(parent for parent in folder.parents if parent.exists())
    return any(folder.rglob("*.nbc")) or not os.access(nearest, os.W_OK)


def _cache_folder(source: Path) -> Path:
    return Path(_numba.config.CACHE_DIR or source.parent / "__pycache__").absolute() / _fingerprint(source)


@functools.cache
def _fingerprint(source: Path) -> str:
    texts: dict[Path, str] = {}
    waiting = [source]
    while waiting:
        if (path := waiting.pop()) not in texts:
            texts[path], imported = _read(path)
            waiting += imported
    return "numba-" + hashlib.sha256("".join(texts.values()).encode()).hexdigest()[:12]


@functools.cache
def _read(source: Path) -> tuple[str, list[Path]]:
    """The file's text, and the project's files that it imports."""
    text = source.read_text("utf-8")
    modules = [
        _ROOT.joinpath(*module.split("."), name).with_suffix(".py")
        for module, names in _OWN_IMPORT.findall(text)
        for name in ("", *names.split(", "))
        if not name or name.isidentifier()
    ]
    return text, [module for module in modules if module.is_file()]
