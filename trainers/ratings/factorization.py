"""Matrix factorization, which River learns and the blend takes as an input."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from reviewcore.formats.records import Bool, Float32, Float64, Int16, Int32, Int64, Record, UInt16, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Batch, Component, getter
from trainers.pipeline.rows import Entity, ItemRow, ModelRow, PairRow, Step, UserRow

if TYPE_CHECKING:
    from trainers.ratings.river_mf import RiverMf

FACTORS = 8
TARGET_SCALE = 1000


class Factors(Record):
    bias: Float64
    factors: Annotated[Vector[Float32], FACTORS]
    targets: Int64  # the sum over its reviews of the bias that each asks for, times TARGET_SCALE
    reviews: Int32


class Term(Record):
    """What one review did to one side."""

    moved: Annotated[Vector[UInt16], FACTORS]  # its factors, as 16-bit floats
    target: Int16


class Terms(Record):
    user: Term
    item: Term
    is_learned: Bool


class GlobalMean(Record):
    mean: Float64
    count: Float64


class MfStep(Record):
    prediction: Float64


mf_step_of = getter(Step, MfStep)
_factors = getter(Entity, Factors)
_global = getter(ModelRow, GlobalMean)


@inner
def mf_prediction(model: ModelRow, user: UserRow, item: ItemRow) -> float:
    stars = _global(model).mean + _factors(user).bias + _factors(item).bias
    for f in range(FACTORS):
        stars += _factors(user).factors[f] * _factors(item).factors[f]
    return stars


class Factorization(Component):
    """River's BiasedMF (Paterek 2007; Koren, Bell and Volinsky 2009), with one step of SGD for each review:

    r̂ = μ + b_user + b_item + p_user · q_item
    """

    name = "river_mf"
    parts = {Entity: Factors, PairRow: Terms, ModelRow: GlobalMean, Step: MfStep}

    def before_batch(self, batch: Batch) -> None:
        self._river.learn(self.state, batch)

    @cached_property
    def _river(self) -> "RiverMf":
        from trainers.ratings.river_mf import RiverMf  # servers never learn, and do without River

        return RiverMf()
