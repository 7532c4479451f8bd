"""What the trainer tells the other roles about itself, and how it is asked to train."""

import msgspec
from msgspec import Struct

from reviewcore.store import Store

REPORT_NOTE = "trainer"
REQUEST_NOTE = "train-now"


class ModelReport(Struct):
    version: int = 0  # the newest in the registry; 0 if there is none
    trained_at: float = 0.0
    trained_through: int = 0  # the sequence of the last event that it saw
    runs: int = 0  # since the trainer started
    failures: int = 0
    last_failed: bool = False
    running: bool = False
    is_off: bool = False  # by the settings, or for want of Torch


class TrainerReport(Struct):
    models: dict[str, ModelReport] = {}  # "text", "adlrp" and "ranm"

    @classmethod
    def read(cls, store: Store) -> "TrainerReport":
        note = store.notes().get(REPORT_NOTE)
        return msgspec.msgpack.decode(note, type=cls) if note else cls()
