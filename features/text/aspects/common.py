"""The model-labelled list of common aspects, in `common.toml`."""

import functools
from importlib.resources import files

import msgspec
from msgspec import Struct


class CommonAspect(Struct, frozen=True):
    synonyms: str
    words: str
    examples: list[str]
    translations: str = ""


class CommonList(Struct, frozen=True):
    ambiguous: str
    background: list[str]
    aspects: dict[str, CommonAspect]


@functools.cache
def common_list() -> CommonList:
    return msgspec.toml.decode((files(__package__) / "common.toml").read_bytes(), type=CommonList)
