"""What a review adds to its user and its item, done so that an edit can take it back."""

from reviewcore.formats.facts import QUOTES, SENTIMENT_SCALE
from reviewcore.settings.text import MAX_ASPECTS
from reviewcore.state.rows import DAY, FULL_WEIGHT, OPINION_DAYS, READ_STARS_SCALE, RESIDUAL_SCALE, Row
from reviewcore.system.compiled import inner
from trainers.scoring.blend import mean_stars
from trainers.scoring.inputs import effect, share_of

INFERRED_WEIGHT = 40  # of a review without stars, where FULL_WEIGHT is a rated one's
_SHOP_MEMORY = 20_000.0  # reviews
_MOOD_MEMORY = 300.0
# Each challenger wears a quote down a little, so that quotes stay recent.
_QUOTE_WEAR = 1


@inner
def note_aspects(pair: Row, analysis: Row) -> None:
    for a in range(MAX_ASPECTS):
        pair.mentions[a], pair.aspect_sentiment[a] = analysis.mentions[a], analysis.aspect_sentiment[a]


@inner
def note_review(pair: Row, fact: Row, model: Row, user: Row, item: Row) -> None:
    """Writes in the pair's record what the review is about to add."""
    pair.rated, pair.read_stars = fact.rating > 0, round(fact.analysis.stars * READ_STARS_SCALE)
    usual = mean_stars(model.stars)
    pair.stars = fact.rating if pair.rated else fact.analysis.stars if pair.read_stars else usual
    pair.weight = FULL_WEIGHT if pair.rated else INFERRED_WEIGHT
    pair.user_residual = round((pair.stars - usual - effect(item.side, 5.0)) * RESIDUAL_SCALE)
    pair.item_residual = round((pair.stars - usual - effect(user.side, 3.0)) * RESIDUAL_SCALE)
    pair.sentiment = round(fact.analysis.sentiment * SENTIMENT_SCALE)
    pair.counted_time = fact.time
    note_aspects(pair, fact.analysis)


@inner
def clear_review(pair: Row) -> None:
    pair.rated = pair.read_stars = pair.weight = pair.user_residual = pair.item_residual = pair.sentiment = 0
    pair.stars = pair.counted_time = 0
    for a in range(MAX_ASPECTS):
        pair.mentions[a] = pair.aspect_sentiment[a] = 0


@inner
def count_profile(profile: Row, pair: Row, sign: int) -> None:
    profile.reviews += sign
    profile.rated += sign * pair.rated
    profile.half_stars += sign * pair.rated * round(2 * pair.stars)
    profile.written += sign * (pair.read_stars > 0)
    profile.sentiment += sign * pair.sentiment
    for a in range(MAX_ASPECTS):
        profile.mentions[a] += sign * pair.mentions[a]
        profile.aspect_sentiment[a] += sign * pair.aspect_sentiment[a]


@inner
def _count_side(side: Row, pair: Row, residual: int, sign: int) -> None:
    count_profile(side.profile, pair, sign)
    side.weight += sign * pair.weight
    side.residual += sign * pair.weight * residual
    for k in range(5):
        side.histogram[k] += sign * round(pair.weight * share_of(pair.stars, k))


@inner
def count_review(model: Row, user: Row, item: Row, pair: Row, sign: int) -> None:
    """Adds the pair's review, or with a sign of -1 takes it back. The item's time must be up to date."""
    model.reviews += sign
    _count_side(user.side, pair, pair.user_residual, sign)
    _count_side(item.side, pair, pair.item_residual, sign)
    for h in range(len(OPINION_DAYS)):
        age = (item.last_time - pair.counted_time) / (OPINION_DAYS[h] * DAY)
        weight = sign * pair.weight / FULL_WEIGHT * 0.5**age
        item.opinion_weight[h] += weight
        item.opinion_residual[h] += weight * pair.item_residual / RESIDUAL_SCALE
        if item.side.weight == 0 or item.opinion_weight[h] < 0:
            item.opinion_weight[h] = item.opinion_residual[h] = 0
    for row in range(2):
        stars = pair.read_stars / READ_STARS_SCALE if row else pair.stars
        for k in range(5):
            total = item.opinion_stars[row, k] + weight * share_of(stars, k)
            item.opinion_stars[row, k] = max(total, 0.0) if item.side.weight else 0.0


@inner
def advance_item(item: Row, time: float) -> None:
    if time > item.last_time:
        for h in range(len(OPINION_DAYS)):
            fading = 0.5 ** ((time - item.last_time) / (OPINION_DAYS[h] * DAY))
            item.opinion_weight[h] *= fading
            item.opinion_residual[h] *= fading
        for k in range(5):
            item.opinion_stars[0, k] *= fading
            item.opinion_stars[1, k] *= fading
        item.last_time = time


@inner
def follow_shop(model: Row, pair: Row, surprise: float) -> None:
    """The shop's own averages, which fade and are never taken back."""
    if pair.rated:
        for k in range(5):
            # The small constant keeps a star that nobody gives possible.
            model.stars[k] += share_of(pair.stars, k) + (1.0 - model.stars[k]) / _SHOP_MEMORY
        model.mood += (surprise - model.mood) / _MOOD_MEMORY
    if pair.read_stars:
        model.written = min(model.written + 1, _SHOP_MEMORY)
        model.sentiment += (pair.sentiment / SENTIMENT_SCALE - model.sentiment) / model.written


@inner
def offer_quotes(item: Row, fact: Row, step: Row) -> None:
    for q in range(QUOTES):
        quote = fact.analysis.quotes[q]
        if quote.length == 0:
            continue
        place, strength = 2 * quote.aspect + (quote.sentiment < 0), abs(quote.sentiment)
        if strength > item.quote_strengths[place]:
            item.quote_strengths[place], item.quote_writers[place] = strength, fact.user & 0xFFFFFFFF
            step.quotes_won |= 1 << q
        elif item.quote_strengths[place] > _QUOTE_WEAR:
            item.quote_strengths[place] -= _QUOTE_WEAR


@inner
def withdraw_quotes(item: Row, user: int, step: Row) -> None:
    lost = 0
    for place in range(2 * MAX_ASPECTS):
        if item.quote_strengths[place] and item.quote_writers[place] == user & 0xFFFFFFFF:
            item.quote_strengths[place] = item.quote_writers[place] = 0
            lost |= 1 << place
    step.quotes_lost = lost
