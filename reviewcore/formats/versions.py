"""The version of what the roles store for each other, and reading a message that bears it."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from reviewcore.errors import NewerFormat, check_format

# Of the state, the outbox, the `analysed` log and the archive. docs/formats.md says when it must rise.
FORMAT = 2

Message = TypeVar("Message")


class _Versioned(Struct):
    format: int = 1


def decode_stored(packed: bytes | memoryview, kind: type[Message], what: str) -> Message:
    """Reads MessagePack. Bytes that no release can have written raise msgspec.DecodeError.

    Stored structs forbid unknown fields, so that what a later release added is refused and not dropped.
    """
    version = msgspec.msgpack.decode(packed, type=_Versioned).format
    check_format(what, version, FORMAT)
    try:
        return msgspec.msgpack.decode(packed, type=kind)
    except msgspec.ValidationError as error:
        raise NewerFormat.unknown(f"{what} holds something ({error})") from None
