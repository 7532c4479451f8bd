"""Finds what a shop would not print in its own name: obscenities, and accusations against people."""

import re
import unicodedata

from faker.providers.person import en, en_US
from glin_profanity.data.dictionary import dictionary

from features.quotes import wordlists


def _any_of(*word_lists: str) -> str:
    return rf"\b(?:{'|'.join(' '.join(word_lists).split())})\b"


def _folded(text: str) -> str:
    """Without case, accents or characters that do not show."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


_WORD = re.compile(r"[^\W_]+(?:['’]t)?")  # so that "Don't" is nobody's name
_LONGEST_PHRASE = 3  # words
_LISTED = {
    _folded(word) for language in wordlists.OBSCENITY_LANGUAGES for word in dictionary.get_words(language)
} - {_folded(word.strip()) for word in wordlists.INNOCENT.split(",")}
_OBSCENITY = re.compile(_any_of(wordlists.OBSCENITIES))
_MASKED_WORD = re.compile(
    r"\b[a-z]{1,3}[*#$%@]{2}|[a-z][*$][a-z]|\b(?:sh|b)[!1]t|@\$\$|@ss|\bf-{2}|\bf u c k"
)

_WRONGDOING = re.compile(_any_of(wordlists.WRONGDOING))
_MISCONDUCT = re.compile(_any_of(wordlists.MISCONDUCT))
_SOMEONE = re.compile(_any_of(wordlists.ROLES, wordlists.TITLES, "he she his her him"))
_INTRODUCED = re.compile(
    rf"{_any_of(wordlists.TITLES.title())}\.? [A-Z][a-z]"
    rf"|{_any_of(wordlists.ROLES, 'name name.is name.was')}(?:, | | \(| - )[A-Z][a-z]+"
    rf"|[a-z] [A-Z][a-z]+(?:,| \() ?(?:the|our|my) {_any_of(wordlists.ROLES)}"
)
_ONE_WORD_SUBJECT = re.compile(r"(?!This|That|It|They|There)[A-Z][a-z]+ (?:is|was|stole|lied)\b")
_COMMON_NAMES = set(map(str.lower, en_US.Provider.first_names)) - set(wordlists.NOT_NAMES.split())
_ALL_NAMES = set(map(str.lower, en.Provider.first_names)) | _COMMON_NAMES
_BEFORE_THINGS = wordlists.BEFORE_THINGS.split()


def is_obscene(sentence: str) -> bool:
    folded = _folded(sentence)
    words = _WORD.findall(folded)
    phrases = (" ".join(words[at : at + n + 1]) for n in range(_LONGEST_PHRASE) for at in range(len(words)))
    return bool(_OBSCENITY.search(folded) or _MASKED_WORD.search(folded) or not _LISTED.isdisjoint(phrases))


def is_accusation(sentence: str, is_complaint: bool) -> bool:
    """The graver the charge, the less it takes for a word to count as someone's name."""
    folded, words = _folded(sentence), _WORD.findall(sentence)
    is_grave, has_someone = _WRONGDOING.search(folded), _SOMEONE.search(folded)
    if is_grave or (is_complaint and _MISCONDUCT.search(folded)):
        return bool(
            (is_grave and has_someone)
            or any(word.istitle() and len(word) > 2 for word in words[1:])
            or not _COMMON_NAMES.isdisjoint(map(str.lower, words))
            or not _ALL_NAMES.isdisjoint(map(str.lower, words[:1]))
            or (is_grave and _ONE_WORD_SUBJECT.match(sentence))
        )
    if not (is_complaint or _MISCONDUCT.search(folded)):
        return False
    names = _ALL_NAMES if has_someone else _COMMON_NAMES
    return bool(_INTRODUCED.search(sentence)) or any(
        word.istitle() and word.lower() in names and previous.lower() not in _BEFORE_THINGS
        for previous, word in zip(["", *words], words, strict=False)
    )
