"""The compiled stages of a list, joined: retrievers, then filters, then features."""

from reviewcore.formats.records import Vector
from reviewcore.state.table import MISSING, expect, find
from reviewcore.system.compiled import brief, inlined, inner
from trainers.pipeline.component import Component, Filter, Reranker, Retriever
from trainers.pipeline.joining import Hook, all_admit, all_of, in_turn
from trainers.pipeline.pool import Pool, clear, enter, offer
from trainers.pipeline.rows import UserRow
from trainers.pipeline.schema import FEATURES, hooks, of_kind
from trainers.pipeline.shop import Memory, Shop, shop_in
from trainers.profiles.seeds import seeds_of


def _numbered(source: int, retrieve: Hook) -> Hook:
    @inlined
    def numbered(shop: Shop, user: UserRow) -> bool:
        shop.work.pool.source = source
        return bool(retrieve(shop, user))

    return numbered


_prepare = all_of(hooks(Component, "prepare"))
_retrieve = all_of([_numbered(n, retriever.retrieve) for n, retriever in enumerate(of_kind(Retriever))])
_gather = all_of(hooks(Component, "gather"))
_admits = all_admit(hooks(Filter, "admits"))
_describe_items = in_turn(
    [feature.describe for feature in FEATURES if not (feature.personal or feature.behavioural)]
)
_describe_fit = in_turn([feature.describe for feature in FEATURES if feature.personal])
_describe_behaviour = in_turn([feature.describe for feature in FEATURES if feature.behavioural])
_adjust = in_turn(hooks(Reranker, "adjust"))


@inner
def _offer_only(pool: Pool, given: Vector[int], source: int, filtered: bool) -> None:
    for n in range(pool.count):
        pool.entries[pool.candidates[n].entry].closed = False
    pool.count, pool.source = 0, source
    for item in given:
        number = enter(pool, item)
        pool.entries[number].closed &= filtered
        offer(pool, number)


@inner
def _filter(shop: Shop, user: UserRow, filtered: bool) -> None:
    pool = shop.work.pool
    offered, pool.count = pool.count, 0
    for n in range(offered):
        if _admits(shop, user, pool.candidates[n]) or not filtered:
            pool.candidates[pool.count], pool.logits[pool.count] = pool.candidates[n], 0.0
            pool.count += 1


@brief
def find_candidates(memory: Memory, user_slot: int, given: Vector[int], source: int, filtered: bool) -> bool:
    """Fills the pool and the features' columns. False means that rows are missing: fetch them and call again.

    If items are `given`, those are the candidates, from `source`. The retrievers still give their evidence.
    """
    shop = shop_in(memory)
    pool, user = shop.work.pool, shop.users.rows[user_slot]
    clear(pool)
    pool.is_first_round = len(given) == 0
    ready = _prepare(shop, user) & _retrieve(shop, user)
    for item in given:
        enter(pool, item)
    ready &= _gather(shop, user)
    if len(given):
        _offer_only(pool, given, source, filtered)
    # Finding all the rows before reading any lets the processor wait for them together.
    for n in range(pool.count):
        expect(shop.items, pool.candidates[n].item)
    for n in range(pool.count):
        pool.candidates[n].slot = find(shop.items, pool.candidates[n].item)
        ready &= pool.candidates[n].slot != MISSING
    if not ready:
        return False
    _filter(shop, user, filtered)
    _describe_items(shop, user)
    if seeds_of(shop.work).count:
        _describe_fit(shop, user)
    if seeds_of(shop.work).has_signals:
        _describe_behaviour(shop, user)
    _adjust(shop, user)
    return True
