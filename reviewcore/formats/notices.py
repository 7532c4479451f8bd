"""A reject as JSON: a message of the `rejected` topic, and a line of `rejects list`."""

from typing import Any, Self

import msgspec
from msgspec import UNSET, Struct, UnsetType

from reviewcore.formats.analysed import Reject


class Notice(Struct):
    number: int
    field: str
    reason: str
    topic_id: str
    partition: int
    offset: int
    index: int
    logged: float
    original: str | dict[str, Any] | UnsetType = UNSET  # a correction may give the event as an object
    original_base64: bytes | UnsetType = UNSET  # in its place, where the bytes are not UTF-8

    @classmethod
    def of(cls, number: int, reject: Reject) -> Self:
        topic_id, _, partition = reject.source.rpartition(":")
        position = int(partition) if partition.isdecimal() else 0, reject.offset, reject.index
        notice = cls(number, reject.field, reject.reason, topic_id, *position, reject.logged)
        try:
            notice.original = reject.original.decode()
        except UnicodeDecodeError:
            notice.original_base64 = reject.original
        return notice

    @property
    def content(self) -> bytes:
        if self.original is UNSET:
            return self.original_base64 or b""
        return (
            self.original.encode() if isinstance(self.original, str) else msgspec.json.encode(self.original)
        )

    def encode(self) -> bytes:
        return msgspec.json.encode(self)
