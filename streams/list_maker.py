"""A worker process's part in writing lists in bulk."""

import gc

import msgspec

from features.text.model import LatestTextModel
from reviewcore.archive.served import ServedLists
from reviewcore.backends import open_storage, open_store
from reviewcore.contract.conditions import check_aspects
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from trainers.pipeline.request import Filters
from trainers.scoring.recommender import Recommender
from trainers.steering.recording import Recording

USERS_A_READ = 200


class ListMaker:
    def __init__(self, settings: Settings) -> None:
        self._text = LatestTextModel(Registry(open_storage(settings)), settings.text)
        self._recording, self._served = (
            Recording(settings.outcomes.record),
            ServedLists(open_storage(settings)),
        )
        self._recommender = Recommender(open_store(settings), settings, self._aspect_names, self._recording)
        gc.freeze()  # or each full collection would walk through the libraries

    def lines(self, users: list[str], n: int, filters: Filters) -> bytes:
        """A line of JSON for each user who is not erased."""
        if filters.where:
            check_aspects(filters.where, self._aspect_names())
        parts = (users[start : start + USERS_A_READ] for start in range(0, len(users), USERS_A_READ))
        pages = (self._recommender.recommend_each(part, n, filters, but_erased=True) for part in parts)
        lines = b"".join(map(msgspec.json.Encoder().encode_lines, pages))
        if self._recording:
            served, count, _ = self._recording.take()
            self._served.incoming.write(served, count, self._recommender.trending())
        return lines

    def _aspect_names(self) -> list[str]:
        return list(self._text.get().aspect_names)


_made: list[ListMaker] = []


def maker_for(settings: Settings) -> ListMaker:
    """This process's one. It is made at the first batch, so that a failure reaches the caller as itself."""
    if not _made:
        _made.append(ListMaker(settings))
    return _made[0]
