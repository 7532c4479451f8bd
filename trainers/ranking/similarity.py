"""Scores candidates by their likeness to some items, for a user whose only items are those."""

from reviewcore.system.compiled import brief
from trainers.pipeline.rows import popularity_of
from trainers.pipeline.shop import Memory, shop_in
from trainers.ranking.maths import fast_log
from trainers.retrievers.content import compare, taste_of
from trainers.retrievers.cooccurrence import inverse_norm, link_evidence_of

_WORDS_WEIGHT, _BASKET_DISCOUNT = 0.5, 0.5
_OTHER_LINKS_WEIGHT = 0.01  # they order the items that were never bought together with these
_TIE_BREAK = 1e-4  # the weight of popularity


@brief
def score_similarity(memory: Memory, together: bool) -> None:
    """The cosine of their users, plus half that of their keywords. Or else how often they went together."""
    shop = shop_in(memory)
    pool = shop.work.pool
    for n in range(pool.count):
        candidate = pool.candidates[n]
        item = shop.items.rows[candidate.slot]
        evidence = link_evidence_of(pool.entries[candidate.entry])
        if together:
            likeness = (evidence.together + _OTHER_LINKS_WEIGHT * evidence.ever) * inverse_norm(item)
        else:
            # What goes into one basket with an item is seldom a substitute for it.
            users = (evidence.ever - _BASKET_DISCOUNT * evidence.together) * inverse_norm(item)
            likeness = users + _WORDS_WEIGHT * compare(taste_of(shop.work), item).ever
        pool.logits[n] = likeness + _TIE_BREAK * fast_log(1.0 + popularity_of(item))
        candidate.score = pool.logits[n]
