"""Chooses a shop's aspects: its seeds, the common aspects that its text supports, and further nouns.

Those are found as by Hu and Liu (2004): frequent nouns that opinion words are said of.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import sparse

from features.text.arrays import Codes
from features.text.aspects.common import common_list
from features.text.aspects.definitions import Definition, Definitions, all_common, seeded, stems_of
from features.text.corpus import Corpus
from reviewcore.settings.text import MAX_ASPECTS, TextSettings

# A place is kept for good, so an aspect is opened only on this many mentions, and in this share of sentences.
FEWEST_MENTIONS, LEAST_SHARE = 12, 0.003
# One word may mean something else in this shop ("a clean tone"), so it counts only so many times the others.
COMMONEST_WORD_CAP = 3
FEWEST_JUDGEMENTS = 10
# "This pedal" and "my guitar" are things that are sold; "the knobs" are part of one.
MOST_DEMONSTRATIVES = 0.15  # for each "the"
# A noun that so often shares its sentence with one known aspect belongs to it, as "tacos" does to food.
MOST_OVERLAP = 0.3
# Where a list has a smaller share of the topic words that a shop uses, it lacks the shop's language.
LEAST_COVERAGE = 0.04


def with_seeds(definitions: Definitions, settings: TextSettings) -> Definitions:
    """A new seed takes the next place, and a known one gives its aspect its words."""
    chosen = list(definitions)
    for name, words in settings.seeds.items():
        places = [at for at, one in enumerate(chosen) if name in (one.name, one.first_name)]
        if places:
            chosen[places[0]] = replace(chosen[places[0]], own_words=tuple(words))
        elif len(chosen) < MAX_ASPECTS:
            chosen.append(seeded(name, words, chosen))
    return tuple(chosen)


def with_supported(definitions: Definitions, corpus: Corpus, most: int) -> Definitions:
    """Adds the best supported aspects, up to `most` in all."""
    taken = {key.casefold() for one in definitions for key in (one.name, one.first_name, one.common) if key}
    bags = corpus.bags()
    uses = corpus.uses
    least = max(FEWEST_MENTIONS, LEAST_SHARE * bags.shape[0])
    support: dict[Definition, float] = {}
    claimed = corpus.rows_of(
        [common_list().ambiguous, *(word for one in definitions for word in one.own_words)]
    )
    for one in all_common():
        counts = uses[np.setdiff1d(corpus.rows_of(one.words), claimed)]
        others = counts.sum() - counts.max(initial=0)
        support[one] = min(counts.sum(), (1 + COMMONEST_WORD_CAP) * others)
    known = [*definitions, *(one for one, count in support.items() if count >= least)]
    for row in _discovered(corpus, bags, known):
        word = corpus.vocabulary[row]
        # Only its judged uses are sure to be opinions, so a common aspect of like size comes first.
        support[Definition(word, word, (word,))] = max(least, corpus.judged[row]) * (uses[row] >= least)
    ranked = sorted((one for one in support if one.name not in taken), key=lambda one: -support[one])
    return (
        *definitions,
        *[one for one in ranked if support[one] >= least][: max(most - len(definitions), 0)],
    )


def is_covered(stems: Codes, uses: NDArray[Any], with_translations: bool) -> bool:
    """Whether the common list speaks the language in which the stems are used so often."""
    entries = common_list().aspects.values()
    listed = [f"{one.synonyms} {one.words} {one.translations * with_translations}" for one in entries]
    known = uses[np.isin(stems, list(stems_of(listed)))]
    # One word may be a loan, or chance.
    return bool(known.sum() - known.max(initial=0) >= LEAST_COVERAGE * uses.sum())


def _discovered(corpus: Corpus, bags: sparse.csr_array, known: list[Definition]) -> list[int]:
    is_part = corpus.after_demonstrative < MOST_DEMONSTRATIVES * corpus.after_article
    is_known = np.isin(corpus.stems, list(stems_of([word for one in known for word in one.words])))
    rows = np.flatnonzero((corpus.judged >= FEWEST_JUDGEMENTS) & is_part & ~is_known)
    own, overlap = bags[:, rows], np.zeros(len(rows))
    for one in known if len(rows) else ():
        shared = (bags[:, corpus.rows_of(one.words)].sum(axis=1) > 0).astype(np.float32) @ own
        overlap = np.maximum(overlap, shared / own.sum(axis=0))
    return list(rows[overlap < MOST_OVERLAP].tolist())
