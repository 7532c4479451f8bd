"""Puts opinions into English by look-up in tables of ready sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streams.generator import phrases
from streams.generator.world import ASPECTS, NICHES, Floats, Integers, category_of, product_of

_CHOICES = 120  # sentences in each cell of a table
_CLEAR_OPINION = 0.3  # stars from middling
_MIDDLING = 1  # the level between bad and good
_MENTION_CHANCE = np.array([0.8, 0.6, 0.5, 0.45, 0.3, 0.2])  # of each aspect
_MIDDLING_MENTIONS, _CLEAR_MENTIONS = 0.4, 1.2  # times that, since people write about what struck them
_OMISSION_CHANCE = 0.4  # of an opening, and of a closing
_BARE_REASONS = 4  # times that each reason also stands as a sentence of its own


class Wording:
    def __init__(self) -> None:
        self._opinions = _table([_opinions(niche) for niche in range(NICHES)])  # niche, aspect, level
        self._openings = _table([_about(niche, [phrases.OPENINGS]) for niche in range(NICHES)]).squeeze(1)
        self._closings = _table([_about(niche, phrases.CLOSINGS) for niche in range(NICHES)])
        titles = [_about(niche, phrases.TITLES) for niche in range(NICHES)]
        self._titles = np.frompyfunc(lambda title: title.removesuffix(". "), 1, 1)(_table(titles))

    def write(
        self, random: np.random.Generator, items: Integers, opinions: Floats, stars: Integers, focus: Integers
    ) -> tuple[list[str], list[str]]:
        """Titles and texts. A review always speaks of its writer's `focus`, and of the rest by chance."""
        count, niches = len(items), items % NICHES
        choice = random.integers(_CHOICES, size=(count, ASPECTS + 3))
        opening_choice, closing_choice, title_choice = choice[:, ASPECTS:].T
        levels = np.digitize(opinions, (-_CLEAR_OPINION, _CLEAR_OPINION))
        said = self._opinions[niches[:, None], np.arange(ASPECTS), levels, choice[:, :ASPECTS]]
        urge = np.where(levels == _MIDDLING, _MIDDLING_MENTIONS, _CLEAR_MENTIONS)
        silent = random.random((count, ASPECTS)) > _MENTION_CHANCE * urge
        silent[np.arange(count), focus] = False
        said[silent] = ""
        opening, closing = (
            self._openings[niches, opening_choice],
            self._closings[niches, stars - 1, closing_choice],
        )
        opening[random.random(count) < _OMISSION_CHANCE] = ""
        closing[random.random(count) < _OMISSION_CHANCE] = ""
        sentences = np.column_stack([opening, random.permuted(said, axis=1), closing])
        texts = ["".join(row)[:-1] for row in sentences.tolist()]
        return self._titles[niches, stars - 1, title_choice].tolist(), texts


def _table(sentences: Sequence[object]) -> NDArray[Any]:
    return np.array(sentences, dtype=object)


def _cell(clauses: Sequence[str]) -> list[str]:
    spread = (clauses[n * len(clauses) // _CHOICES] for n in range(_CHOICES))
    return [f"{clause[0].upper()}{clause[1:]}. " for clause in spread]


def _about(niche: int, choices: Sequence[str]) -> list[list[str]]:
    return [_cell(one.format(product=product_of(niche).lower()).split("|")) for one in choices]


def _opinions(niche: int) -> list[list[list[str]]]:
    return [
        [
            _cell(_clauses(aspect, aspect.bad, aspect.bad_details)),
            _cell(_clauses(aspect, phrases.MIDDLING, "")),
            _cell(_clauses(aspect, aspect.good, aspect.good_details)),
        ]
        for aspect in (*category_of(niche).aspects, *phrases.COMMON_ASPECTS)
    ]


def _clauses(aspect: phrases.Aspect, verdicts: str, details: str) -> list[str]:
    plain = [
        frame.format(subject=subject, verdict=verdict)
        for frame in phrases.FRAMES.split("|")
        for subject in aspect.subjects.split("|")
        for verdict in verdicts.split("|")
    ]
    if not details:
        return plain
    reasons = details.split("|")
    reasoned = [f"{clause}, and {reasons[n % len(reasons)]}" for n, clause in enumerate(plain[::2])]
    return plain + reasoned + reasons * _BARE_REASONS
