"""The ids, titles and stock of listed items. Remembering them spares most lists a round trip."""

from reviewcore.state.mirror import Mirror
from reviewcore.state.table import Keys
from trainers.profiles.catalogue import cards_of

Label = tuple[str, str | None, bool]  # plain tuples give the garbage collector nothing to walk through


class Labels:
    def __init__(self, state: Mirror) -> None:
        self._state, self._generation = state, state.generation
        self._known: dict[int, Label] = {}  # by the item's key plus its edition

    def of(self, items: Keys) -> list[Label | None]:
        """For items whose rows are in the cache."""
        state = self._state
        if len(self._known) > state.cache_rows or self._generation != state.generation:
            self._known, self._generation = {}, state.generation
        names = (items + state.items.rows["edition"][state.items.slots(items)]).tolist()
        labels = list(map(self._known.get, names))
        lacking = [n for n, label in enumerate(labels) if label is None]
        for n, card in zip(lacking, cards_of(state, items[lacking].tolist()) if lacking else (), strict=True):
            if card:
                labels[n] = self._known[names[n]] = (card.item, card.title, card.available is not False)
        return labels
