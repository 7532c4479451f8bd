"""The exact sums behind a user's and an item's profile in Feast."""

from typing import Annotated

from reviewcore.formats.facts import SENTIMENT_SCALE, Analysis, ProfileSums
from reviewcore.formats.records import Bool, Int16, Record, UInt8, Vector
from reviewcore.settings.text import MAX_ASPECTS
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.rows import Action, Entity, PairRow, Step, is_signal
from trainers.pipeline.shop import Shop, Update

_ASPECTS_ONLY = 1  # up to this revision, a re-analysis leaves the review's own sentiment as it is


class SummedReview(Record):
    """What a pair's review adds."""

    sentiment: Int16
    half_stars: UInt8  # 0 without a rating
    written: Bool
    aspect_sentiment: Annotated[Vector[Int16], MAX_ASPECTS]
    mentions: Annotated[Vector[UInt8], MAX_ASPECTS]


class ProfileChange(Record):
    user_before: ProfileSums  # without the review that the event replaces
    item_before: ProfileSums
    user_after: ProfileSums
    item_after: ProfileSums


profile_of = getter(Entity, ProfileSums)
_summed = getter(PairRow, SummedReview)
_change = getter(Step, ProfileChange)


@inner
def _add(profile: ProfileSums, review: SummedReview, sign: int) -> None:
    profile.reviews += sign
    profile.rated += sign * (review.half_stars > 0)
    profile.half_stars += sign * review.half_stars
    profile.written += sign * review.written
    profile.sentiment += sign * review.sentiment
    for a in range(MAX_ASPECTS):
        profile.mentions[a] += sign * review.mentions[a]
        profile.aspect_sentiment[a] += sign * review.aspect_sentiment[a]


@inner
def _add_to_both(update: Update, sign: int) -> None:
    _add(profile_of(update.user), _summed(update.pair), sign)
    _add(profile_of(update.item), _summed(update.pair), sign)


@inner
def _note_aspects(review: SummedReview, analysis: Analysis) -> None:
    for a in range(MAX_ASPECTS):
        review.mentions[a], review.aspect_sentiment[a] = analysis.mentions[a], analysis.aspect_sentiment[a]


class FeastSums(Component):
    """Integers, so that an edit takes back exactly what a review added. Every review counts in full."""

    name = "profiles"
    parts = {Entity: ProfileSums, PairRow: SummedReview, Step: ProfileChange}

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        if update.pair.reviewed and update.step.action != Action.REWEIGH:
            _add_to_both(update, -1)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        fact, step, user, item, pair = update
        review, change, analysis = _summed(pair), _change(step), fact.analysis
        if step.action in (Action.REDATE, Action.REANALYSE):
            _add_to_both(update, -1)
        if step.action in (Action.ADD, Action.REDATE, Action.REANALYSE):
            change.user_before, change.item_before = profile_of(user), profile_of(item)
            if step.action == Action.ADD:
                review.half_stars, review.written = round(2 * fact.rating), analysis.stars > 0
            if step.action == Action.ADD or (
                step.action == Action.REANALYSE and analysis.revision > _ASPECTS_ONLY
            ):
                review.sentiment = round(analysis.sentiment * SENTIMENT_SCALE)
            if step.action != Action.REDATE:
                _note_aspects(review, analysis)
            _add_to_both(update, 1)
        elif step.action == Action.DELETE:
            # A deletion has no text, so this empties the record, which is then not stored.
            review.half_stars, review.written, review.sentiment = 0, False, 0
            _note_aspects(review, analysis)
        if step.action != Action.LIST_ITEM and not is_signal(step):
            change.user_after, change.item_after = profile_of(user), profile_of(item)
