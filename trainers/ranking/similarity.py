"""Scores candidates by how like one item they are, for a user whose only item is that one."""

from reviewcore.system.compiled import compiled
from trainers.pipeline.shop import Memory, shop_in
from trainers.ranking.maths import fast_log
from trainers.retrievers.content import compare, taste_of
from trainers.retrievers.cooccurrence import inverse_norm, link_evidence_of

_WORDS_WEIGHT = 0.5
_TIE_BREAK = 1e-4  # the weight of popularity


@compiled
def score_similarity(memory: Memory) -> None:
    """The cosine of their users, plus half the cosine of their keywords."""
    shop = shop_in(memory)
    pool = shop.work.pool
    for n in range(pool.count):
        candidate = pool.candidates[n]
        item = shop.items.rows[candidate.slot]
        users = link_evidence_of(pool.entries[candidate.entry]).ever * inverse_norm(item)
        words = compare(taste_of(shop.work), item).ever
        pool.logits[n] = users + _WORDS_WEIGHT * words + _TIE_BREAK * fast_log(1.0 + item.interactions)
        candidate.score = pool.logits[n]
