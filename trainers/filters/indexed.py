"""The interface of the filters that can judge any item of the catalogue, candidate or not."""

import numpy as np

from reviewcore.state.table import Keys
from trainers.index.bitmaps import Bitmap, Flags
from trainers.pipeline.component import Filter
from trainers.pipeline.request import Request


class IndexedFilter(Filter):
    screens_given = False  # whether `screen` also acts on candidates that the caller gives, to be ranked

    def passes(self, request: Request, slots: Keys) -> Flags:
        """For any items whose rows are in the cache. It is asked when a family chooses its variant."""
        return np.ones(len(slots), np.bool_)

    def narrow(self, request: Request, allowed: Bitmap) -> None:
        """Clears the bits of items that it would drop, so that a short list is filled from the others."""

    def screen(self, request: Request) -> None:
        """Drops scored candidates, all at once, by setting their logits to minus infinity."""
