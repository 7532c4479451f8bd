"""Brings a stored state to this release's layout, by learning its events again.

This is the one way in which rows are migrated, whichever release wrote them. Each step is a fenced commit
that notes in the head how far it has come, so a learner that is killed leaves the next one to go on. The head
keeps its checkpoint and its counts, and nothing goes to the outbox: Feast and the archive have it all.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from reviewcore.contract.events import Event
from reviewcore.errors import NewerFormat
from reviewcore.formats.layouts import copy_by_name, stored_dtype
from reviewcore.formats.records import Records
from reviewcore.formats.versions import FORMAT
from reviewcore.state import keys as cells
from reviewcore.state.head import Upgrade
from reviewcore.state.owned import OwnedState
from reviewcore.state.schema import StoredSchema
from trainers.online.learner import Learner
from trainers.pipeline.component import part_in
from trainers.pipeline.components import COMPONENTS
from trainers.pipeline.rows import ModelRow

# Gives the accepted events after a sequence, up to the head's, in batches with their facts.
History = Callable[[int], Iterable[tuple[Sequence[Event], Records]]]

_DELETED_AT_ONCE = 20_000


def upgrade(learner: Learner, history: History, tick: Callable[[], object]) -> None:
    """`tick` is called after each commit. It may raise to stop the upgrade."""
    if learner.head.schema != learner.state.schema.digest:
        _begin(learner.state)
    if learner.head.upgrade == Upgrade(cleared=False):
        _clear(learner.state, tick)
        learner.claim()
    progress = learner.head.upgrade
    for events, facts in history(progress.through) if progress else ():
        learner.learn(events, facts)
        learner.hand_over()
        learner.head.upgrade = Upgrade(cleared=True, through=int(facts["sequence"].max()))
        learner.state.commit()
        tick()
    learner.head.upgrade = None
    learner.commit(learner.head.checkpoint.log, learner.head.checkpoint.offset)


def check_known(state: OwnedState) -> None:
    """Within one format version, a component that this release lacks or is behind in is a later one's."""
    stored = StoredSchema.decode(*state.read([cells.LAYOUTS]))
    for name, version in stored.components.items() if state.head.format == FORMAT else ():
        if version > state.schema.components.get(name, 0):
            raise NewerFormat.unknown(f"the stored state has a component ({name}, version {version})")


def _begin(state: OwnedState) -> None:
    """From this commit on, earlier releases refuse the state, and servers of this one wait for it."""
    layouts, model = state.read([cells.LAYOUTS, cells.MODEL])
    stored = np.frombuffer(model or b"", stored_dtype(StoredSchema.decode(layouts).layouts, "model"))
    for part in (component.parts[ModelRow] for component in COMPONENTS if component.survives_upgrade):
        if len(stored) and part.__name__ in (stored.dtype.names or ()):
            kept = part_in(state.model, part)
            kept[:] = copy_by_name(part_in(stored, part), kept.dtype)
    head = state.head
    head.format, head.schema, head.upgrade = FORMAT, state.schema.digest, Upgrade()
    head.events = head.backfilled = 0
    state.commit()


def _clear(state: OwnedState, tick: Callable[[], object]) -> None:
    """Deletes all that the archive gives back."""
    current = {cells.HEAD, cells.MODEL, cells.LAYOUTS}
    current.update(*(weights.dump() for weights in state.weights.values()))
    stored = ((key, field) for key, field, _ in state.store.cells() if key != cells.JOURNAL_KEY)
    outdated = (cell for cell in stored if not (cell in current or cells.is_trained(cell)))
    while some := list(islice(outdated, _DELETED_AT_ONCE)):
        state.uncommitted |= dict.fromkeys(some, b"")
        state.commit()
        tick()
    state.head.upgrade = Upgrade(cleared=True)
    state.commit()
