"""Which aspects a shop has, and an admin's changes to them.

An aspect's place in the list is its place in the stored sums and in Feast's arrays, so none ever moves.
"""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from features.text.aspects.common import common_list
from features.text.tokens import scan
from reviewcore.errors import BadInput
from reviewcore.settings.text import MAX_ASPECTS


class Definition(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    first_name: str  # by which a seed in the settings finds it after a renaming
    own_words: tuple[str, ...] = ()
    common: str | None = None  # the entry of the common list whose words and examples it has too
    hidden: bool = False
    merged_into: int | None = None  # a place

    @property
    def common_words(self) -> list[str]:
        entry = common_list().aspects.get(self.common or "")
        return f"{entry.synonyms} {entry.words} {entry.translations}".split() if entry else []

    @property
    def words(self) -> list[str]:
        return [*self.own_words, *self.common_words]


Definitions = tuple[Definition, ...]


def all_common() -> Definitions:
    return tuple(Definition(name, name, common=name) for name in common_list().aspects)


def seeded(name: str, words: Sequence[str], others: Iterable[Definition]) -> Definition:
    """An aspect of the shop's own. One that says the same as a common aspect builds on it.

    >>> seeded("Shipping", ["courier"], []).common, seeded("Boxes", ["packaging"], []).common
    ('delivery', None)
    """
    stems, taken = stems_of([name, *words]), {other.common for other in others}
    shared = {
        key: len(stems & stems_of([entry.synonyms])) + (key == name.casefold())
        for key, entry in common_list().aspects.items()
        if key not in taken
    }
    best = max(shared, key=shared.__getitem__, default="")
    return Definition(name, name, tuple(words), best if shared.get(best) else None)


def stems_of(words: Sequence[str]) -> set[int]:
    return set(scan(words).stems.tolist())


def places_of(definitions: Definitions) -> list[int]:
    """Where each aspect's mentions are counted: in its own place, in another's, or nowhere (-1)."""
    targets = [at if one.merged_into is None else one.merged_into for at, one in enumerate(definitions)]
    return [-1 if definitions[target].hidden else target for target in targets]


def added(definitions: Definitions, name: str, words: Sequence[str]) -> Definitions:
    _check_free(definitions, name)
    if len(definitions) >= MAX_ASPECTS:
        raise BadInput(f"all {MAX_ASPECTS} places for aspects are taken; a reset frees the unused ones")
    if not any(map(str.isalpha, "".join(words or [name]))):
        raise BadInput(f"the aspect {name!r} needs at least one word")
    return (*definitions, seeded(name, words or [name], definitions))


def renamed(definitions: Definitions, name: str, new_name: str) -> Definitions:
    place = _find(definitions, name)
    _check_free(definitions[:place] + definitions[place + 1 :], new_name)
    return tuple(replace(one, name=new_name) if at == place else one for at, one in enumerate(definitions))


def merged(definitions: Definitions, name: str, into: str) -> Definitions:
    source, target = _find(definitions, name), _find(definitions, into)
    if source == target:
        raise BadInput(f"the aspect {name!r} cannot be merged into itself")
    return tuple(
        replace(one, merged_into=target, hidden=False) if source in (at, one.merged_into) else one
        for at, one in enumerate(definitions)
    )


def with_hidden(definitions: Definitions, name: str, hidden: bool) -> Definitions:
    place = _find(definitions, name)
    return tuple(replace(one, hidden=hidden) if at == place else one for at, one in enumerate(definitions))


def _find(definitions: Definitions, name: str) -> int:
    standing = {one.name: at for at, one in enumerate(definitions) if one.merged_into is None}
    if name not in standing:
        raise BadInput(f"there is no aspect {name!r}; there are: {', '.join(standing) or 'none yet'}")
    return standing[name]


def _check_free(definitions: Definitions, name: str) -> None:
    if not name.strip() or name != name.strip() or not name.isprintable():
        raise BadInput(f"{name!r} cannot name an aspect: give printable text with no space at either end")
    if any(one.name.casefold() == name.casefold() and one.merged_into is None for one in definitions):
        raise BadInput(f"there is already an aspect {name!r}")
