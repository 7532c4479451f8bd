"""Sentiment before anything is learned: a word list, read with negation, degree and contrast.

The rules extend those of VADER (Hutto and Gilbert 2014).
"""

import functools
import gzip
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from features.text import wordlists
from features.text.arrays import Codes, Flags, Floats, Indices, Roles, signed
from features.text.lookup import Lookup
from features.text.scanner import AFTER_PAUSE, NUMBER
from features.text.tokens import Scan, scan
from features.text.valences import (
    ARABIC,
    COMPARATIVES,
    ENGLISH,
    EUROPEAN,
    PHRASES,
    RHETORICAL_OPENINGS,
    STAR_SIGNS,
)
from reviewcore.errors import BadInput
from reviewcore.system.compiled import compiled, inner

# A word's roles; `wordlists` explains them. NEGATED and IDIOM come from its place in a sentence.
NEGATION, CONTRAST, BOOSTER, DAMPENER, WISH, NO_TOPIC, OPINION, NEGATED = (1 << bit for bit in range(8))
IDIOM, CONJUNCTION, INDIRECT, FOREIGN, HOMOGRAPH = (1 << bit for bit in range(8, 13))
EMOJI, REQUEST, REMEDY, PRAISE_VERB, ENOUGH, DOUBT_WORD = (1 << bit for bit in range(13, 19))
_SPECIAL = EMOJI | REQUEST | REMEDY | PRAISE_VERB | ENOUGH | DOUBT_WORD

NEGATION_REACH = 4  # words
LITOTES_REACH = 2  # from the negation to the fault that it denies, as in "not too bad"
DENIED_FAULT = 0.75  # "not bad" is milder than "good"
DEGREE_STEP = 0.3  # of a booster or a dampener
BEFORE_CONTRAST, AFTER_CONTRAST = 0.5, 1.5
# A denial, a wish or a request leans to complaint by itself: "it does not fold", "I wish it folded".
DENIAL = -0.4
WISHED_REMEDY = -2.0
# In the table of pairs, in place of a valence.
NO_PHRASE, COMPARATIVE, STAR_RUN, RHETORICAL = 9.0, 10.0, 11.0, 12.0
UNBEATEN, BEATABLE = 3.0, -1.2
PER_STAR = 1.5  # above or below three
# From this valence on a word is a general opinion. Milder ones, such as "noisy", also tell the topic.
GENERAL_VALENCE = 2.0


class Cues(NamedTuple):
    """For each word of a scan."""

    valences: Floats  # in its context
    roles: Roles


