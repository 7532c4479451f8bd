"""People rate alike within a visit, and give a product's variants the very same stars."""

from reviewcore.formats.records import Record, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.rows import DAY, STARS, UserRow
from trainers.profiles.history import VISIT_SECONDS, latest_of
from trainers.profiles.links import MOST_LINKS, Links
from trainers.profiles.rating_stats import RESIDUAL_SCALE
from trainers.ratings.inputs.shapes import log1p, slope, spread
from trainers.ratings.stars import PerStar, share_of

_HALF_CLOSE = 30 * DAY  # the age at which the last rating counts half in `last_if_close`
_VARIANT_SHARE = 0.5  # of a link's weight that must have come within visits


class VisitInputs(Record):
    habit: PerStar
    shares: PerStar
    unanimous: PerStar
    last_in_visit: PerStar
    last_before_visit: PerStar
    last_if_close: PerStar
    variant: PerStar
    bias: PerStar
    visiting: PerStar
    visiting_spread: PerStar


INITIAL_WEIGHTS = {
    "shares": 0.4,
    "unanimous": 0.3,
    "last_before_visit": 0.1,
    "last_if_close": 0.1,
    "variant": 0.25,
}


@inner
def fill(inputs: VisitInputs, user: UserRow, links: Links, clock: float, prior: Vector[float]) -> None:
    count = residual = last = variant = closeness = 0.0
    for interaction in latest_of(user).interactions:
        if interaction.stars == 0:
            continue
        if last == 0:
            last, closeness = interaction.stars, 1 / (1 + max(0.0, clock - interaction.time) / _HALF_CLOSE)
        if clock - interaction.time > VISIT_SECONDS:
            break
        count += 1
        residual += interaction.residual / RESIDUAL_SCALE
        for k in range(STARS):
            inputs.shares[k] += share_of(interaction.stars, k)
        for n in range(MOST_LINKS if variant == 0 else 0):
            if links.items[n] == interaction.item and links.same_visit[n] > _VARIANT_SHARE * links.weights[n]:
                variant = interaction.stars
    visiting = count > 0
    for k in range(STARS):
        given = inputs.shares[k]
        inputs.habit[k] = log1p(given / prior[k])
        inputs.shares[k] = given / (count + 1)
        inputs.unanimous[k] = 1.0 * (count > 1 and given == count)
        inputs.last_in_visit[k] = share_of(last, k) * visiting
        inputs.last_before_visit[k] = share_of(last, k) * (not visiting)
        inputs.last_if_close[k] = share_of(last, k) * closeness * (not visiting)
        inputs.variant[k] = share_of(variant, k)
    slope(inputs.bias, residual / (count + 1))
    slope(inputs.visiting, 0.5 * visiting)
    spread(inputs.visiting_spread, 1.0 * visiting)
