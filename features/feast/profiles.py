"""Profiles as the API gives them, read from Feast's online store."""

from collections.abc import Sequence

from features.feast import layout
from features.feast.layout import View
from features.feast.online import open_online
from reviewcore.contract.answers import AspectOpinion, Profile, Side
from reviewcore.settings import Settings


class ProfileReader:
    """Safe to use from several threads."""

    def __init__(self, settings: Settings) -> None:
        self._online = open_online(settings)

    def warm_up(self) -> None:
        self._online.get(View("item", "profile"), "")

    def read(self, side: Side, id_: str, aspect_names: Sequence[str]) -> Profile | None:
        """Gives the aspects that were mentioned, in the order of `aspect_names`; an empty name hides one."""
        row, activity = (
            self._online.get(view, id_) for view in (View(side, "profile"), View(side, "activity"))
        )
        counts = [*map(layout.decode_count, activity or ())]
        if row is None:
            return Profile(0, None, None, [], *counts) if counts else None
        reviews, mean_rating, sentiment, mentions, opinions = layout.decode(row)
        aspects = [
            AspectOpinion(name, count, round(opinion, 4))
            for name, count, opinion in zip(aspect_names, mentions, opinions, strict=False)
            if count and name
        ]
        return Profile(reviews, mean_rating, sentiment, aspects, *counts)

    def close(self) -> None:
        self._online.close()
