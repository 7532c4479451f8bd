"""How many views, carts and purchases each user and item has, for Feast."""

from reviewcore.formats.facts import Counts
from reviewcore.formats.records import Bool, Record
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.rows import Action, Entity, Step, is_signal
from trainers.pipeline.shop import Shop, Update


class CountsAfter(Record):
    user: Counts
    item: Counts
    is_customer: Bool  # a visitor who only looks will be forgotten, and so never enters Feast


_counts = getter(Entity, Counts)
_after = getter(Step, CountsAfter)


class FeastCounts(Component):
    name = "counts"
    parts = {Entity: Counts, Step: CountsAfter}

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        _, step, user, item, _ = update
        if is_signal(step) and not step.adopted:
            for counts in (_counts(user), _counts(item)):
                counts.views += step.action == Action.VIEW
                counts.carts += step.action == Action.CART
                counts.purchases += step.action == Action.BUY
            after = _after(step)
            after.user, after.item = _counts(user), _counts(item)
            after.is_customer = user.has_bought or user.begun > 0 or user.unit != 0
