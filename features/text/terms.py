"""What the learned models read: each word, and each pair of neighbours, hashed to a slot."""

from typing import NamedTuple

import numpy as np

from features.text.arrays import Codes, Floats, Indices, Roles
from features.text.lexicon import IDIOM, NEGATED, Cues
from features.text.tokens import Scan
from reviewcore.system.compiled import compiled

SLOTS = 3 << 16


class Terms(NamedTuple):
    # For each word, its own slot and that of the pair that it ends. Negation and idioms have other slots.
    slots: Codes
    valences: Floats
    roles: Roles
    first_words: Indices
    first_sentences: Indices


def terms_of(text: Scan, cues: Cues) -> Terms:
    slots = _slots(text.stems, cues.roles, text.first_words)
    return Terms(slots, cues.valences, cues.roles, text.first_words, text.first_sentences)


@compiled
def _slot(key: int) -> np.uint64:
    return np.uint64(np.uint32(key * 0x9E3779B1)) * np.uint64(SLOTS) >> np.uint64(32)


@compiled
def _slots(hashes: Codes, roles: Roles, first_words: Indices) -> Codes:
    slots = np.empty((len(hashes), 2), np.uint32)
    for at in range(len(hashes)):
        slots[at, 0] = _slot(hashes[at] + (roles[at] & (NEGATED | IDIOM)))
    for at in range(1, len(hashes)):
        slots[at, 1] = _slot(hashes[at] + 31 * hashes[at - 1] + (roles[at] & IDIOM))
    for at in first_words[:-1]:
        slots[at, 1] = _slot(hashes[at] + 31 + (roles[at] & IDIOM))
    return slots