class Lexicon:
    def __init__(self, valences: dict[str, float]) -> None:
        entries = scan(list(valences))
        bounds = entries.document_bounds
        single = np.flatnonzero(np.diff(bounds) == 1)
        scores = np.array(list(valences.values()))[single]
        known = dict(zip(entries.hashes[bounds[single]].tolist(), scores.tolist(), strict=True))
        general = {key for key, valence in known.items() if abs(valence) >= GENERAL_VALENCE}
        for valence, listed in (*ENGLISH.items(), *ARABIC.items(), *EUROPEAN.items()):
            known |= dict.fromkeys(_hashes(listed), valence)
            general.difference_update(_hashes(listed))
        general.update(_hashes(" ".join(EUROPEAN.values())))

        roles: defaultdict[int, int] = defaultdict(int)
        for key, valence in known.items():
            roles[key] = (OPINION if valence else 0) | (NO_TOPIC if key in general else 0)
        for role, listed in [
            (NEGATION, wordlists.NEGATIONS),
            (CONTRAST, wordlists.CONTRASTS),
            (BOOSTER, wordlists.BOOSTERS),
            (DAMPENER, wordlists.DAMPENERS),
            (WISH, wordlists.WISHES),
            (0, wordlists.STOPS + wordlists.ARABIC_STOPS + wordlists.GENERAL_OPINIONS + wordlists.FRAME),
            (0, "s ".join((wordlists.FRAME + wordlists.GENERAL_OPINIONS).split())),
        ]:
            for key in _hashes(listed):
                roles[key] |= role | NO_TOPIC
                if role & (NEGATION | WISH):
                    known.pop(key, None)
        for role, listed in [
            (CONJUNCTION, wordlists.CONJUNCTIONS),
            (INDIRECT, wordlists.INDIRECT),
            (FOREIGN, wordlists.FOREIGN),
            (HOMOGRAPH, wordlists.HOMOGRAPHS),
            (EMOJI, " ".join(word for word in valences if len(word) == 1 and not word.isalpha())),
            (REQUEST, wordlists.REQUESTS),
            (REMEDY, wordlists.REMEDIES),
            (PRAISE_VERB, wordlists.PRAISE_VERBS),
            (ENOUGH, "enough"),
            (DOUBT_WORD, wordlists.DOUBTS),
        ]:
            for key in _hashes(listed):
                roles[key] |= role
        phrases = [(_hashes(pair), score) for score, pairs in PHRASES.items() for pair in pairs.split(",")]
        phrases += [
            (_hashes(f"{verb} {word}"), COMPARATIVE)
            for verb in ("be", "been", "nothing")
            for word in COMPARATIVES.split()
        ]
        phrases += [(_hashes(sign * 2), STAR_RUN) for sign in STAR_SIGNS]
        phrases += [(_hashes(pair), RHETORICAL) for pair in RHETORICAL_OPENINGS.split(",")]
        # The words of phrases come first, so that a small square table holds every pair.
        paired = list(dict.fromkeys(key for pair, _ in phrases for key in pair))
        keys = list(dict.fromkeys([*paired, *roles]))
        self._pairs = np.full((len(paired) + 1,) * 2, NO_PHRASE, np.float32)
        for (first, second), score in phrases:
            self._pairs[paired.index(first), paired.index(second)] = score
        self._rows = Lookup(np.array(keys, np.uint32))
        self._valences = np.array([*(known.get(key, 0) for key in keys), 0], np.float32)
        self._roles = np.array([*(roles[key] for key in keys), 0], np.uint32)

    def read(self, text: Scan) -> Cues:
        rows = self._rows(text.hashes)
        return Cues(
            *_in_context(rows, text.marks, text.first_words, self._valences, self._roles, self._pairs)
        )


@functools.cache
def load_lexicon(sentiwordnet: Path | None) -> Lexicon:
    return Lexicon(sentiwordnet_valences(sentiwordnet) if sentiwordnet else _vader())


def _hashes(listed: str) -> list[int]:
    return list(scan([listed]).hashes.tolist())


def _vader() -> dict[str, float]:
    def rows(name: str) -> list[list[str]]:
        return [line.split("\t") for line in (files("vaderSentiment") / name).read_text("utf-8").splitlines()]

    valences = {row[0]: float(row[1]) for row in rows("vader_lexicon.txt") if row[0].isalpha()}
    valences = {word: valence for word, valence in valences.items() if len(word) > 2 or word == "ok"}
    for emoji, meaning in rows("emoji_utf8_lexicon.txt"):
        if len(emoji) == 1:
            valences[emoji] = max(-3, min(3, sum(valences.get(word, 0) for word in meaning.split())))
    return valences | {"👍": 2.0, "👎": -2.0, "❤": 3.0, "😡": -3.0, "🤮": -3.0}


def sentiwordnet_valences(path: Path) -> dict[str, float]:
    """A word's score is the mean over its senses, the n-th weighing 1/n, put on VADER's scale."""
    totals: defaultdict[str, float] = defaultdict(float)
    weights: defaultdict[str, float] = defaultdict(float)
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            for line in lines:
                if line.strip() and not line.lstrip().startswith("#"):
                    _, _, positive, negative, terms = line.split("\t")[:5]
                    for word, sense in (term.split("#") for term in terms.split()):
                        totals[word] += (float(positive) - float(negative)) / int(sense)
                        weights[word] += 1 / int(sense)
    except (OSError, EOFError, ValueError) as error:
        raise BadInput(f"{path} is not SentiWordNet 3.0: {error}") from None
    if not totals:
        raise BadInput(f"{path} is not SentiWordNet 3.0: it has no entries")
    return {word: 4 * total / weights[word] for word, total in totals.items() if total and word.isalpha()}


