"""All of the blend's inputs together. To add one, give it a field in its group and a line that fills it."""

import math
from typing import Annotated

from reviewcore.formats.records import Float64, Matrix, Overlay, Record, Vector, dtype_of, leaf_names
from reviewcore.system.compiled import inner
from trainers.pipeline.rows import STARS, ItemRow, ModelRow, UserRow, popularity_of
from trainers.profiles.links import Links
from trainers.profiles.rating_stats import averages_of
from trainers.ratings.inputs import item, text, user, visit
from trainers.ratings.inputs.shapes import slope, spread
from trainers.ratings.stars import PerStar, mean_stars

_MOST_MF_LEAD = 3.0  # stars
_DENSE = 50  # interactions on both sides, from which factors can be expected to say something


class Intercepts(Record):
    one: PerStar
    two: PerStar
    three: PerStar
    four: PerStar
    five: PerStar


class MfInputs(Record):
    lead: PerStar  # of River's prediction over the shop's mean
    lead_spread: PerStar
    lead_if_dense: PerStar


class MoodInputs(Record):
    recent_error: PerStar


class Groups(Record):
    intercepts: Intercepts
    user: user.UserInputs
    visit: visit.VisitInputs
    item: item.ItemInputs
    river_mf: MfInputs
    text: text.TextInputs
    mood: MoodInputs


NAMES = leaf_names(dtype_of(Groups))
INPUTS = len(NAMES)
# Where learning starts, so that a new shop's first answers are sensible: the rounded means of what shops of
# several kinds have learned.
INITIAL_WEIGHTS = dict.fromkeys(NAMES, 0.0) | {
    f"{group}.{name}": weight
    for group, weights in {
        "user": user.INITIAL_WEIGHTS,
        "visit": visit.INITIAL_WEIGHTS,
        "item": item.INITIAL_WEIGHTS,
        "river_mf": {"lead_spread": 0.1},
        "text": text.INITIAL_WEIGHTS,
    }.items()
    for name, weight in weights.items()
}


class Inputs(Overlay):
    named: Groups
    matrix: Annotated[Matrix[Float64], (INPUTS, STARS)]


@inner
def fill_inputs(
    inputs: Inputs,
    model: ModelRow,
    who: UserRow,
    what: ItemRow,
    links: Links,
    mf: float,
    prior: Vector[float],
) -> None:
    """`mf` is River's prediction, and `prior` the shop's share of each number of stars."""
    for j in range(INPUTS):
        for k in range(STARS):
            inputs.matrix[j, k] = j == k  # the intercepts come first
    named = inputs.named
    user.fill(named.user, who, prior)
    visit.fill(named.visit, who, links, model.clock, prior)
    item.fill(named.item, who, what, model, prior)
    text.fill(named.text, who, what, model, prior)
    if 0 < abs(mf) < math.inf:  # River says 0 until it has learned something
        lead = min(max(mf - mean_stars(prior), -_MOST_MF_LEAD), _MOST_MF_LEAD)
        slope(named.river_mf.lead, lead)
        spread(named.river_mf.lead_spread, lead)
        slope(
            named.river_mf.lead_if_dense, lead * min(who.interactions, popularity_of(what), _DENSE) / _DENSE
        )
    slope(named.mood.recent_error, 2 * averages_of(model).mood)
