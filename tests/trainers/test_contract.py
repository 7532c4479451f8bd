"""What every component must do. A new one is tested here as soon as it is listed. All is generated."""

import numpy as np
import pytest
from numba.extending import is_jitted

from reviewcore.contract.events import Cart, DeleteReview, DeleteUser, Purchase, Review, View
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import dtype_of
from reviewcore.state.state import Rows
from tests.support.shop import START, Shop
from trainers.pipeline.component import Component, Feature, Filter, Reranker, Retriever, part_in
from trainers.pipeline.components import COMPONENTS
from trainers.pipeline.request import NO_KEYS, Request
from trainers.pipeline.rows import ItemRow, ModelRow, UserRow
from trainers.pipeline.schema import of_kind

KINDS = (Component, Retriever, Filter, Feature, Reranker)
COMPILED_HOOKS = {name for kind in KINDS for name in vars(kind) if is_jitted(getattr(kind, name, None))}


def each(components):
    return pytest.mark.parametrize("component", components, ids=lambda component: component.name)


@pytest.fixture(scope="module")
def events(generated):
    reviews = [event for event in generated if isinstance(event, Review)][:900]
    mixed = [event for event in generated if not isinstance(event, Review)]
    for n, review in enumerate(reviews):
        earlier, user, time = reviews[n // 2], review.user, review.time
        mixed += [review, (View, Cart, Purchase)[n % 3](user, earlier.item, time)] if n % 2 else [review]
        if n % 50 == 49:
            mixed.append(Review(earlier.user, earlier.item, 1.0, time=time))
        if n % 70 == 69:
            mixed.append(DeleteReview(earlier.user, earlier.item, time))
    return [*mixed, DeleteUser(reviews[0].user, START)]


@pytest.fixture(scope="module")
def whole(events, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("whole"))
    shop.send(events)
    return shop


@pytest.fixture(scope="module")
def pieces(events, tmp_path_factory):
    """In small batches, with hardly a cache, with restarts, and answering all the while."""
    shop = Shop(tmp_path_factory.mktemp("pieces"), cache_rows=1)
    for start in range(0, len(events), 37):
        shop.send(events[start : start + 37])
        shop.top(getattr(events[start], "user", None))
        if start % 5 == 0:
            shop.restart()
    return shop


def keys_of(events, side):
    return np.unique([id_key(getattr(event, side)) for event in events if hasattr(event, side)])


def requests(shop, events):
    """For users of every kind, the anonymous one too. Each is ready to be answered."""
    state, pipeline = shop.learner.state, shop.learner.pipeline
    for user in [id_key(""), *keys_of(events, "user")[:40].tolist()]:
        (slots,) = state.load(Rows(state.users, np.array([user])))
        pipeline.configure(request := Request(user, 10))
        yield request, slots.item()


def test_names_are_distinct():
    for kinds in ((Feature,), (Component, Retriever)):
        names = [c.name for c in COMPONENTS if issubclass(c, Feature) == (Feature in kinds)]
        assert len(names) == len(set(names))
    parts = [part for component in COMPONENTS for part in {*component.parts.values(), *component.tables}]
    assert len({part.__name__ for part in parts}) == len(set(parts))


@each(COMPONENTS)
def test_its_hooks_are_compiled_and_its_settings_described(component):
    assert all(is_jitted(getattr(component, hook)) for hook in COMPILED_HOOKS if hasattr(component, hook))
    fields = component.settings.model_fields.values() if component.settings else ()
    assert all(field.description and not field.is_required() for field in fields)


@each([component for component in COMPONENTS if component.parts or component.tables])
def test_its_state_depends_on_the_events_alone(component, events, whole, pieces):
    def stored(shop):
        state, found = shop.learner.state, []
        keys = {UserRow: keys_of(events, "user"), ItemRow: keys_of(events, "item")}
        for owner, part in component.parts.items():
            for row, table in ((UserRow, state.users), (ItemRow, state.items)):
                if issubclass(row, owner):
                    (slots,) = state.load(Rows(table, keys[row]))
                    found.append(part_in(table.rows, part)[slots])
            found += [part_in(state.model, part)] if owner is ModelRow else []
        for row, (owner, _) in component.tables.items():
            (slots,) = state.load(Rows(table := state.tables[row.__name__], keys[owner]))
            found += [table.rows[name][slots] for name in vars(row)["__annotations__"]]
        return found

    assert all(map(np.array_equal, stored(whole), stored(pieces)))


@each(of_kind(Retriever))
def test_a_retriever_offers_known_items_once(component, events, whole):
    pipeline, known = whole.learner.pipeline, set(keys_of(events, "item").tolist())
    for request, slot in requests(whole, events):
        pipeline.find_candidates(slot, NO_KEYS)
        offered = pipeline.candidates[: pipeline.pool["count"]]
        own = offered["item"][offered["source"] == of_kind(Retriever).index(component)].tolist()
        assert all(offered["item"].tolist().count(item) == 1 for item in own)
        assert pipeline.pool["size"] + 1 < len(pipeline.pool["entries"]), "most_entries is too low"
        more = [item for items in pipeline.only(component).more(request) for item in items.tolist()]
        assert {*own, *more} <= known


@each(of_kind(Feature))
def test_a_feature_fills_its_columns_with_moderate_numbers(component, events, whole):
    pipeline, described = whole.learner.pipeline, 0
    columns, names = part_in(pipeline.work, component.columns), dtype_of(component.columns).names
    for _, slot in requests(whole, events):
        for name in names:
            columns[name] = np.nan
        pipeline.find_candidates(slot, NO_KEYS)
        values = np.array([columns[name][0, : pipeline.pool["count"]] for name in names])
        if not ((component.personal or component.behavioural) and np.isnan(values).all()):
            assert np.abs(values).max() < 50
            described += 1
    assert described >= 10


@each([*of_kind(Filter), *of_kind(Reranker)])
def test_a_filter_or_reranker_invents_nothing_unasked(component, events, whole):
    pipeline = whole.learner.pipeline
    stage = pipeline.only(component)
    for request, _ in requests(whole, events):
        picks = pipeline.best_items(request)
        pipeline.begin(request)
        if not stage.applies(request):
            assert not stage.applies(Request(0, 10)), "whether it applies may not depend on the user"
            continue
        kept = stage.keep(request, picks) if isinstance(stage, Filter) else stage.rerank(request, picks)
        items = [pick.item for pick in kept]
        assert len(picks) == 10 and len(set(items)) == len(items)
        assert set(items) <= {pick.item for pick in picks}