@compiled
def _in_context(
    rows: Indices, marks: Flags, first_words: Indices, word_valences: Floats, word_roles: Roles, pairs: Floats
) -> tuple[Floats, Roles]:
    valences = np.empty(len(rows), np.float32)
    roles = np.empty(len(rows), np.uint32)
    unpaired = np.uint32(len(pairs) - 1)
    for sentence in range(len(first_words) - 1):
        first, end = np.uint32(first_words[sentence]), np.uint32(first_words[sentence + 1])
        reach, degree, stress, wished, previous = 0, 1.0, 1.0, False, unpaired
        stars, seen, negation = 1, 0, signed(first)
        idiom = praise_is_denied = False
        for at in range(first, end):
            row = np.uint32(rows[at])
            role, valence = word_roles[row], word_valences[row]
            if marks[at] & AFTER_PAUSE | role & CONTRAST:
                reach, degree, wished, previous = 0, 1.0, False, unpaired
                idiom = praise_is_denied = False
                if role & CONTRAST and stress == 1:
                    for earlier in range(first, at):
                        valences[earlier] *= BEFORE_CONTRAST
                    stress = AFTER_CONTRAST
            phrase = pairs[previous, min(row, unpaired)]
            stars = stars + 1 if phrase == STAR_RUN else 1
            if phrase == RHETORICAL:
                if at == first + 1:
                    role, idiom = np.uint32(role & ~NEGATION), True
            elif phrase != NO_PHRASE:
                if phrase == STAR_RUN:
                    phrase = PER_STAR * (min(stars, 5) - 3)
                elif phrase == COMPARATIVE:
                    if reach > 0:
                        _mark_idiom(valences, roles, negation, at)
                    phrase, reach, wished, idiom = UNBEATEN if reach > 0 else BEATABLE, 0, False, reach > 0
                valence, valences[at - 1] = phrase, 0
                if roles[at - 1] & NEGATION:
                    reach = 0
            if role & _SPECIAL:
                praise_is_denied |= reach > 0 and role & PRAISE_VERB != 0
                if role & EMOJI:
                    reach, wished = 0, False
                elif role & REQUEST and marks[at] & AFTER_PAUSE:
                    valence, wished = DENIAL, True
                elif role & REMEDY and wished:
                    valence = WISHED_REMEDY
                elif (role & ENOUGH and praise_is_denied) or (role & DOUBT_WORD and reach > 0):
                    _mark_idiom(valences, roles, negation, at)
                    valence, reach, idiom = UNBEATEN if role & ENOUGH else 0.0, 0, True
            if reach > 0:
                if phrase < 0:
                    valence = 0
                elif valence < 0 and reach > NEGATION_REACH - LITOTES_REACH:
                    _mark_idiom(valences, roles, negation, at)
                    idiom = True
                valence *= -1.0 if valence > 0 else -DENIED_FAULT
            elif wished:
                valence = min(valence, 0)
            if role & (NEGATION | WISH):
                valence += DENIAL
            valences[at] = valence * degree * stress
            roles[at] = role | NEGATED * (reach > 0) | IDIOM * idiom | NO_TOPIC * (marks[at] & NUMBER != 0)
            reach, negation = (NEGATION_REACH, signed(at)) if role & NEGATION else (reach - 1, negation)
            idiom &= role & (NEGATION | CONJUNCTION) == 0
            degree = 1 + DEGREE_STEP * (role & BOOSTER != 0) - DEGREE_STEP * (role & DAMPENER != 0)
            wished |= role & WISH != 0
            previous, seen = min(row, unpaired), seen | role
        if seen & FOREIGN:
            for at in range(first, end):
                valences[at] *= roles[at] & HOMOGRAPH == 0
    return valences, roles


@inner
def _mark_idiom(valences: Floats, roles: Roles, first: int, end: int) -> None:
    """Words of a negation that does not complain lose their valence, and are learned as other terms."""
    for at in range(first, end):
        valences[at] = 0
        roles[at] |= IDIOM


@compiled
def words_without(unwanted: int, words: Codes, roles: Roles, bounds: Indices) -> tuple[Codes, Indices]:
    """The words that have none of the `unwanted` roles, and where each run of `bounds` lies among them."""
    kept, kept_bounds = np.empty(len(words) + 1, np.uint32), np.zeros(len(bounds), np.int32)
    count = 0
    for run in range(len(bounds) - 1):
        for at in range(np.uint32(bounds[run]), np.uint32(bounds[run + 1])):
            kept[count] = words[at]
            count += roles[at] & unwanted == 0
        kept_bounds[run + 1] = count
    return kept[:count], kept_bounds
